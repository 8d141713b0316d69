import json
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyrtklib
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from spinifex.ionospheric.ionex_parser import read_ionex
from spinifex.ionospheric.tec_data import IonexOptions

import jaxtec
from jaxtec.cli import main
from jaxtec.io.maps import open_archive
from jaxtec.workflows import day_files, forecast
from tests.workflows.loopback import RMS, ionex, long_name, tec_at

HOUR = np.timedelta64(1, "h")
DAYS = ("2023-12-28", "2023-12-29", "2023-12-30", "2023-12-31")


def write_maps(folder, **options):
    for day in DAYS:
        (folder / long_name("RAP", day).removesuffix(".gz")).write_bytes(ionex(day, **options))
    return folder


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    """Four days whose 24:00 maps are 3 TECU above the next day's 00:00 map."""
    return write_maps(tmp_path_factory.mktemp("maps"), closing=3)


@pytest.fixture
def run(capsys, tmp_path, maps):
    def run(*options, maps=maps, pictures=False):
        words = ["forecast", str(maps), "--out", str(tmp_path / "out"), "--json", *options]
        words += ["--model", "persistence"] * ("--model" not in options)
        code = main(words + ["--no-pictures"] * (not pictures))
        out, err = capsys.readouterr()
        report = json.loads(out)
        assert report["exit_code"] == code
        return report | {"names": [Path(file).name for file in report["files"]], "notes": err}

    return run


def use_model(monkeypatch, horizon=24, **changes):
    model = jaxtec.load("persistence")
    predictor = replace(model.predictor, shape=replace(model.shape, horizon=horizon))
    monkeypatch.setattr(forecast, "load", lambda _: replace(model, predictor=predictor, **changes))


def header(path):
    return Path(path).read_text().partition("END OF HEADER")[0]


def rtklib_zenith(path, time, lat, lon):
    """RTKLIB's TEC, or None if it has no answer."""

    def array(*values):
        result = pyrtklib.Arr1Ddouble(len(values))
        for index, value in enumerate(values):
            result[index] = value
        return result

    nav, delay = pyrtklib.nav_t(), array(0)
    pyrtklib.readtec(str(path), nav, 0)
    moment = pyrtklib.epoch2time(array(*np.datetime64(time, "s").item().timetuple()[:6]))
    place, zenith = array(*np.radians([lat, lon]), 0), array(0, np.pi / 2)
    found = pyrtklib.iontec(moment, nav, place, zenith, 1, delay, array(0))
    return delay[0] / (40.3e16 / 1575.42e6**2) if found else None


def test_the_newest_midnight_gives_tomorrow(run):
    report = run("--now", "2024-01-01T07:00")
    assert report["names"] == [
        "forecast_20240101T0000.nc",
        "JAX0OPSPRD_20240010000_01D_01H_GIM.INX",
        "jaxg0010.24i",
    ]
    assert (report["origin"], report["data_age_hours"]) == ("2024-01-01T00:00:00Z", 7)
    assert report["complete"] and not report["notes"]
    netcdf, long, short = map(Path, report["files"])
    assert long.read_bytes() == short.read_bytes()
    for words in ("origin: 2024-01-01T00:00", "persistence", "from 01:00 to 24:00 UT are forec"):
        assert words in header(long)

    ours = xr.load_dataset(netcdf)
    np.testing.assert_allclose(ours.tec[11], tec_at("2023-12-31T12"), atol=1e-4)
    theirs = read_ionex(long, options=IonexOptions(correct_uqrg_rms=False))
    for name in ("tec", "rms"):
        values = getattr(theirs, name)[1:].swapaxes(1, 2)
        np.testing.assert_allclose(values, np.maximum(ours[name], 0.1), atol=0.051)
    assert ours.tec.min() == 0
    for time, lat, lon in [("2024-01-01T12", 17.5, 30), ("2024-01-01T12", 0, -180)]:
        expected = max(0.1, ours.tec.sel(time=time, lat=lat, lon=lon).item())
        assert rtklib_zenith(short, time, lat, lon) == pytest.approx(expected, abs=1e-3)
    assert rtklib_zenith(short, "2024-01-01T23:59:59", 0, 0) is not None


def test_a_past_midnight_starts_from_the_ending_days_map(run):
    netcdf, day, _ = run("--origin", "2023-12-31")["files"]
    issued = tec_at("2023-12-31T00") + 3
    np.testing.assert_allclose(xr.load_dataset(netcdf).tec[-1], issued, atol=1e-4)
    np.testing.assert_allclose(jaxtec.open_maps(day)[0], issued, atol=1e-4)


