import gzip
import itertools
import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError, open_maps
from jaxtec.io.maps import archive as archive_module
from jaxtec.io.maps import open_archive
from jaxtec.io.maps.products import identify
from tests.io.map_samples import LAT, LON, ionex, save, save_day, tecu, tenths


def test_precedence_whatever_the_order(tmp_path):
    paths = [
        tmp_path / name for name in ("codg1100.23i", "corg1100.23i", "corg1110.23i", "corg1120.23i")
    ]
    final = save_day(paths[0], 0, seed=0)
    save_day(paths[1], 0, seed=1, hours=6)  # none of its extra epochs may slip in
    second, third = save_day(paths[2], 1, seed=2), save_day(paths[3], 2, seed=3)
    for order in itertools.permutations(paths):
        assert_array_equal(open_maps(order), np.concatenate([final, second[1:2], third]))


def test_links_back_to_an_enclosing_folder_are_not_followed(tmp_path):
    save_day(tmp_path / "2023/codg1100.23i", 0, seed=0)
    for name in ("all", "up"):
        (tmp_path / "2023" / name).symlink_to(tmp_path)
    assert len(open_archive(tmp_path).files) == 1


def test_as_issued_uses_the_ending_day(tmp_path):
    first = save_day(tmp_path / "codg1100.23i", 0, seed=0, rms=tenths(seed=5))
    second = save_day(tmp_path / "deep/er/COD0OPSFIN_20231110000_01D_12H_GIM.INX", 1, seed=1)
    archive = open_archive(tmp_path)
    assert_array_equal(archive.maps, np.concatenate([first[:2], second]))
    assert_array_equal(archive.closing, first[2:])
    assert_array_equal(archive.as_issued("2023-04-21"), first)
    assert_array_equal(archive.as_issued("2023-04-21", "rms"), tecu(tenths(seed=5)))
    assert_array_equal(archive.as_issued("2023-04-21T12:00"), archive.maps[:4])
    assert_array_equal(archive.as_issued(), archive.maps)
    assert archive.lazy("rms")[2:].isnull().all()
    with pytest.raises(JaxtecError, match="after the origin"):
        archive.as_issued("2023-04-19")


def test_two_centres_on_one_day_must_be_chosen_between(tmp_path):
    code, jpl = save_day(tmp_path / "codg1100.23i"), save_day(tmp_path / "jplg1100.23i", seed=1)
    with pytest.raises(JaxtecError, match=r"2023-04-20.*only:COD:PATH or only:JPL:PATH"):
        open_maps(tmp_path)
    assert_array_equal(open_maps(f"only:cod:{tmp_path}"), code)
    assert_array_equal(open_maps(f"only:JPL-final:{tmp_path}/*"), jpl)
    with pytest.raises(JaxtecError, match=r"no product 'ESA'.*COD-final"):
        open_maps(f"only:ESA:{tmp_path}")


def test_centres_on_different_days_are_joined_with_a_warning(tmp_path, caplog):
    save_day(tmp_path / "codg1100.23i")
    save_day(tmp_path / "jplg1110.23i", 1)
    assert open_maps(tmp_path).product == "COD-final, JPL-final"
    assert "2 COD-final" in caplog.text and "3 JPL-final" in caplog.text


@pytest.mark.parametrize(
    ("name", "title"), [("c1pg1110.23i", ""), ("codg1110.23i", "CODE'S 1-DAY PREDICTED MAPS")]
)
def test_a_prediction_never_joins_observations(tmp_path, name, title):
    observed = save_day(tmp_path / "codg1100.23i")
    predicted = save_day(tmp_path / name, 1, seed=1, title=title)
    with pytest.raises(JaxtecError, match=f"{name}.*not an observation.*only:observed:PATH"):
        open_maps(tmp_path)
    assert_array_equal(open_maps(f"only:observed:{tmp_path}"), observed)
    assert_array_equal(open_maps(f"only:predicted:{tmp_path}"), predicted)


def test_copies_are_silent_and_rival_versions_are_not(tmp_path, caplog):
    first = save_day(tmp_path / "a/codg1100.23i")
    save_day(tmp_path / "b/codg1100.23i")
    assert_array_equal(open_maps(tmp_path), first)
    assert not caplog.text
    save_day(tmp_path / "b/codg1100.23i", seed=1)
    assert_array_equal(open_maps([tmp_path / "b", tmp_path / "a"]), first)
    assert "differ" in caplog.text


