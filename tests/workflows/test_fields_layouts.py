"""Fields as they come: odd time axes, names, fills and grids, and arrays that a model has seen."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import jaxtec
from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.io import fields as reader
from jaxtec.io.fields import as_fields, open_fields
from jaxtec.series.fields import FieldSeries
from jaxtec.times import HOUR, Period, inside
from jaxtec.workflows.evaluate import evaluate
from jaxtec.workflows.train import train

START = np.datetime64("2024-01-01", "ns")
STORED = Path(__file__).parent.parent / "forecasting" / "stored-fields"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def frames(count=60, minutes=15, name="v", **axes):
    axes = {"time": START + np.arange(count) * np.timedelta64(minutes, "m")} | (
        axes or {"y": np.arange(3.0), "x": np.arange(4.0)}
    )
    return xr.DataArray(noise(*map(len, axes.values())), axes, name=name)


def saved(data, path):
    np.save(path, data) if isinstance(data, np.ndarray) else data.to_netcdf(path, engine="h5netcdf")
    return path


def fitted(data, folder, name="run", report=False, **settings):
    path = saved(data, folder / f"{name}.{'npy' if isinstance(data, np.ndarray) else 'nc'}")
    usual = {"data.kind": "fields", "model.network": "none", "data.history": 2, "data.horizon": 2}
    chosen = {key.replace("_", ".", 1): value for key, value in settings.items()}
    config = load_config("pmgc", usual | chosen | {"data.maps": str(path)})
    train(config, folder / name, report=report)
    return jaxtec.load(folder / name)


def series_of(data, folder):
    return FieldSeries.of_fields(open_fields(saved(data, folder / "data.nc")))


def scored(data, folder, model="run", **options):
    path = saved(data, folder / f"scored.{'npy' if isinstance(data, np.ndarray) else 'nc'}")
    return evaluate(path, folder / "out", [folder / model], **options)


def test_no_prior_is_each_channels_mean(tmp_path):
    data = noise(60, 2, 3, 4) + np.float32([0, 1000])[:, None, None]
    forecast = fitted(data, tmp_path, model_prior="none").forecast(data)
    np.testing.assert_allclose(forecast.value[0, :, 0, 0], [0, 1000], atol=0.3)


def test_variables_on_an_undecoded_time_axis_are_channels(tmp_path):
    a = frames(8).assign_coords(time=np.arange(8))
    fields = open_fields(
        saved(xr.Dataset({"a": a, "b": -a}).transpose("y", ...), tmp_path / "a.nc")
    )
    np.testing.assert_array_equal(fields, np.stack([a, -a], 1))


def test_fractional_days_are_rounded_to_the_second(tmp_path):
    days = ("time", 60310 + np.arange(60) / 96, {"units": "days since 1858-11-17"})
    series = series_of(frames().assign_coords(time=days), tmp_path)
    assert (series.layout.step_seconds, len(series.periods())) == (900, 1)


def test_undeclared_fills_are_missing(tmp_path):
    tec = frames(4)
    tec[1, 0, :2] = [9999, -1e35]
    series = series_of(xr.Dataset({"VTEC": tec, "cars": tec}), tmp_path)
    row = series.targets(series.times[0], 1)[0, 0, :2]
    np.testing.assert_array_equal(row, [[np.nan, 9999], [np.nan, np.nan]])
    assert np.abs(series.history(series.times[1], 1)[0][..., 0]).max() < 10


@pytest.mark.parametrize(
    ("attrs", "step"),
    [
        ({}, 3600),
        ({"units": "months since 2000-01-01"}, 3600),
        ({"units": "days since 2000-02-26", "calendar": "noleap"}, 86_400),
    ],
)
def test_an_undated_axis_keeps_its_gaps(attrs, step, tmp_path):
    series = series_of(
        frames(7).assign_coords(time=("time", [0, 1, 2, 3, 4, 7, 8], attrs)), tmp_path
    )
    assert (series.layout.step_seconds, series.layout.dated) == (step, False)
    assert series.stretches.tolist() == [0, 0, 0, 0, 0, 1, 1]


def test_cftime_dates_keep_their_step():
    pytest.importorskip("cftime")
    days = xr.date_range("2000-02-26", periods=7, calendar="noleap", use_cftime=True)
    series = FieldSeries.of_fields(as_fields(frames(7).assign_coords(time=days).drop_isel(time=5)))
    assert (series.layout.step_seconds, series.stretches.tolist()) == (86_400, [0] * 5 + [1])


def test_undated_frames_take_no_drivers(tmp_path):
    table, data = tmp_path / "dst.csv", noise(60, 3, 4)
    table.write_text("time,dst\n2000-01-01 00:00,-5\n2000-01-01 01:00,-6\n")
    model = fitted(data, tmp_path)
    for attempt in (
        lambda: fitted(data, tmp_path, "other", data_drivers=str(table)),
        lambda: model.forecast(data, jaxtec.open_drivers(table)),
        lambda: scored(data, tmp_path, drivers=[table]),
    ):
        with pytest.raises(JaxtecError, match="Drivers need frames with dates"):
            attempt()


def test_seen_frames_are_known_by_their_values(tmp_path):
    data, other = noise(60, 3, 4), noise(60, 3, 4, seed=1)
    data[0] = data[20:26] = other[0] = 0
    fitted(data, tmp_path)
    for array, origins in ((data[1:].astype(float), 9 - 3), (other, 60 - 3)):
        assert scored(array, tmp_path)["samples"]["origins"] == origins


def test_a_repeating_array_keeps_its_own_test_part(tmp_path):
    data = np.tile(noise(5, 3, 4), (12, 1, 1))
    fitted(data, tmp_path)
    assert scored(data, tmp_path)["samples"]["origins"] == 9 - 3


def test_a_long_horizon_is_required_scored_and_forecast_whole(tmp_path):
    with pytest.raises(JaxtecError, match="validation split has no windows: one needs 32 frames"):
        fitted(noise(200, 3, 4), tmp_path, "short", data_horizon=30)
    data = noise(240, 3, 4)
    forecast = fitted(data, tmp_path, data_horizon=30).forecast(data)
    assert forecast.sizes["time"] == 30
    assert forecast.rms.min() > 0.5


def test_a_continued_model_knows_the_frames_of_both_arrays(tmp_path):
    first, start = noise(100, 3, 4), {"train_init_from": str(tmp_path / "run"), "report": True}
    fitted(first, tmp_path)
    model = fitted(noise(60, 3, 4, seed=1), tmp_path, "second", **start)
    assert len(model.seen) == 2
    assert json.loads((tmp_path / "second/metrics.json").read_text())["samples"]["origins"] == 6
    assert scored(first, tmp_path, "second")["samples"]["origins"] == 15 - 3
    fitted(first[:60], tmp_path, "third", **start)
    assert "No test scores" in (tmp_path / "third/metrics.json").read_text()


@pytest.mark.parametrize(("y", "x"), [("y", "x"), ("lat", "lon")])
def test_the_grid_must_match_up_to_rounding(y, x, tmp_path):
    data = frames(**{y: 40 + np.arange(3) / 10, x: 170 + np.arange(4) / 10})
    model = fitted(data, tmp_path)
    single = data.assign_coords({axis: data[axis].astype(np.float32) for axis in (y, x)})
    np.testing.assert_array_equal(model.forecast(single).value, model.forecast(data).value)
    with pytest.raises(JaxtecError, match=r"row 0 at 40, .* at 40\.2"):
        model.forecast(data[:, ::-1])
    with pytest.raises(JaxtecError, match=r"column 0 at 170, .* at 175"):
        model.forecast(data.assign_coords({x: data[x] + 5}))


def test_axis_names_come_in_any_case():
    data = frames(5, Latitude=[0, 1, 2], Longitude=[0, 1, 2, 3], band=[7, 8])
    np.testing.assert_array_equal(as_fields(data), data.transpose("time", "band", ...))


@pytest.mark.parametrize(
    "lon", [[0, 90, 180, 270], [270, 180, 90, 0], [-180, -90, 0, 90, 180], [180, -90, 0, 90]]
)
def test_any_globe_is_padded_as_one_and_forecast_on_its_own_columns(lon, tmp_path):
    data = frames(gdlat=[-30, 0, 30], glon=lon)[..., np.arange(len(lon)) % 4].assign_coords(
        glon=lon
    )
    model = fitted(data, tmp_path, model_prior="last-frame")
    assert model.predictor.grid.wraps
    assert model.predictor.grid.shape == (3, 4)
    np.testing.assert_array_equal(model.forecast(data).value[0, 0], data[-1])


def test_a_dataset_is_forecast_from_its_newest_frames_alone(tmp_path, monkeypatch):
    data = xr.Dataset({"a": frames(minutes=1440), "b": 2 * frames(minutes=1440)})
    model = fitted(data, tmp_path, model_prior="last-frame")
    monkeypatch.setattr(reader, "MOST_BYTES", 2 * data.to_dataarray()[:, 0].nbytes)
    np.testing.assert_array_equal(model.forecast(data[["b", "a"]]).value[0, 1], data.b[-1])
    words = [str(tmp_path / "run.nc"), f"--model={tmp_path / 'run'}", f"--out={tmp_path}"]
    assert main(["forecast", *words]) == 0


@pytest.mark.parametrize("bands", [{}, {"band": [1, 2]}])
def test_a_file_for_each_frame(bands, tmp_path):
    data = frames(3, **bands, y=[0, 1, 2], x=[0, 1, 2, 3])
    for at, frame in enumerate(data):
        saved(frame, tmp_path / f"{9 - at}.nc")
    np.testing.assert_array_equal(open_fields(tmp_path).squeeze(), data)


def test_months_are_refused_with_a_remedy_that_works(tmp_path):
    data = frames().assign_coords(
        time=np.arange("2000-01", "2005-01", dtype="M8[M]").astype("M8[ns]")
    )
    with pytest.raises(JaxtecError, match="months or years apart"):
        fitted(data, tmp_path)
    numbered = data.assign_coords(time=12 * data.time.dt.year + data.time.dt.month)
    model = fitted(numbered, tmp_path)
    assert model.forecast(numbered).sizes["time"] == 2
    with pytest.raises(JaxtecError, match="every 2 on their time axis"):
        model.forecast(numbered[::2])


def test_the_options_of_evaluate_count(tmp_path, monkeypatch):
    data = frames()
    model = fitted(data, tmp_path)
    with pytest.raises(JaxtecError, match="1 to 2 frames ahead, not -1"):
        scored(data, tmp_path, hours=-1)
    with pytest.raises(JaxtecError, match="--reference 'other'"):
        scored(data, tmp_path, reference="other")
    sizes, predict = set(), type(model).predict

    def spy(self, inputs, *rest):
        sizes.add(len(inputs.maps))
        return predict(self, inputs, *rest)

    monkeypatch.setattr(type(model), "predict", spy)
    metrics = scored(data, tmp_path, reference="pmgc", batch_size=4)
    ours, last = (metrics["models"][name]["overall"] for name in ("pmgc", "persistence"))
    assert last["rmse_difference"] == pytest.approx(last["rmse"] - ours["rmse"])
    assert sizes == {4}


@pytest.mark.parametrize("count", [0, 1, 30])
def test_many_periods_hold_what_each_does(count):
    times = START.astype("M8[h]") + np.arange(50) * HOUR
    starts = START + np.random.default_rng(0).integers(-200, 3200, count).astype("m8[m]")
    periods = [Period(at, at + np.timedelta64(9 * n - 30, "m")) for n, at in enumerate(starts)]
    expected = sum((period.holds(times) for period in periods), np.zeros(50)) > 0
    np.testing.assert_array_equal(inside(periods, times), expected)


def first_release_data():
    """Frames that the first release read in its own way, with the settings of their models."""
    days = ("time", np.arange(60), {"units": "days since 2000-01-01", "calendar": "noleap"})
    return {
        "seam": (frames(lat=[30, 0, -30], lon=[-180, -90, 0, 90, 180]), {}),
        "westwards": (frames(lat=[30, 0, -30], lon=[270, 180, 90, 0]), {}),
        "noleap": (frames(Lon=[0, 1, 2], Lat=[0, 1, 2, 3]).assign_coords(time=days), {}),
        "mean": (noise(60, 2, 3, 4), {"model_prior": "none"}),
    }


@pytest.mark.parametrize("name", first_release_data())
def test_models_of_the_first_release_keep_their_forecasts_and_scores(name, tmp_path):
    data, path = first_release_data()[name][0], STORED / f"{name}.safetensors"
    expected = json.loads((STORED / "expected.json").read_text())[name]
    model = jaxtec.load(path)
    np.testing.assert_allclose(model.forecast(data).value[-1], expected, atol=1e-5)
    assert not model.predictor.grid.wraps
    assert scored(data, tmp_path, path)["samples"]["origins"] == 9 - 3


@pytest.mark.parametrize("name", first_release_data())
def test_models_of_the_first_release_go_on_training(name, tmp_path):
    (data, settings), path = first_release_data()[name], STORED / f"{name}.safetensors"
    expected = json.loads((STORED / "expected.json").read_text())[name]
    for _begun_then_resumed in range(2):
        model = fitted(data, tmp_path, train_init_from=str(path), **settings)
        np.testing.assert_allclose(model.forecast(data).value[-1], expected, atol=1e-5)
