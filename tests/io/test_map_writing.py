import numpy as np
import pyrtklib
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError, open_maps
from jaxtec.grid import Grid
from jaxtec.io.ionex.writing import format_ionex, write_ionex
from jaxtec.io.maps import open_archive
from jaxtec.io.netcdf import write_netcdf

ORIGIN = "2024-12-30T22:00:00"


def forecast_day(grid=None, **attrs):
    grid = grid or Grid.regular()
    tec, rms = np.random.default_rng(0).uniform(-2, 150, (2, 25, *grid.shape)).astype("f4")
    times = (np.datetime64("2024-12-31T00") + np.arange(25).astype("m8[h]")).astype(
        "datetime64[ns]"
    )
    coords = {"time": times, "lat": list(grid.lat), "lon": list(grid.lon)}
    attrs = {"origin": ORIGIN, "model": "pmgc", "simulated": 0} | attrs
    return xr.Dataset({"tec": (tuple(coords), tec), "rms": (tuple(coords), rms / 9)}, coords, attrs)


def as_written(values):
    rounded = np.maximum(np.round(values.values.astype(float), 1), 0.1)
    return np.concatenate([rounded, rounded[..., :1]], axis=2)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    day, path = forecast_day(), tmp_path_factory.mktemp("ionex") / "jaxg3660.24i"
    upside_down = day.isel(lat=slice(None, None, -1)).assign_coords(lon=day.lon % 360).sortby("lon")
    write_ionex(upside_down.transpose("lon", "lat", "time"), path)
    return day, path


def test_rtklib_reads_our_values(written):
    day, path = written
    navigation = pyrtklib.nav_t()
    pyrtklib.readtec(str(path), navigation, 0)
    assert navigation.nt == 25
    for hour in (0, 13, 24):
        found = navigation.tec[hour]
        assert found.time.time == day.time.values[hour].astype("datetime64[s]").astype(int)
        for name, values in (("tec", found.data), ("rms", found.rms)):
            cells = np.array([values[index] for index in range(71 * 73)]).reshape(73, 71)
            assert_allclose(cells.T, as_written(day[name])[hour], atol=1e-5)


def test_spinifex_reads_our_values(written):
    from spinifex.ionospheric.ionex_parser import IonexOptions, read_ionex

    day, path = written
    found = read_ionex(path, options=IonexOptions(correct_uqrg_rms=False))
    assert_allclose(found.tec.transpose(0, 2, 1), as_written(day.tec), atol=1e-9)
    assert_allclose(found.rms.transpose(0, 2, 1), as_written(day.rms), atol=1e-9)
    assert_array_equal(found.lats, day.lat)
    assert found.times[-1].isot == "2025-01-01T00:00:00.000"


def test_layout_is_codes(written):
    lines = written[1].read_bytes().split(b"\n")
    assert {len(line) for line in lines} == {80, 45, 0}
    assert [line[60:] for line in lines].count(b"EXPONENT            ") == 1
    assert lines[0][20:21] == b"I" and lines[-2][60:] == b"END OF FILE         "


def test_header_tells_the_origin_and_keeps_users_text_as_text(tmp_path):
    model = "é\n" + " " * 20 + "END OF HEADER"
    day = forecast_day(Grid.regular(30, 60), model=model, simulated=1, height_km=350)
    day.tec[3, 1, 2] = np.nan
    write_ionex(day, tmp_path / "codg3660.24i", ["A note. " * 20])
    archive = open_archive(tmp_path)
    contents = archive.files[0].contents
    assert contents.provenance == (np.datetime64(ORIGIN), "? end of HEADER", True)
    assert (contents.product.observed, contents.shell.height_km) == (False, 350)
    assert archive.maps.simulated
    assert_allclose(archive.maps, as_written(day.tec), atol=1e-5)


def test_the_newer_origin_wins_whatever_starts_later(tmp_path):
    old = forecast_day(Grid.regular(30, 60))
    write_netcdf(old.isel(time=slice(5, None)), tmp_path / "old.nc")
    write_ionex((old + 9).assign_attrs(old.attrs, origin="2024-12-31"), tmp_path / "new.24i")
    assert_allclose(open_maps(tmp_path)[..., :6], old.tec + 9, atol=0.051)


def test_what_ionex_cannot_hold_is_refused():
    with pytest.raises(JaxtecError, match="25 hourly maps"):
        format_ionex(forecast_day().isel(time=slice(1, None)))
    with pytest.raises(JaxtecError, match="no room for the coordinate"):
        format_ionex(forecast_day(Grid.of([1, 0], [-179.875, -179.625])))


def test_netcdf_follows_cf_and_reads_back(tmp_path):
    day = forecast_day(Grid.regular(30, 60))
    untouched = day.copy(deep=True)
    write_netcdf(day, tmp_path / "forecast.nc")
    xr.testing.assert_identical(day, untouched)
    with xr.open_dataset(tmp_path / "forecast.nc") as stored:
        xr.testing.assert_equal(stored.reset_coords(drop=True), day)
        assert (stored.Conventions, stored.lat.units) == ("CF-1.8", "degrees_north")
        assert stored.forecast_reference_time == np.datetime64(ORIGIN)
        assert_array_equal(stored.forecast_period, np.arange(2, 27))
    archive = open_archive(tmp_path)
    assert archive.maps.product == "JAX-predicted"
    assert_array_equal([archive.maps, archive.lazy("rms")], [day.tec, day.rms])
