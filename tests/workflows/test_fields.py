import json

import h5py
import numpy as np
import pytest
import xarray as xr

import jaxtec
from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.io.fields import open_fields
from jaxtec.series.examples import Examples
from jaxtec.series.samples import WindowShape
from jaxtec.workflows.datasets import load_dataset

PRIOR_ONLY = "--config.model.network=none"


def waves(frames, channels=2, rows=7, columns=9, seed=0):
    """A cycle of 5 frames with its own phase in each cell, below zero in part, plus noise."""
    random = np.random.default_rng(seed)
    phase = random.uniform(0, 7, (channels, rows, columns))
    cycle = np.sin(2 * np.pi * np.arange(frames)[:, None, None, None] / 5 + phase)
    sizes = 100.0 ** np.arange(channels)[:, None, None]
    return ((cycle + random.normal(0, 0.05, cycle.shape)) * sizes).astype(np.float32)


def trained(config, path, workdir, *flags):
    words = ["train", f"--config={config}", f"--config.data.maps={path}", f"--workdir={workdir}"]
    assert main([*words, *flags]) == 0
    return json.loads((workdir / "metrics.json").read_text())


def test_a_network_trains_scores_and_forecasts_on_an_odd_array_with_channels(tmp_path):
    frames, run = waves(120), tmp_path / "run"
    np.save(tmp_path / "waves.npy", frames)
    flags = ["data.history=5", "data.horizon=6", "train.steps=3", "network.blocks=1"]
    metrics = trained("pmgc", tmp_path / "waves.npy", run, *(f"--config.{f}" for f in flags))
    assert metrics["models"]["pmgc"]["overall"]["skill"] > 0.85
    test = frames[102:]
    errors = [test[at + 1 : at + 7] - test[at] for at in range(4, 12)]
    persistence = metrics["models"]["persistence"]
    assert persistence["overall"]["mse"] == pytest.approx(np.mean(np.square(errors)))
    assert persistence["by_channel"]["0"]["mae"] == pytest.approx(np.abs(errors)[:, :, 0].mean())

    np.save(tmp_path / "past.npy", frames[:100])
    assert main(["forecast", str(tmp_path / "past.npy"), f"--model={run}", f"--out={run}"]) == 0
    forecast = xr.load_dataset(next(run.glob("*.nc")))
    error = np.sqrt(np.mean((forecast.value.values - frames[100:106]) ** 2, (0, 2, 3)))
    np.testing.assert_array_less(error, [0.1, 10])
    np.testing.assert_allclose(forecast.rms.mean(("time", "y", "x")), error, rtol=0.2)
    np.testing.assert_array_equal(jaxtec.load(run).forecast(frames[:100]).value, forecast.value)

    # The frames that it has seen are left out of the same array, and of no other.
    np.save(tmp_path / "other.npy", waves(120, seed=1))
    for name, origins in (("waves.npy", 8), ("other.npy", 110)):
        assert main(["evaluate", str(tmp_path / name), f"--model={run}", f"--out={run}"]) == 0
        assert json.loads((run / "metrics.json").read_text())["samples"]["origins"] == origins
    with pytest.raises(JaxtecError, match="takes 0, 1 every 3600 s"):
        jaxtec.load(run).forecast(frames[:, :1])


@pytest.mark.parametrize("suffix", ["nc", "zarr"])
@pytest.mark.filterwarnings("ignore::UserWarning:zarr")
def test_regional_maps_at_fifteen_minutes_with_a_gap_and_missing_cells(suffix, tmp_path):
    times = np.datetime64("2024-01-01T00:00", "ns") + np.arange(200) * np.timedelta64(15, "m")
    axes = {"time": times, "lat": np.arange(7.0), "lon": np.arange(9.0)}
    tec = xr.DataArray(waves(200, 1)[:, 0], axes, name="tec").drop_isel(time=[190])
    tec[::3, 2, 2] = np.nan
    path = tmp_path / f"region.{suffix}"
    getattr(tec.transpose("lon", ...), "to_zarr" if suffix == "zarr" else "to_netcdf")(path)
    flags = ["--config.data.kind=fields", "--config.data.history=5", "--config.data.horizon=2"]
    metrics = trained("pmgc", path, tmp_path / "run", PRIOR_ONLY, *flags)
    assert metrics["samples"]["origins"] == (21 - 6) + (9 - 6)
    assert metrics["models"]["pmgc"]["overall"]["skill"] > 0.5
    forecast = jaxtec.load(tmp_path / "run").forecast(tec, origin="2024-01-02")
    np.testing.assert_array_equal(forecast.time, times[97:99])


