import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from jaxtec.errors import JaxtecError
from jaxtec.grid import DIPOLE_POLE, Grid, resample
from jaxtec.series.simulation import simulate
from jaxtec.times import Period, parse_time


def test_axis_order_longitude_convention_and_seam_do_not_change_the_grid():
    assert Grid.of(np.arange(-87.5, 88, 2.5), np.arange(0, 361, 5)) == Grid.regular()
    assert Grid.regular().shape == (71, 72)
    assert not Grid.of([0, 5], [170, 175, -180, -175]).wraps
    assert Grid.of([0, 5], [170, 175, -180, -175]).lon == (170, 175, 180, 185)


def test_resampling_matches_scipy_across_the_date_line():
    source, target = Grid.regular(10, 20), Grid.of(np.arange(-70, 71, 7), np.arange(0, 360, 9))
    values = np.random.default_rng(0).random(source.shape)
    closed = (source.lat, (*source.lon, 180)), np.concatenate([values, values[:, :1]], 1)
    expected = RegularGridInterpolator(*closed)(tuple(np.meshgrid(target.lat, target.lon))).T
    result = resample(values, (source.lat, source.lon), (target.lat, target.lon))
    np.testing.assert_allclose(result, expected, atol=1e-6)


def test_magnetic_latitude_falls_by_a_degree_per_degree_from_the_pole():
    lat, lon = DIPOLE_POLE
    meridian = Grid.of([lat - 1, lat - 90], [lon]).magnetic_latitude()
    np.testing.assert_allclose(meridian[:, 0], [89, 0], atol=1e-3)


@pytest.mark.parametrize(
    "text", ["2023-04-23T18:00", "2023/4/23 18:00 UT", "2023-04-23t20:00+02:00", "20230423T18Z"]
)
def test_spellings_of_one_time(text):
    assert parse_time(text) == np.datetime64("2023-04-23T18:00")


def test_a_time_may_come_from_xarray_or_have_a_short_hour():
    maps, _ = simulate(1, Grid.regular(20, 45))
    assert parse_time(maps.time[6]) == parse_time("2001-03-01 6:00") == maps.time.values[6]


@pytest.mark.parametrize(
    "text",
    ["04/05/2023", "2023-13-01", "2023-04-05..2023-04-01", "", "2023-04-05..", "20230120-20230201"],
)
def test_unclear_periods_are_refused(text):
    with pytest.raises(JaxtecError):
        Period.parse(text)


def test_the_simulation_has_daylight_crests_and_storms():
    grid = Grid.regular(5, 15)
    maps, drivers = simulate(20, grid)
    noon = maps.sel(time=maps.time.dt.hour == 14).mean("time")
    assert noon.sel(lon=0).mean() > 3 * noon.sel(lon=-180).mean()
    column = grid.lon.index(0)
    crest = grid.magnetic_latitude()[noon.values[:, column].argmax(), column]
    assert 10 < abs(crest) < 20
    polar = maps.sel(lat=slice(85, 60)).mean(("lat", "lon")).values
    assert np.corrcoef(drivers.dst.values[:-15], polar[15:])[0, 1] > 0.5
