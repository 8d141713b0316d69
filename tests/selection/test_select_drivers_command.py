import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter

from jaxtec.cli import main
from jaxtec.config import load_config
from jaxtec.selection.sample import coarse_examples
from jaxtec.workflows.datasets import driver_names, load_dataset

HOURS = 40 * 24


def write_planted(folder, days=40, test_from=None):
    """TEC that follows Dst and AU a day later. Beside them are a copy of Dst and pure noise."""
    random = np.random.default_rng(0)
    times = pd.date_range("2015-01-01", periods=HOURS, freq="h")
    dst, au, drift = lfilter([0.3], [1, -0.95], random.normal(size=(3, HOURS)))
    lat, lon = np.linspace(75, -75, 4), np.arange(-180, 180, 90.0)
    day = 20 + 10 * np.cos(np.radians(15 * np.arange(HOURS)[:, None, None] + lon))
    tec = day * np.roll(1 + 0.12 * dst + 0.1 * au, 24)[:, None, None]
    tec = tec + random.normal(0, 0.5, (HOURS, 4, 4))
    table = {"dst": 15 * dst - 20, "au": 100 + 20 * au, "copy": dst + 0.01 * drift}
    table |= {"<b>noise</b>": random.normal(size=HOURS), "drift": drift, "flat": 1.0}
    drivers = pd.DataFrame(table, pd.Index(times, name="time"))
    if test_from:
        tec[test_from:], drivers.iloc[test_from:] = 2 * tec[test_from:], 3.0
    maps = xr.DataArray(tec, {"time": times, "lat": lat, "lon": lon}, name="tec")[: days * 24]
    folder.mkdir(exist_ok=True)
    maps.assign_attrs(units="TECU").to_netcdf(folder / "maps.nc", engine="h5netcdf")
    drivers.to_csv(folder / "drivers.csv")
    return str(folder / "maps.nc"), str(folder / "drivers.csv")


def select(maps, drivers, out, *options):
    return main(["select-drivers", maps, "--drivers", drivers, "--out", str(out), *options])


def test_planted_drivers_are_recovered(tmp_path, capsys):
    out = tmp_path / "out"
    out.mkdir()
    (out / "priorities.txt").write_text(edited := "My storms: dst\n")
    assert select(*write_planted(tmp_path), out, "--seeds=2", "--steps=60") == 0
    assert set(driver_names(str(out / "drivers.txt"))) == {"dst", "au"}
    assert "Not available in real time: au." in capsys.readouterr().err
    assert (out / "priorities.txt").read_text() == edited

    summary = json.loads((out / "selection.json").read_text())
    fates = {candidate["name"]: candidate for candidate in summary["candidates"]}
    assert fates["copy"]["dropped_at"] in ("redundancy", "priority")
    assert fates["flat"]["dropped_at"] == "data"
    assert fates["dst"]["process"] == "My storms"
    np.testing.assert_allclose(
        np.sum([c["gains"] for c in fates.values() if c["gains"]], 0), [1] * 5
    )
    page = (out / "selection.html").read_text("utf-8")
    assert all(candidate["reason"] and candidate["reason"] in page for candidate in fates.values())
    assert "<b>" not in page


def test_nothing_of_the_test_split_is_read(tmp_path):
    def seen(folder, **changes):
        maps, drivers = write_planted(tmp_path / folder, **changes)
        dataset = load_dataset(
            load_config("convlstm", {"data.maps": maps, "data.drivers": drivers})
        )
        parts = dataset.split["train"], dataset.split["validation"]
        examples = coarse_examples(parts, dataset.drivers)
        return examples.batch(np.arange(len(examples))), examples.drivers_at(examples.series.times)

    original = seen("original")
    np.testing.assert_equal(seen("changed", test_from=34 * 24), original)
    assert not np.array_equal(
        seen("earlier", test_from=34 * 24 - 1)[0].targets, original[0].targets
    )


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (10, [], "too few for folds"),
        (40, ["--target=rmse"], "persistence-rmse"),
        (40, ["--cut=85"], "--cut must be from"),
        (40, ["--config.train.steps=3"], "data section"),
        (40, ["--priorities=absent.txt"], "absent.txt"),
    ],
)
def test_mistakes_end_in_a_message(tmp_path, capsys, days, options, message):
    assert select(*write_planted(tmp_path, days), tmp_path / "out", *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