@pytest.mark.parametrize(
    ("name", "agency", "title", "product"),
    [
        ("COD0OPSP1D_20262700000_01D_01H_GIM.INX.gz", "", "", "COD-predicted-p1d"),
        ("IGS0OPSRAP_20241290000_01D_02H_GIM.INX", "", "", "IGS-rapid"),
        ("monday.txt", "ADDNEQ2 V5.5        AIUB", "CODE'S RAPID IONOSPHERE MAPS", "COD-rapid"),
        ("monday.txt", "GIM V3.0            JPL - GNISD", "", "JPL-final"),
        ("monday.txt", "", "", "unknown-final"),
    ],
)
def test_products(name, agency, title, product):
    assert str(identify(name, agency, [title])) == product


def test_reversed_axes_and_east_longitudes_keep_their_places(tmp_path, caplog):
    first = save_day(tmp_path / "codg1100.23i", hours=6)
    turned = np.roll(tenths(seed=1)[..., :-1], -10, axis=2)[:, ::-1]
    text = ionex(
        turned, np.datetime64("2023-04-21T00").item(), lat=LAT[::-1], lon=range(0, 360, 18)
    )
    alone = open_maps(save(tmp_path / "codg1110.23i", text))
    assert_array_equal(alone.sel(lat=30, lon=342), tecu(tenths(seed=1))[:, 1, 9])
    assert_array_equal(open_maps(tmp_path), np.concatenate([first[:-1], tecu(tenths(seed=1))]))
    assert not caplog.text


def test_another_grid_is_regridded_aloud_and_a_region_is_refused(tmp_path, caplog):
    save_day(tmp_path / "codg1100.23i", hours=6)
    finer = save_day(tmp_path / "codg1110.23i", 1, lon=range(-180, 181, 12))
    maps = open_maps(tmp_path)
    assert_allclose(maps[-3:].sel(lon=-162), (finer[..., 1] + finer[..., 2]) / 2, 1e-6)
    assert "Regridding" in caplog.text
    save_day(tmp_path / "codg1120.23i", 2, lon=(0, 18, 36))
    with pytest.raises(JaxtecError, match=r"codg1120\.23i.*does not cover"):
        open_maps(tmp_path)


def test_other_files_are_passed_over_unless_named_or_named_like_maps(tmp_path):
    tec, notes = save_day(tmp_path / "codg1100.23i"), save(tmp_path / "MD5SUMS", "0 codg1100.23i")
    assert_array_equal(open_maps(tmp_path), tec)
    with pytest.raises(JaxtecError, match=r"MD5SUMS.*not IONEX"):
        open_maps([tmp_path, notes])
    save(tmp_path / "codg1110.23i.Z", "<html>Log in</html>")
    (tmp_path / "codg1120.23i").symlink_to("nowhere")
    with pytest.raises(JaxtecError, match=r"codg1110.*neither IONEX.*Also unreadable.*codg1120"):
        open_maps(tmp_path)


def test_long_archives_are_read_on_demand_and_behave_like_arrays(tmp_path, monkeypatch):
    for day in range(3):
        save_day(tmp_path / f"codg11{day}0.23i", day, seed=day)
    loaded = open_maps(tmp_path)
    monkeypatch.setattr(archive_module, "IN_MEMORY_BYTES", 0)
    lazy = open_maps(tmp_path)
    for key in np.s_[3, ::-2, [5, 0, 0, 6], 2:2, 1:5, -1], np.s_[:, ::-1], np.s_[[1, 4], [0, 2], 3]:
        for each in key if len(key) == 6 else [key]:
            xr.testing.assert_identical(lazy[each], loaded[each])
    assert not lazy.variable._in_memory
    xr.testing.assert_identical(pickle.loads(pickle.dumps(lazy)), loaded)
    changed = lazy.copy()
    changed[0] = -1
    assert (changed[0] == -1).all()
    xr.testing.assert_identical(lazy, loaded)


def as_dataset(values):
    times = np.datetime64("2023-04-20", "ns") + np.arange(len(values)) * np.timedelta64(1, "h")
    coords = {"time": times, "lat": list(LAT), "lon": list(LON)}
    return xr.Dataset({"tec": (tuple(coords), values)}, coords)


def packed(data):
    data.tec.encoding = {"dtype": "int16", "scale_factor": 0.1, "_FillValue": 9999}
    return data


def in_days(data):
    days = (data.time.values - np.datetime64("2023-01-01")) / np.timedelta64(1, "D")
    return data.assign_coords(time=("time", days, {"units": "days since 2023-01-01"}))


