"""The six comparison models through the interface that all networks share."""

import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxtec
from jaxtec import ops, sharding
from jaxtec.config import load_config
from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.models.counting import example_inputs
from jaxtec.models.network import Lesson
from jaxtec.models.predictor import Predictor
from jaxtec.models.registry import find_class
from jaxtec.series.samples import Inputs, WindowShape
from jaxtec.series.simulation import simulate
from jaxtec.training.loop import Trainer
from jaxtec.training.state import initial_state
from jaxtec.training.step import Batch, _micro_batch_size, make_train_step
from jaxtec.workflows.describe import describe
from jaxtec.workflows.train import train

GRID = Grid.regular(45, 60)
LEVEL = 2.0  # of the wave, as a forecast of TEC is never negative
_CODED = {"channels": 2, "coder_layers": 2, "width": 8, "blocks": 1, "mlp_ratio": 1}
TINY = {
    "simvp": _CODED,
    "tau": _CODED,
    "predrnn": {"layers": 1, "width": 8, "kernel_size": 3, "patch": 2},
    "wast": {
        "channels": 1,
        "inner_blocks": 1,
        "outer_kernel": 11,
        "inner_kernel": 3,
        "mlp_ratio": 1,
    },
    "stormer": {"patch": 2, "width": 16, "depth": 1, "heads": 2, "mlp_ratio": 1, "drawn_leads": 2},
    "met2net": _CODED | {"heads": 2},
}
SOWN = {"tau": "divergence", "predrnn": "decoupling", "wast": "frequency", "met2net": "latent"}


@pytest.mark.parametrize(
    ("spec", "changes", "millions", "gmacs", "within"),
    [
        ("simvp:paper", {}, 195.41, 91.71, 0.0001),
        ("tau:paper", {}, 185.89, 88.59, 0.0001),
        ("wast:paper", {}, 142, 175, 0.03),
        ("predrnn:paper", {}, 23.59, None, 0.001),
        ("simvp:paper", {"channels": 32, "coder_layers": 2, "blocks": 8}, 12.76, None, 0.001),
    ],
)
def test_published_sizes(spec, changes, millions, gmacs, within):
    weather = {
        "data.kind": "fields",
        "data.frame": (1, 32, 64),
        "data.history": 12,
        "data.horizon": 12,
    }
    changes = {f"network.{key}": value for key, value in changes.items()}
    size = describe(load_config(spec, changes | ({} if gmacs else weather)))
    assert size["parameters"] / 1e6 == pytest.approx(millions, rel=within)
    assert gmacs is None or size["gmacs"] == pytest.approx(gmacs, rel=within)


@pytest.mark.parametrize("name", TINY)
def test_any_field_in_bfloat16_without_a_convolution_primitive(name):
    """On a CPU the gradient of XLA's convolution is very slow within loops, and depthwise."""
    grid = Grid.of(np.arange(5), np.arange(7))
    network = find_class("network", name)(grid, 5, jnp.bfloat16, 2, **TINY[name])
    inputs = example_inputs(grid, 2, 5, 0, batch=3, channels=(2,))
    with ops.reference_forms():
        variables = jax.eval_shape(network.init, jax.random.key(0), inputs)
    assert {leaf.dtype for leaf in jax.tree.leaves(variables)} == {np.dtype("float32")}

    def taught(variables, inputs, key):
        lesson = Lesson(inputs.prior, inputs.prior > 0, jnp.zeros(()), jax.random.split(key, 3))
        return network.apply(variables, inputs._replace(lesson=lesson), True, mutable=True)

    traced = jax.jit(taught).trace(variables, inputs, jax.random.key(0))
    correction, state = traced.out_info
    assert (correction.shape, correction.dtype) == (inputs.prior.shape, jnp.float32)
    losses = {key: (loss.shape, loss.dtype) for key, (loss,) in state.get("losses", {}).items()}
    assert losses == ({SOWN[name]: ((), jnp.float32)} if name in SOWN else {})
    assert "stablehlo.convolution" not in traced.lower(lowering_platforms=("cpu",)).as_text()