def test_weatherbench_follows_its_years_and_pads_as_on_the_earth(tmp_path):
    for year in range(2009, 2019):
        axes = {
            "time": np.datetime64(f"{year}-12-30", "ns") + np.arange(48).astype("m8[h]"),
            "lat": np.arange(-87.1875, 90, 5.625),
            "lon": np.arange(0, 360, 5.625),
        }
        t2m = xr.DataArray(280 + waves(48, 1, 32, 64)[:, 0], axes, name="t2m")
        t2m.to_netcdf(tmp_path / f"2m_temperature_{year}_5.625deg.nc")
    (tmp_path / "2m_temperature_5.625deg.zip").write_bytes(b"PK\x03\x04")
    split = load_dataset(load_config("weatherbench", {"data.maps": str(tmp_path)})).split
    assert [len(part) for part in split.values()] == [6 * 48, 48, 2 * 48]
    assert split["train"].grid.wraps
    assert len(split["train"].source) == 9 * 48  # 2009 is never read
    metrics = trained("weatherbench", tmp_path / "*.nc", tmp_path / "run", PRIOR_ONLY)
    assert metrics["samples"] == {"origins": 2 * 25, "leads": 12, "channels": ["t2m"]}
    assert metrics["models"]["weatherbench"]["overall"]["mse"] < 0.01  # K^2; the noise is 0.0025


def test_taxibj_windows_are_scored_on_the_published_test_set_summed_over_a_frame(tmp_path):
    windows = np.random.default_rng(0).uniform(-1, 1, (45, 8, 2, 32, 32))
    parts = {"train": windows[:40], "test": windows[40:]}
    np.savez(
        tmp_path / "dataset.npz",
        **{f"X_{part}": cut[:, :4] for part, cut in parts.items()},
        **{f"Y_{part}": cut[:, 4:] for part, cut in parts.items()},
    )
    metrics = trained("taxibj", tmp_path / "dataset.npz", tmp_path / "run", PRIOR_ONLY)
    errors = (parts["test"][:, 4:] - parts["test"][:, 3:4]) / 2
    assert metrics["samples"]["origins"] == 5
    frame_mse = metrics["models"]["persistence"]["overall"]["frame_mse"]
    assert frame_mse == pytest.approx(np.mean(errors**2, (0, 1)).sum())


def test_taxibj_flows_lose_their_incomplete_days_and_keep_the_last_four_weeks_for_testing(tmp_path):
    days = np.datetime64("2016-03-01") + np.arange(40).astype("m8[D]")
    dates = [f"{day.item():%Y%m%d}{slot:02}" for day in days for slot in range(1, 49)][1:]
    dates.remove("2016040105")
    (tmp_path / "BJ_Holiday.txt").write_text("20160101\n")
    with h5py.File(tmp_path / "BJ_Meteorology.h5", "w") as file:
        file["date"], file["Weather"] = np.array(dates, "S10"), np.zeros((len(dates), 17))
    with h5py.File(tmp_path / "BJ16_M32x32_T30_InOut.h5", "w") as file:
        file["date"], file["data"] = np.array(dates, "S10"), np.full((len(dates), 2, 4, 4), 646.0)
    split = load_dataset(load_config("taxibj", {"data.maps": str(tmp_path)})).split
    assert str(split["train"].times[0]) == "2016-03-02T00:00:00"
    assert len(split["test"]) == 28 * 48
    with pytest.raises(JaxtecError, match=r"BJ_Meteorology\.h5.*no variable"):
        open_fields(sorted(tmp_path.glob("*.h5")))
    targets = Examples.of(split["test"], None, WindowShape(4, 4, 4)).batch([0]).targets
    np.testing.assert_array_equal(targets, np.full((1, 4, 4, 4, 2), 0.5))


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.zeros((4, 4)), r"shape \(4, 4\)"), (np.array([{}]), "damaged"), (None, "not .npy")],
)
def test_a_file_that_holds_no_frames_is_named(array, message, tmp_path):
    path = tmp_path / "bad.npy"
    path.write_text("words") if array is None else np.save(path, array)
    with pytest.raises(JaxtecError, match=rf"bad\.npy.*{message}"):
        open_fields(path)
