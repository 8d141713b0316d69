"""Files that earlier versions wrote must keep their meaning.

After raising a format's version, add a folder of its files by running this module.
"""

import json
import shutil
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest
import xarray as xr
from ml_collections import ConfigDict

import jaxtec
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.forecasting import checkpoints, model_file
from jaxtec.grid import Grid
from jaxtec.series.maps import MapSeries
from jaxtec.series.splits import chronological
from jaxtec.training.state import initial_state, restored
from jaxtec.workflows.datasets import Dataset
from jaxtec.workflows.train import train

FOLDER = Path(__file__).parent / "stored"
NEWEST = FOLDER / f"model-{model_file.FORMAT_VERSION}-checkpoint-{checkpoints.FORMAT_VERSION}"
STEPS = 8


def made_up(hours=480):
    """Maps and drivers from a formula, which no change to the simulation can alter."""
    grid, hour = Grid.regular(36, 90), np.arange(hours)
    time = np.datetime64("2001-03-01", "ns") + hour * np.timedelta64(1, "h")
    sun = np.cos(np.radians(15 * hour[:, None, None] + grid.lon))
    tec = 20 + 10 * sun * np.cos(np.radians(grid.lat))[:, None] + hour[:, None, None] / 20
    maps = xr.DataArray(tec, {"time": time, "lat": list(grid.lat), "lon": list(grid.lon)})
    return maps, xr.Dataset({"dst": ("time", -30 * np.sin(hour / 17))}, {"time": time})


def sample_of(model):
    forecast = model.forecast(*made_up()).isel(time=[0, 11, 23], lon=1)
    return {name: field.values.tolist() for name, field in forecast.items()}


@pytest.mark.parametrize("folder", sorted({NEWEST, *FOLDER.glob("*")}), ids=lambda path: path.name)
def test_stored_files_still_give_their_forecast(folder):
    expected = json.loads((folder / "expected.json").read_text())
    model = jaxtec.load(folder)
    for name, values in sample_of(model).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-3)

    checkpoint = checkpoints.restore(folder)
    assert checkpoint.step == STEPS
    assert checkpoint.best.predictor == model.predictor
    np.testing.assert_equal(checkpoint.best.variables["network"], model.variables["network"])
    fresh = initial_state(model.variables, ConfigDict(model.config["train"]))
    assert jax.tree.structure(restored(fresh, checkpoint.state)) == jax.tree.structure(fresh)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "is damaged"),
        (lambda content: content[:-1], "is damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "is damaged"),
        (lambda content: content.replace(b"pmgc", b"pmgd"), "is damaged"),
        (lambda content: content.replace(b"pmgc", b"\xffmgc"), "is damaged"),
        (lambda content: content.replace(rb"version\": 1", rb"version\": 9"), "a newer jaxtec"),
    ],
)
def test_an_unusable_model_file_says_why(change, message, tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(change((NEWEST / path.name).read_bytes()))
    with pytest.raises(JaxtecError, match=message):
        jaxtec.load(path)


def test_saving_removes_old_checkpoints_but_not_a_users_copy(tmp_path):
    for name in ("1", "2", "3.orbax-checkpoint-tmp", "2.backup"):
        (tmp_path / "checkpoints" / name).mkdir(parents=True)
    checkpoints.save(tmp_path, checkpoints.restore(NEWEST), keep=2)
    assert {path.name for path in tmp_path.glob("checkpoints/*")} == {"2", "2.backup", str(STEPS)}


def store(folder):
    """Trains a PMGC that has every part, at the smallest size."""
    sizes = dict.fromkeys(("channels", "coder_layers", "temporal_rank", "bands", "prototypes"), 2)
    sizes |= dict.fromkeys(("channel_rank", "width", "hidden", "context_width"), 4)
    sizes |= {"blocks": 1, "axial_sizes": (3, 3), "kernel_sizes": (3,)}
    settings = {"model.prior": "dual-baseline", "data.driver_names": "dst", "train.steps": STEPS}
    settings |= {"train.learning_rate": 0.03} | {f"network.{k}": v for k, v in sizes.items()}
    maps, drivers = made_up()
    dataset = Dataset(chronological(MapSeries.of(maps), (60, 20, 20)), drivers, simulated=True)
    with tempfile.TemporaryDirectory() as workdir:
        model = train(load_config("pmgc", settings), workdir, dataset=dataset, report=False)
        assert model.provenance["best_step"] == STEPS, "the network would not count"
        newest = Path("checkpoints", str(STEPS))
        shutil.copytree(workdir / newest, folder / newest)
        shutil.copy(Path(workdir, model_file.FILE_NAME), folder)
    (folder / newest / "commit_success.txt").write_text("")  # it names the temporary folder
    (folder / "expected.json").write_text(json.dumps(sample_of(model)) + "\n")


if __name__ == "__main__":
    store(NEWEST)
