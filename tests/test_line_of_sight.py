import json
from datetime import datetime, timedelta, timezone

import numpy as np
import pyrtklib
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from jaxtec import JaxtecError, open_maps, slant_delay, tec_at
from jaxtec.cli import main
from jaxtec.grid import Grid
from jaxtec.io.ionex.writing import write_ionex
from jaxtec.io.packing import read_unpacked

MIDNIGHT = np.datetime64("2024-01-01T00:00:00")
NOON = "2023-12-31T12:00"


def two_days(values, grid=None):
    grid = grid or Grid.regular()
    times = MIDNIGHT + np.arange(-24, 25) * np.timedelta64(1, "h")
    coords = {"time": times, "lat": list(grid.lat), "lon": list(grid.lon)}
    tec = xr.DataArray(np.broadcast_to(values, (49, *grid.shape)).astype("f4"), coords)
    return xr.Dataset({"tec": tec, "rms": tec / 5})


@pytest.fixture(scope="module")
def maps():
    return two_days(np.random.default_rng(0).integers(2, 200, (49, 71, 72)) / 2)


@pytest.fixture(scope="module")
def folder(maps, tmp_path_factory):
    folder = tmp_path_factory.mktemp("days")
    write_ionex(maps.isel(time=slice(25)), folder / "jaxg3650.23i")
    write_ionex(maps.isel(time=slice(24, 49)), folder / "jaxg0010.24i")
    return folder


def sights(midnight):
    """Times on both days; places and directions (lat, lon, azimuth, elevation) all over."""
    random = np.random.default_rng(1)
    angles = random.uniform([-65, -180, 0, 3], [65, 180, 360, 90], (400, 4))
    angles[:60, 1] = random.choice([-180, -179.9, 179.9, 180], 60)
    angles[60:63] = [[85, 10, 0, 15], [-84, -170, 175, 10], [80, 0, 90, 30]]  # past the poles
    seconds = random.integers(-86400, 86400, 400)
    seconds[::20] = np.arange(-10, 10) * 360
    return midnight + seconds.astype("m8[s]"), angles


def rtklib(pattern, times, angles):
    navigation, time, results = pyrtklib.nav_t(), pyrtklib.gtime_t(), []
    pyrtklib.readtec(str(pattern), navigation, 0)
    place, direction, delay, variance = (pyrtklib.Arr1Ddouble(n) for n in (3, 2, 1, 1))
    for second, sight in zip(times.astype(int).tolist(), np.radians(angles), strict=True):
        time.time, place[2] = second, 0
        place[0], place[1], direction[0], direction[1] = sight
        assert pyrtklib.iontec(time, navigation, place, direction, 1, delay, variance)
        results.append((delay[0], variance[0] ** 0.5))
    return np.array(results).T


def test_delays_are_rtklibs_from_files_and_from_a_dataset(maps, folder):
    times, angles = sights(MIDNIGHT)
    expected = rtklib(folder / "*", times, angles)
    for source in (folder, maps):
        ours = slant_delay(source, times, *angles.T)
        assert_allclose([ours.delay, ours.delay_rms], expected, rtol=1e-6)


def test_delays_are_rtklibs_on_real_maps(data, tmp_path):
    for packed in sorted((data / "maps/code-2023-04").iterdir())[-2:]:
        (tmp_path / f"codg{packed.name[15:18]}0.23i").write_bytes(read_unpacked(packed))
    times, angles = sights(np.datetime64("2023-04-24T00:00:00"))
    ours = slant_delay(tmp_path, times, *angles.T)
    differences = abs(
        np.array([ours.delay, ours.delay_rms]) - rtklib(tmp_path / "*", times, angles)
    )
    # RTKLIB takes zeros for missing cells, and the nearest cell beyond the outermost rows.
    maps = open_maps(tmp_path)
    alike = slant_delay(maps.where(maps > 0), times, *angles.T).tec.notnull()
    alike &= abs(ours.pierce_lat) < 87.5
    assert alike.sum() > 380
    assert differences[:, alike].max() < 1e-5


def test_a_pattern_fixed_to_the_sun_is_followed_exactly():
    hours, lon = np.arange(49)[:, None, None], np.arange(-180, 180, 5)
    maps = two_days(30 + 20 * np.cos(np.radians(lon + 15 * hours)))
    found = tec_at(maps.isel(time=slice(None, None, 4)), "2023-12-31T23:20", 12.3, lon)
    assert_allclose(found.tec, 30 + 20 * np.cos(np.radians(lon + 350)), rtol=1e-6)