@pytest.fixture
def quick_compiler(monkeypatch):
    """Few steps are taken, so compiling is all the cost. tests/ops covers the tuned forms."""
    monkeypatch.setitem(sharding._CPU_OPTIONS, "xla_backend_optimization_level", 0)
    with ops.reference_forms():
        yield


def tiny_config(name, **changes):
    settings = {f"network.{key}": value for key, value in TINY[name].items()}
    settings |= {"model.prior": "none", "model.scaling": "standard", "train.learning_rate": 0.02}
    return load_config(name, settings | changes)


def travelling_wave():
    """Four samples with unequal numbers of observed cells."""
    phases = np.arange(4)[:, None] * 1.6 + 0.5 * np.arange(8)
    wave = LEVEL + np.sin(phases[..., None, None] + np.radians(GRID.lon)) * np.ones(GRID.shape)
    maps, targets = np.split(wave.astype(np.float32), 2, 1)
    targets[:, 1] = targets[0, :, 0] = np.nan
    inputs = Inputs(maps, np.ones((4, 4), bool), np.zeros((4, 4, 0)), np.zeros(4), np.ones(4))
    return Batch(inputs, targets)


def untrained(config, inputs):
    predictor = Predictor.of(config.to_dict(), WindowShape(4, 4, 4, ()), GRID)
    scalers = {"tec_mean": LEVEL, "tec_deviation": 1, "driver_mean": 0, "driver_deviation": 1}
    variables = jax.tree.map(np.float32, {"prior": {"mean": LEVEL}, "scalers": scalers})
    key = jax.random.key(0, impl="rbg")
    variables["network"] = sharding.jit(predictor.init_network)(key, variables, inputs)
    return predictor, initial_state(variables, config.train)


def forecast_error(predictor, state, inputs, targets):
    tec = sharding.jit(predictor.forecast, static_argnums=2)(state.variables, inputs, 4)
    return np.nanmean((np.asarray(tec) - targets) ** 2)


@pytest.mark.parametrize("name", ["stormer", "predrnn"])
def test_draws_give_the_same_first_loss_for_any_micro_batch(name, quick_compiler):
    batch, mesh = travelling_wave(), sharding.batch_mesh(1)
    batch.targets[1, 2:] = np.nan
    predictor, state = untrained(tiny_config(name), batch.inputs)

    def loss(size):
        step = make_train_step(predictor, tiny_config(name, **{"train.micro_batch": size}), 9, mesh)
        without_gradients = sharding.jit(lambda *inputs: step.__wrapped__(*inputs)[1])
        return float(without_gradients(state, jax.random.key(0), batch))

    assert loss(1) == pytest.approx(loss(4), rel=2e-6)


@pytest.mark.parametrize("name", TINY)
def test_learns_a_travelling_wave(name, quick_compiler):
    config, (inputs, targets) = tiny_config(name), travelling_wave()
    predictor, state = untrained(config, inputs)
    key, mesh = jax.random.key(0, impl="rbg"), sharding.batch_mesh(1)
    step = make_train_step(predictor, config, 100, mesh)
    state, losses = sharding.replicate(state, mesh), []
    for _ in range(100):
        state, loss = step(state, key, Batch(inputs, targets))
        losses.append(float(loss))
    spread = np.nanmean((targets - LEVEL) ** 2)
    if name == "simvp":  # the one whose loss has no further term
        assert losses[0] == pytest.approx(spread, rel=1e-4)
    assert np.mean(losses[-5:]) < 0.3 * spread < losses[0]
    assert forecast_error(predictor, state, inputs, targets) < 0.3 * spread
    if predictor.network.least_micro_batch > 1:  # the forecast has used learned statistics
        learned = jax.tree.leaves(state.variables["network"]["batch_stats"])
        assert not any(np.isin(leaf, (0, 1)).all() for leaf in learned)