STORED_FORMS = {
    "usual": lambda data: data,
    "other names": lambda data: data.rename(time="Epoch", lat="Latitude", lon="LON", tec="VTEC"),
    "standard names": lambda data: data.rename(lat="row").assign_coords(
        row=("row", list(LAT), {"standard_name": "latitude"})
    ),
    "coordinates beside dimensions": lambda data: data.drop_indexes(["lat", "lon"]).rename_dims(
        lat="j", lon="i"
    ),
    "one unnamed variable": lambda data: data.rename(tec="values"),
    "beside others": lambda data: data.assign(count=data.tec * 2, kp=data.tec[:, 0, 0]),
    "transposed, with a height": lambda data: data.transpose("lon", "time", "lat").expand_dims(
        height=[450]
    ),
    "newest first": lambda data: data.isel(time=slice(None, None, -1)),
    "packed": packed,
    "undeclared fill": lambda data: data.fillna(9999),
    "undeclared negative fill": lambda data: data.fillna(-99),
    "undeclared integer fill": lambda data: data.fillna(32767),
    "tenths": lambda data: data.assign(tec=(data.tec * 10).assign_attrs(units="0.1 TECU")),
    "SI": lambda data: data.assign(tec=(data.tec * 1e16).assign_attrs(units="electrons/m^2")),
    "fractional days": in_days,
}


@pytest.mark.parametrize("form", STORED_FORMS)
def test_netcdf_forms(tmp_path, form):
    expected = as_dataset(tecu(np.where(tenths() < 50, 9999, tenths())))
    STORED_FORMS[form](expected.copy(deep=True)).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    xr.testing.assert_allclose(open_maps(tmp_path), expected.tec, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_zarr_classic_netcdf_and_single_maps_in_one_folder(tmp_path):
    data = as_dataset(tecu(tenths(8)))
    data.isel(time=[0, 1]).to_zarr(tmp_path / "two.zarr", zarr_format=2)
    data.isel(time=[2, 3]).to_zarr(tmp_path / "nested/three", zarr_format=3, consolidated=False)
    data.isel(time=[4, 5]).to_netcdf(tmp_path / "classic.nc", engine="scipy")
    data.isel(time=6).to_netcdf(tmp_path / "single.nc", engine="h5netcdf")
    save(tmp_path / "packed.nc.gz", gzip.compress(data.isel(time=[7]).to_netcdf(engine="scipy")))
    xr.testing.assert_equal(open_maps(tmp_path), data.tec)
    (data + 1).isel(time=[0, 1]).to_zarr(tmp_path / "two.zarr", mode="r+")
    xr.testing.assert_equal(open_maps(tmp_path / "two.zarr"), data.tec[:2] + 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.rename(tec="a").assign(b=data.tec), "any of a, b"),
        (lambda data: data.assign(tec=data.tec.assign_attrs(units="K")), "'K'"),
        (lambda data: data.assign_coords(time=[0, 1, 2]), "not all dates"),
        (lambda data: data.isel(time=[0, 1, 1]), "twice"),
        (lambda data: data.isel(lat=[0, 1, 4]), "not regular"),
        (lambda data: data.assign_coords(lat=data.lat * 2), "not degrees"),
        (lambda data: data.drop_vars("lat"), "no lat coordinate"),
        (lambda data: data.assign(tec=data.tec * 1e16), "units"),
    ],
)
def test_ambiguous_netcdf_is_refused(tmp_path, change, message):
    change(as_dataset(tecu(tenths()))).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    with pytest.raises(JaxtecError, match=rf"a\.nc.*{message}"):
        open_maps(tmp_path)


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
def test_cut_netcdf(tmp_path, engine):
    as_dataset(tecu(tenths())).to_netcdf(tmp_path / "a.nc", engine=engine)
    whole = (tmp_path / "a.nc").read_bytes()
    for length in (6, 200, len(whole) // 2, len(whole) - 20):
        with pytest.raises(JaxtecError, match=r"cut\.nc.*cut short"):
            open_maps(save(tmp_path / "cut.nc", whole[:length]))


def test_overlapping_stores_that_differ_are_not_joined_silently(tmp_path, caplog):
    data = as_dataset(tecu(tenths(6)))
    data.isel(time=slice(4)).to_netcdf(tmp_path / "a.nc", engine="h5netcdf")
    (data + 1).isel(time=slice(2, 6)).to_netcdf(tmp_path / "b.nc", engine="h5netcdf")
    assert_array_equal(open_maps(tmp_path), np.concatenate([data.tec[:2], data.tec[2:] + 1]))
    assert "b.nc over" in caplog.text


def test_saved_maps_keep_their_product(tmp_path):
    save_day(tmp_path / "c1pg1100.23i")
    maps = open_maps(tmp_path)
    maps.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")
    xr.testing.assert_identical(open_maps(tmp_path / "saved.nc"), maps)