@pytest.mark.parametrize("hours", [range(25), range(0, 25, 2), range(1, 24, 2)])
def test_observed_maps_fill_the_day_up_to_the_origin(run, tmp_path, hours):
    origin = hours[5]
    folder = write_maps(tmp_path, hours=hours)
    report = run("--origin", f"2023-12-31T{origin:02d}:00", maps=folder / "COD*")
    assert report["days"] == ["2023-12-31", "2024-01-01"] and report["hours"] == 24
    today, tomorrow = (open_archive(file) for file in report["files"][1::2])
    assert today.maps.sizes["time"] == tomorrow.maps.sizes["time"] == 25
    for hour in range(24):
        day = 31 if hour <= origin else 30
        expected = np.maximum(tec_at(f"2023-12-{day}T{hour:02d}"), 0.1)
        tolerance = 1e-4 if hour in hours else 1.5
        np.testing.assert_allclose(today.maps[hour], expected, atol=tolerance)
    np.testing.assert_allclose(today.lazy("rms")[list(hours[:6])], RMS, atol=1e-4)
    assert today.lazy("rms").min() >= 0.1
    np.testing.assert_array_equal(today.maps[-1], tomorrow.maps[0])
    assert f"{24 - origin} to {48 - origin} h ahead" in header(report["files"][-1])


@settings(max_examples=8)
@given(hour=st.integers(0, 23), hours=st.integers(1, 25))
def test_days_run_from_the_origins_to_the_midnight_after_the_last_lead(
    maps, tmp_path_factory, hour, hours
):
    origin, out = np.datetime64("2023-12-31T00") + hour * HOUR, tmp_path_factory.mktemp("out")
    issued = forecast.forecast_files(maps, out, "persistence", (), origin, hours, pictures=False)
    assert issued.forecast.sizes["time"] == hours and issued.complete
    written = jaxtec.open_maps(out / "jaxg*")
    assert written.sizes["time"] == (25 if hour + hours <= 24 else 49)
    expected = np.maximum(issued.forecast.tec, 0.1)
    np.testing.assert_allclose(written[hour + 1 : hour + 1 + hours], expected, atol=0.051)


def test_a_day_out_of_reach_is_not_written(run, monkeypatch):
    use_model(monkeypatch, horizon=24)
    report = run("--origin", "2023-12-31T05:00")
    assert report["days"] == ["2023-12-31"] and not report["complete"]
    assert "cannot reach midnight at the end of 2024-01-01" in report["notes"]


def test_a_short_simulated_model_still_gives_netcdf_and_labelled_pictures(run, monkeypatch):
    use_model(monkeypatch, horizon=2, simulated=True, name=r"$\oops{")
    report = run(pictures=True)
    assert report["names"] == [f"simulated_20240101T0000.{end}" for end in ("nc", "png", "gif")]
    assert report["exit_code"] == 0 and "cannot reach midnight" in report["notes"]
    netcdf, sheet, animation = report["files"]
    assert "SIMULATED" in xr.load_dataset(netcdf).title and report["simulated"]
    with Image.open(sheet) as sheet, Image.open(animation) as animation:
        assert "SIMULATED" in sheet.info["Comment"] and b"SIMULATED" in animation.info["comment"]
        assert animation.n_frames == 2
        for picture in (sheet, animation):
            red, green, _ = np.asarray(picture.convert("RGB"), int)[:45].T
            assert (red - green > 90).sum() > 100  # the warning's letters


def test_simulated_maps_never_take_the_place_of_real_days(run, maps, tmp_path):
    real = run()["files"]
    before = [Path(file).read_bytes() for file in real]
    made_up = jaxtec.open_maps(maps).assign_attrs(simulated=1)
    made_up.to_dataset().assign_attrs(simulated=1).to_netcdf(tmp_path / "made-up.nc")
    report = run(maps=tmp_path / "made-up.nc")
    assert report["names"][1:] == ["JAX0TSTPRD_20240010000_01D_01H_GIM.INX", "simg0010.24i"]
    assert "SIMULATED" in header(report["files"][1])
    assert [Path(file).read_bytes() for file in real] == before