def test_met2net_learns_a_small_correction_of_a_prior_from_noisy_targets(quick_compiler):
    config = tiny_config("met2net", **{"model.prior": "last-frame"})
    inputs, targets = travelling_wave()
    wave = targets - LEVEL
    predictor, state = untrained(config, inputs)
    key, mesh = jax.random.key(0, impl="rbg"), sharding.batch_mesh(1)
    step, state = make_train_step(predictor, config, 100, mesh), sharding.replicate(state, mesh)
    truth = inputs.maps[:, -1:] + 0.1 * wave
    for noise in np.random.default_rng(0).standard_normal((100, *wave.shape), np.float32):
        state, _ = step(state, key, Batch(inputs, truth + 0.1 * noise))
    assert forecast_error(predictor, state, inputs, truth) < 0.3 * np.nanmean((0.1 * wave) ** 2)


def test_a_new_stormer_refuses_to_ignore_its_prior_and_a_stored_one_still_forecasts(quick_compiler):
    inputs, changes = travelling_wave().inputs, {"network.zero_head": False}
    _, state = untrained(tiny_config("stormer", **changes), inputs)
    config = tiny_config("stormer", **changes, **{"model.prior": "persistence"})
    with pytest.raises(JaxtecError, match="zero_head=true"):
        untrained(config, inputs)
    stored = Predictor.of(config.to_dict(), WindowShape(4, 4, 4, ()), GRID)
    inputs = inputs._replace(maps=np.tile(inputs.maps, (1, 6, 1, 1)))
    assert forecast_error(stored, state, inputs, inputs.maps[:, -1:]) < 1e-10


@pytest.mark.parametrize("name", ["stormer", "met2net"])  # draws; statistics and averaged weights
def test_resumes_bit_for_bit_and_forecasts(name, tmp_path, monkeypatch, quick_compiler):
    maps = simulate(24, Grid.regular(30, 60))[0][::2]
    maps.to_netcdf(tmp_path / "maps.nc")
    settings = {"data.maps": str(tmp_path / "maps.nc"), "data.history": 24, "data.horizon": 4}
    config = tiny_config(name, **settings, **{"train.steps": 60, "train.validate_every": 30})
    validate = Trainer._validate

    def copying(trainer):
        score = validate(trainer)
        if trainer.step == 30:
            trainer._save()
            shutil.copytree(trainer.workdir, tmp_path / "cut")
        return score

    monkeypatch.setattr(Trainer, "_validate", copying)
    unbroken = train(config, tmp_path / "unbroken", report=False)
    errors = jaxtec.load(tmp_path / "unbroken").forecast(maps[:-2], hours=4).tec - maps
    assert (errors**2).mean() < 0.5 * maps.var()

    resumed = train(config, tmp_path / "cut", report=False)
    assert resumed.provenance["best_step"] == 60
    jax.tree.map(np.testing.assert_array_equal, resumed.variables, unbroken.variables)


@pytest.mark.parametrize(
    ("samples", "chosen", "size"), [(16, 0, 4), (6, 0, 6), (2, 0, 2), (8, 2, 2)]
)
def test_batch_norm_gets_several_samples_unless_the_user_chooses(
    samples, chosen, size, monkeypatch
):
    monkeypatch.setattr(sharding, "default_micro_batch", lambda: 1)
    least = find_class("network", "simvp").least_micro_batch
    assert _micro_batch_size(samples, chosen, least) == size


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("simvp", "coder_layers", 3),
        ("tau", "channels", 5),
        ("predrnn", "kernel_size", 4),
        ("wast", "outer_kernel", 50),
        ("stormer", "heads", 7),
        ("met2net", "heads", 7),
        ("met2net", "momentum", 1.0),
        ("tau", "temperature", 0.0),
    ],
)
def test_impossible_settings_are_named(name, setting, value):
    with pytest.raises(JaxtecError, match=f"network.{setting}"):
        describe(load_config(name, {f"network.{setting}": value}))
