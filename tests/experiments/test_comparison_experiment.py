"""The comparison's plan for the real models, and the whole command with stand-ins for them."""

import re
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import pytest

from experiments import comparison
from experiments.runner import Experiment, main
from jaxtec.grid import Grid
from jaxtec.models import registry
from jaxtec.models.network import Network
from jaxtec.series.simulation import simulate
from jaxtec.training.loop import Trainer


@pytest.mark.parametrize("size", comparison.SIZES)
def test_all_models_share_one_budget_and_differ_only_in_their_priors(size):
    experiment = Experiment(comparison.SIZES[size], [0], Path(), {"train.batch_size": "8"})
    configs = {
        (arm, name): experiment.config(*comparison.plan(experiment, arm, name))
        for arm in ("published", "spectral")
        for name in comparison.MODELS
    }
    for (arm, name), config in configs.items():
        ours, first = config.to_dict(), configs["published", "pmgc"].to_dict()
        assert (config.model.network, config.train.batch_size) == (name, 8)
        assert ours["data"] | {"driver_names": ""} == first["data"] | {"driver_names": ""}
        own = {"loss": "", "driver_dropout": 0}
        assert ours["train"] | own == first["train"] | own
        as_published = "dual-baseline" if name == "pmgc" else "none"
        assert config.model.prior == ("spectral" if arm == "spectral" else as_published)
        assert config.network.zero_head == (arm == "spectral")
        assert arm == "spectral" or config.train.driver_dropout == 0


def test_a_setting_that_the_rows_would_ignore_is_refused(tmp_path, capsys):
    assert main(comparison.run, comparison.SIZES, str(tmp_path), ["--config.network.width=8"]) == 1
    assert "network.width" in capsys.readouterr().err


class Shift(Network):
    """Has the settings that configs/simvp.py sets, and compiles at once."""

    channels: int = 1
    width: int = 1
    blocks: int = 1
    mlp_ratio: int = 1
    zero_head: bool = False

    @nn.compact
    def __call__(self, inputs, train=False):
        return jnp.zeros_like(inputs.prior) + self.param("shift", nn.initializers.zeros, (1000,))[0]


def test_the_command_prints_both_comparisons_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.CLASSES["network"], "simvp", f"{__name__}:Shift")
    monkeypatch.setattr(comparison, "MODELS", {"simvp": "SimVP"})
    monkeypatch.setattr(comparison, "_PUBLISHED_BEST", "simvp")
    monkeypatch.setitem(
        registry.CLASSES["prior"], "blend", registry.CLASSES["prior"]["recent-mean"]
    )
    maps, drivers = simulate(24, Grid.regular(7.5, 30))
    maps.to_netcdf(tmp_path / "maps.nc")
    drivers[["dst"]].to_dataframe().to_csv(tmp_path / "dst.csv")
    sizes = {"toy": comparison.Entrants("pmgc", {"train.steps": 0}, stride=2)}
    words = [f"--maps={tmp_path / 'maps.nc'}", f"--drivers={tmp_path / 'dst.csv'}", "--seeds=0"]

    def rows(name):
        text = (tmp_path / "out-toy" / "comparison.md").read_text()
        found = re.findall(rf"^\| {name} +\|(.*)\|$", text, re.M)
        return [[cell.strip() for cell in row.split("|")] for row in found]

    assert main(comparison.run, sizes, str(tmp_path / "out"), words) == 0
    alone, regional, cost, on_prior, _, cost_on_prior = rows("SimVP")
    assert [cell.split()[-1] for cell in alone[3:6]] == ["[2.043]", "[3.515]", "[0.959]"]
    assert regional[0].endswith("[0.971]")
    assert cost[0] == "0.001 [195.410]"
    # An untrained network is its prior: one number in the first comparison.
    assert float(alone[-1]) < 0 < float(on_prior[-1])
    assert on_prior[4].split()[0] == rows("Spectral prior")[0][4]
    assert cost_on_prior[-1].startswith("+0.000")
    assert [row[-1] for row in rows("Persistence")[::2]] == ["0.0", "0.0"]
    assert len(rows("Shipped recipe")) == 6

    monkeypatch.delattr(Trainer, "run")
    assert main(comparison.run, sizes, str(tmp_path / "out"), words) == 0
    assert rows("SimVP")[3] == on_prior