@pytest.mark.parametrize("simulated", [False, True])
def test_a_folder_of_several_runs_reads_back_as_the_newest(run, monkeypatch, tmp_path, simulated):
    use_model(monkeypatch, horizon=48, simulated=simulated)
    run("--origin", "2023-12-30T20:00")
    newest = run("--origin", "2023-12-31T20:00")
    folder = jaxtec.open_maps(tmp_path / "out")
    assert bool(folder.attrs.get("simulated")) == simulated
    np.testing.assert_allclose(
        folder.sel(time="2024-01-01T12"), tec_at("2023-12-31T12"), atol=0.101
    )
    observed = jaxtec.open_maps(newest["files"][1]).sel(time="2023-12-31T12")
    np.testing.assert_allclose(folder.sel(time="2023-12-31T12"), observed, atol=0.101)


def test_data_files_do_not_wait_for_pictures(run, monkeypatch, tmp_path):
    def fail(*_):
        raise OSError("no room")

    monkeypatch.setattr("jaxtec.report.forecast.write_pictures", fail)
    assert run(pictures=True)["exit_code"] == 1
    assert {file.suffix for file in (tmp_path / "out").glob("[!.]*")} == {".nc", ".INX", ".24i"}


def test_only_a_newer_origin_replaces_a_day(run, tmp_path):
    day = tmp_path / "out" / "jaxg0010.24i"
    run("--origin", "2023-12-31T06:00")
    with day.open() as reader:
        run("--origin", "2023-12-31T12:00")
        assert "2023-12-31T06:00" in reader.read()  # replaced, not rewritten under a reader
    newer = day.read_bytes()
    assert b"2023-12-31T12:00" in newer
    report = run("--origin", "2023-12-31T11:00")
    assert day.read_bytes() == newer and str(day) in report["kept"] and len(report["files"]) == 1
    assert report["exit_code"] == 0 and "newer origin" in report["notes"]

    day.write_bytes(newer[:5000])
    assert str(day) in run("--origin", "2023-12-31T11:00")["files"]


def test_an_older_run_cannot_overtake_a_newer_one(maps, tmp_path, monkeypatch):
    def forecast_from(origin):
        forecast.forecast_files(maps, tmp_path, "persistence", (), origin, 1, pictures=False)

    newer = threading.Thread(target=forecast_from, args=("2023-12-31T12:00",))
    origin_of = day_files._origin_of

    def dawdle(path):
        """Gives the newer run its chance between the older one's look and its write."""
        held = origin_of(path)
        if newer.ident is None:
            newer.start()
            newer.join(0.7)
        return held

    monkeypatch.setattr(day_files, "_origin_of", dawdle)
    forecast_from("2023-12-31T06:00")
    newer.join()
    assert all(
        "T12:00" in header(file) for file in [*tmp_path.glob("JAX*"), *tmp_path.glob("jax*")]
    )


def test_a_grid_that_ionex_cannot_hold_still_gives_netcdf(run, maps, tmp_path):
    odd = jaxtec.open_maps(maps)[:, :, :12]
    odd.assign_coords(lon=odd.lon + 0.125).to_netcdf(tmp_path / "odd.nc")
    report = run(maps=tmp_path / "odd.nc")
    assert report["names"] == ["forecast_20240101T0000.nc"] and not report["complete"]
    assert report["exit_code"] == 0 and "No IONEX" in report["notes"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--hours", "0"), "--hours 1 to"),
        (("--hours", "100000000000000000000"), "--hours 1 to"),
        (("--origin", "31/12/2023"), "year first"),
        (("--origin", "2023-12-31T05:30"), "whole hour"),
        (("--origin", "2024-02-01"), "no usable map"),
        (("--origin", "2023-12-29"), "Too little history"),
        (("--model", "persistance"), "'persistence'"),
        (("--drivers", "no-such-file"), "does not exist"),
        (("--latest",), "either map files"),
        (("--out", __file__), "is a file"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(run, tmp_path, options, words):
    report = run(*options)
    assert report["exit_code"] == 1 and words in report["error"] and words in report["notes"]
    assert not (tmp_path / "out").exists()


def test_the_shipped_model_on_real_maps_matches_python(run, data):
    folder = data / "maps" / "code-rapid-2024-08"
    netcdf, long, short = run("--model", "shipped", maps=folder)["files"]
    expected = jaxtec.load().forecast(jaxtec.open_maps(folder))
    np.testing.assert_allclose(xr.load_dataset(netcdf).tec, expected.tec, atol=1e-3)
    theirs = read_ionex(Path(long)).tec[1:].swapaxes(1, 2)
    np.testing.assert_allclose(theirs, np.maximum(expected.tec, 0.1), atol=0.051)
    cell = expected.tec[8].sel(lat=20, lon=100)
    assert rtklib_zenith(short, cell.time.values, 20, 100) == pytest.approx(cell.item(), abs=0.051)
