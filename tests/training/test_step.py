from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.special import huber

import jaxtec
from jaxtec import sharding
from jaxtec.config import load_config
from jaxtec.grid import Grid
from jaxtec.series import splits
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.simulation import simulate
from jaxtec.training.losses import masked_sum
from jaxtec.training.state import initial_state
from jaxtec.training.step import make_train_step
from jaxtec.workflows.datasets import Dataset
from jaxtec.workflows.train import train


@pytest.mark.parametrize(
    ("loss", "equation"),
    [
        ("charbonnier", lambda error: np.hypot(error, 1e-3)),
        ("l1", np.abs),
        ("l2", np.square),
        ("smooth-l1", lambda error: huber(1, error)),
    ],
)
def test_losses_follow_their_equations_on_observed_cells_only(loss, equation):
    error = np.array([np.nan, 0, 1e-3, -0.5, 3, np.nan], np.float32)
    observed = np.isfinite(error)
    total, gradient = jax.value_and_grad(lambda e: masked_sum(loss, e, observed))(error)
    assert total == pytest.approx(equation(error[observed]).sum(), rel=1e-6)
    assert (gradient[~observed] == 0).all()


def losses_on_one_batch(tiny, model, steps, **changes):
    config = load_config("pmgc", tiny | {f"train.{key}": value for key, value in changes.items()})
    series = MapSeries.of(jaxtec.open_maps(tiny["data.maps"]))
    batch = Examples.of(series, None, model.shape).batch(np.array([0, 100, 200, 300]))
    batch.targets[0, ::2] = np.nan  # so that micro-batches hold unequal numbers of cells
    mesh = sharding.batch_mesh(4)
    step = make_train_step(model.predictor, config, steps, mesh)
    state, losses = sharding.replicate(initial_state(model.variables, config.train), mesh), []
    for _ in range(steps):
        state, loss = step(state, jax.random.PRNGKey(0), batch)
        losses.append(float(loss))
    return losses, batch


def test_the_loss_is_the_mean_over_observed_cells_whatever_the_micro_batch(tiny, unbroken):
    model = jaxtec.load(unbroken)
    (singly, batch), (together, _) = (
        losses_on_one_batch(tiny, model, 5, micro_batch=size) for size in (1, 4)
    )
    np.testing.assert_allclose(singly, together, rtol=1e-4)
    tec = model.predict(batch.inputs, model.predictor.grid, 24).tec
    error = (tec - batch.targets) / batch.inputs.maps.mean((1, 2, 3), keepdims=True)
    assert singly[0] == pytest.approx(np.nanmean(np.hypot(error, 1e-3)), rel=1e-3)


@pytest.fixture(scope="module")
def storms(tmp_path_factory):
    """The default config, with all of its parts, trained on a coarse simulated ionosphere."""
    maps, drivers = simulate(150, Grid.regular(20, 30))
    dataset = Dataset(splits.chronological(MapSeries.of(maps), (70, 15, 15)), drivers, True)
    changes = {"network.blocks": 1, "train.steps": 500, "train.validate_every": 250}
    config = load_config("pmgc", changes | {"train.validation_windows": 64})
    model = train(config, tmp_path_factory.mktemp("storms"), dataset=dataset, report=False)
    return config, model, Examples.of(dataset.split["test"], drivers, model.shape)


def test_the_network_beats_its_prior_on_simulated_storms(storms):
    _, model, test = storms
    dst = test.drivers.dst.sel(time=test.origins).values
    inputs, targets = test.select(np.flatnonzero(dst < -50)).thinned(32).batch(np.arange(32))
    network, prior = (
        np.sqrt(np.mean((each.predict(inputs, test.series.grid, 24).tec - targets) ** 2))
        for each in (model, model.prior_only())
    )
    assert network < 0.9 * prior


def test_the_network_overfits_a_batch(storms):
    config, model, test = storms
    batch, mesh = test.batch(np.zeros(4, int)), sharding.batch_mesh(4)
    step = make_train_step(model.predictor, config, config.train.steps, mesh)
    state, losses = sharding.replicate(initial_state(model.variables, config.train), mesh), []
    key, batch = sharding.replicate(jax.random.PRNGKey(0), mesh), sharding.split_batch(batch, mesh)
    for _ in range(config.train.steps):
        state, loss = step(state, key, batch)
        losses.append(float(loss))
    assert losses[-1] < 0.5 * losses[0]


def test_nothing_unknown_at_the_origin_reaches_a_forecast(storms):
    _, model, test = storms
    random = np.random.default_rng(0)
    noisy = jax.tree.map(
        lambda leaf: leaf + random.normal(0, 0.1, leaf.shape).astype(leaf.dtype),
        model.variables["network"],
    )
    model = replace(model, variables=model.variables | {"network": noisy})
    maps, drivers, origin = test.series.source, test.drivers, np.datetime64("2001-07-20T22")
    hour = np.timedelta64(1, "h")
    gappy = maps.drop_sel(time=[origin - hour, origin + hour])

    def forecast(maps=gappy, **first_changed):
        changed = {
            name: drivers[name].where(drivers.time < origin - hours * hour, drivers[name] * 1.2 + 1)
            for name, hours in first_changed.items()
        }
        return model.forecast(maps, drivers.assign(changed), origin)

    plain = forecast()
    later = gappy.where(gappy.time <= origin, 1000)
    # The origin's own hourly row, the block that opened at 21:00, and the day's solar values.
    assert forecast(later, dst=0, ap=1, f107=22, ssn=22, xray=22, c_flares=22).equals(plain)
    for known in ({"dst": 1}, {"ap": 4}, {"f107": 46}):
        assert not forecast(**known).tec.equals(plain.tec)
    assert not forecast(gappy.where(gappy.time < origin, 1000)).tec.equals(plain.tec)