def test_grid_points_poles_and_missing_cells(maps):
    holed = maps.copy(deep=True).isel(time=slice(13), lat=slice(None, None, -1))
    holed.tec.loc[NOON, 10, 25] = np.nan
    found = tec_at(holed, NOON, [10, 90, -90, 10, 10], [20, 20, 200, 21, 25])
    cells = [maps.tec.loc[NOON, *cell] for cell in [(10, 20), (87.5, 20), (-87.5, -160)]]
    assert_allclose(found.tec, [*cells, np.nan, np.nan])


def test_frequencies_and_mapping_functions():
    maps = two_days(10)
    found = slant_delay(maps, NOON, 0, 0, frequency=["l1", "L2", "150 MHz", "1.4e9"])
    assert_allclose(found.delay, 40.3e17 / np.array([1575.42e6, 1227.6e6, 150e6, 1.4e9]) ** 2)
    low = slant_delay(maps.assign_attrs(height_km=350), NOON, 0, 0, 0, 0)
    assert_allclose(low.slant_tec, 10 / np.sqrt(1 - (6371 / 6721) ** 2))
    modified = slant_delay(maps, NOON, 0, 0, 0, 10, mapping="modified")
    assert_allclose(modified.obliquity, 2.3738, atol=1e-4)


def test_arguments_broadcast(maps, folder):
    zoned = datetime(2023, 12, 31, 14, tzinfo=timezone(timedelta(hours=2)))
    one = tec_at(open_maps(folder), zoned, 10, 20)
    assert (one.tec.shape, one.tec, one.rms.isnull()) == ((), maps.tec.loc[NOON, 10, 20], True)
    assert tec_at(maps, NOON, [[1], [2]], [1, 2, 3]).tec.shape == (2, 3)
    assert tec_at(maps, NOON, [], []).tec.shape == (0,)
    labelled = tec_at(maps, maps.time[:2], maps.lat, maps.lon)
    xr.testing.assert_allclose(labelled, maps.isel(time=slice(2)))
    stations = xr.DataArray([10, 20], {"station": ["a", "b"]})
    track = tec_at(maps, [NOON, "2024-01-01"], stations, 20)
    assert track.tec.sel(station="b", time=NOON) == maps.tec.loc[NOON, 20, 20]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": "2024-01-02T00:01"}, "maps run from"),
        ({"time": np.datetime64("NaT", "s")}, "maps run from"),
        ({"time": "31/12/2023"}, "not a time"),
        ({"lat": 100}, "lat in degrees from -90"),
        ({"lon": np.nan}, "lon in degrees"),
        ({"elevation": -1}, "elevation in degrees from 0"),
        ({"frequency": 1575.42}, "Give it in Hz"),
        ({"frequency": "L9"}, "no band 'L9'"),
        ({"mapping": "flat"}, "no mapping function"),
        ({"lat": [1, 2], "lon": [1, 2, 3]}, "broadcast"),
        ({"maps": two_days(1).assign_attrs(radius_km=0)}, "not the Earth's"),
        ({"maps": two_days(1).isel(time=[0, 24])}, "gap"),
        ({"maps": two_days(1, Grid.of([40, 50], [0, 10]))}, "outside the maps' grid"),
    ],
)
def test_bad_requests(maps, change, message):
    with pytest.raises(JaxtecError, match=message):
        slant_delay(**{"maps": maps, "time": NOON, "lat": 0, "lon": 0} | change)


def test_a_region_across_the_date_line():
    region = two_days([10, 20, 40], Grid.of([40, 50], [170, 180, 190]))
    assert_allclose(tec_at(region, "2023-12-31T12:30", 45, [170, -175]).tec, [10, 30])


def test_command(maps, folder, capsys):
    words = ["delay", str(folder), "--lat", "-33.9", "--lon", "179", "--elevation", "20"]
    words += ["--time", "2023-12-31T23:30..2024-01-01T00:30", "--step", "30", "--frequency", "L5"]
    expected = slant_delay(
        maps, MIDNIGHT + np.array([-30, 0, 30], "m8[m]"), -33.9, 179, 0, 20, "L5"
    )
    assert main([*words, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert_allclose([row["delay"] for row in rows], expected.delay, atol=1e-5)
    assert main(words) == 0
    assert f"{expected.delay[2]:.3f}" in capsys.readouterr().out.splitlines()[-1]
    assert main([*words, "--step", "0"]) == 1
