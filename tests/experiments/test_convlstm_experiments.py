"""The study's tables and figures, with persistence standing in for the six networks."""

import re

import numpy as np
import pytest

from experiments import convlstm, driver_transfer
from experiments.convlstm_published import published
from experiments.runner import Size, main
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate
from jaxtec.times import HOUR

SIZES = {"quick": Size("convlstm", {"model.network": "none", "model.prior": "persistence"})}


@pytest.fixture
def words(tmp_path):
    """Simulated files whose test split holds the hours of Figure 4."""
    maps, drivers = simulate(30, Grid.regular(30, 60))
    time = np.datetime64("2023-03-27", "ns") + np.arange(len(maps)) * HOUR
    maps.assign_coords(time=time).to_netcdf(tmp_path / "maps.nc")
    table = drivers[["dst", "f107"]].assign_coords(time=time).to_dataframe()
    table.assign(au=50.0, speed=400.0, alpha_ratio=0.04).to_csv(tmp_path / "five.csv")
    table.to_csv(tmp_path / "two.csv")
    return [f"--maps={tmp_path / 'maps.nc'}", "--seeds=1,2"]


def test_every_table_and_figure_is_made(tmp_path, words):
    out = tmp_path / "out"
    assert (
        main(convlstm.run, SIZES, "", [*words, f"--drivers={tmp_path}/five.csv", f"--out={out}"])
        == 0
    )
    assert sorted(path.stem for path in out.glob("*.png")) == [f"figure-{n}" for n in (2, 3, 4, 5)]
    assert len(list(out.glob("runs/*/seed-*/model.safetensors"))) == 12
    text = (out / "tables.md").read_text("utf-8")
    assert text.startswith("SIMULATED") and "errors from 2023-04-24 02:00" in text
    persistence = re.search(r"\| persistence +\| ([\d.]+)", text)[1]
    assert re.search(rf"\| \+All +\| {persistence} \[3.021\]", text)
    assert all(f"[{value}]" in text for value in ("5.639", "5.055", "6.94", "0.903"))


def test_a_chosen_list_is_compared_with_none_and_the_studys(tmp_path, words):
    (tmp_path / "drivers.txt").write_text("# chosen\nspeed\ndst\n")
    words += [
        f"--drivers={tmp_path}/five.csv",
        f"--config.data.driver_names={tmp_path}/drivers.txt",
    ]
    assert main(driver_transfer.run, SIZES, "", [*words, f"--out={tmp_path}"]) == 0
    rows = re.findall(
        r"\| (\w+) +\| ([\w, ]*?) *\| \d", (tmp_path / "transfer.md").read_text("utf-8")
    )
    five = "f107, dst, au, speed, alpha_ratio"
    assert rows == [("none", ""), ("study", five), ("chosen", "speed, dst")]


def test_missing_drivers_are_named(tmp_path, words, capsys):
    assert main(convlstm.run, SIZES, "", [*words, f"--drivers={tmp_path}/two.csv"]) == 1
    assert "no au, speed, alpha_ratio" in capsys.readouterr().err


def test_published_zones_pool_to_the_published_total():
    """A check of the copied numbers: each model's MAE is a weighted mean of its zones'."""
    bands = np.digitize(np.abs(Grid.regular().magnetic_latitude()), (30, 60))
    shares = np.bincount(bands.ravel()) / bands.size
    for model in convlstm.MODELS:
        zones = [published(model, "mae", f"magnetic-{band}") for band in ("low", "mid", "high")]
        assert shares @ zones == pytest.approx(published(model, "mae"), rel=0.05)
