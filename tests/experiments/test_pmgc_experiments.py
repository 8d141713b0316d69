"""The runner and the PMGC experiments from end to end, with a network that compiles at once."""

import re
from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from experiments import pmgc_ablations, pmgc_attribution, pmgc_storms
from experiments.pmgc_setting import SIZES, VARIANTS
from experiments.runner import Experiment, Size, main
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.models import registry
from jaxtec.models.network import Network
from jaxtec.series.simulation import simulate
from jaxtec.times import HOUR
from jaxtec.training.loop import Trainer
from jaxtec.verification.contenders import Contender


class Toy(Network):
    """Shifts each lead by a sum of the newest drivers."""

    conditioning: bool = True

    @nn.compact
    def __call__(self, inputs, train=False):
        shift = nn.Dense(self.horizon, kernel_init=nn.initializers.zeros)
        return shift(inputs.drivers[:, -1] * self.conditioning)[..., None, None] + jnp.zeros_like(
            inputs.prior
        )


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    """Simulated files that are dated so as to hold the April 2023 storm in the training share."""
    folder = tmp_path_factory.mktemp("data")
    maps, drivers = simulate(44, Grid.regular(15, 30))
    time = np.datetime64("2023-04-05", "ns") + np.arange(len(maps)) * HOUR
    maps.assign_coords(time=time).to_netcdf(folder / "maps.nc")
    drivers[["dst", "m_flares"]].assign_coords(time=time).to_dataframe().to_csv(folder / "own.csv")
    settings = {"model.network": "toy", "model.prior": "recent-mean", "data.shares": (70, 10, 20)}
    settings |= {"train.steps": 40, "train.learning_rate": 0.02, "train.micro_batch": 16}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(registry.CLASSES["network"], "toy", f"{__name__}:Toy")
        words = [f"--maps={folder / 'maps.nc'}", f"--drivers={folder / 'own.csv'}", "--seeds=3,4"]
        yield {"toy": replace(SIZES["small"], settings=settings, stride=2)}, folder, words


def cells(text, first):
    """The cells of each table row that starts with `first`."""
    rows = re.findall(rf"^\| {re.escape(first)} +\|(.*)\|$", text, re.M)
    return [[cell.strip() for cell in row.split("|")] for row in rows]


def test_the_three_experiments_share_and_resume_their_runs(sizes, monkeypatch, capsys):
    size, folder, words = sizes
    out = folder / "out-toy"

    def printed(experiment, name):
        assert main(experiment.run, size, str(folder / "out"), words) == 0
        text = (out / f"{name}.md").read_text()
        assert text in capsys.readouterr().out
        assert text.startswith("SIMULATED maps of 6 x 6 cells")
        return text

    two = {name: VARIANTS[name] for name in ("full", "no-conditioning")}
    monkeypatch.setattr(pmgc_ablations, "VARIANTS", two)
    text = printed(pmgc_ablations, "ablations")
    assert re.fullmatch(r"\d\.\d{3} \[3\.051\]", cells(text, "full")[0][4])
    for name in ("no-conditioning", "drivers-zeroed", "drivers-shuffled"):
        assert cells(text, name)[1][2].startswith("+")

    monkeypatch.delattr(Trainer, "run")
    text = printed(pmgc_attribution, "attribution")
    assert cells(text, "Largest")[1] == ["dst, in 2 of 2 seeds"] * 3
    assert cells(text, "xray") == [["no data"] * 3] * 2

    text = printed(pmgc_storms, "storms")
    assert "Storm of 2024-05-10: no data." in text
    assert all(cell.endswith("(+0 %)") for cell in cells(text, "persistence")[0])
    assert (out / "storm-2023-04-23.png").exists()
    storm = np.arange(np.datetime64("2023-04-20T00"), np.datetime64("2023-04-27T00"))
    assert not any(seen.holds(storm).any() for seen in load(out / "runs/full/seed-3").seen)


def test_a_gain_within_the_scatter_of_seeds_is_noise(sizes, tmp_path):
    settings = {"data.maps": str(sizes[1] / "maps.nc"), "data.shares": (1, 1, 4)}
    experiment = Experiment(Size("pmgc", stride=2), [0, 1, 2], tmp_path, settings)
    base = Contender.of(load("recent-mean"))

    def shifted(*offsets):
        def predict(offset):
            return lambda batch: (found := base.predict(batch))._replace(tec=found.tec + offset)

        return [replace(base, predict=predict(offset)) for offset in offsets]

    variants = {"base": shifted(0, 0, 0), "all": shifted(4, 4.1, 4), "one": shifted(0, 0, 9)}
    results = experiment.score(variants | {"single": shifted(4)})
    assert results.change("all", "base").endswith("worse")
    assert results.change("base", "all").endswith("better")
    assert results.change("one", "base").endswith("noise")
    assert results.change("single", "persistence").endswith("worse (seeds not varied)")
    means = results.averaged(results.scores.table)
    assert means.rmse.sel(model="one")[0, 0, 0, 0] == pytest.approx(results.mean("one", "rmse"))
    assert "model" not in means.samples.dims


@pytest.mark.parametrize("size", SIZES)
def test_each_ablation_changes_one_setting_of_the_papers(size, tmp_path):
    experiment = Experiment(SIZES[size], [0], tmp_path)
    full = experiment.config()
    assert (full.model.prior, full.train.loss) == ("dual-baseline", "charbonnier")
    for changes in list(VARIANTS.values())[1:]:
        ((key, value),) = changes.items()
        assert experiment.config(changes)[key] == value != full[key]


def test_a_mistake_is_one_message(tmp_path, capsys):
    assert main(pmgc_storms.run, SIZES, str(tmp_path), ["--config.data.simulated_days=5"]) == 1
    assert "neither storm" in capsys.readouterr().err
    assert main(pmgc_storms.run, SIZES, str(tmp_path), ["--config.train.step=5"]) == 1
    assert "Did you mean 'train.steps'" in capsys.readouterr().err
