from dataclasses import replace

import jax
import numpy as np
import pytest

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.models.priors.blend import BlendPrior, linear
from jaxtec.models.priors.blend.geometry import Geometry
from jaxtec.models.priors.blend.noise import as_if_rapid
from jaxtec.models.priors.blend.week import Week
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import Inputs, WindowShape
from jaxtec.series.simulation import simulate

GRID = Grid.regular(20, 30)
PRIOR = BlendPrior(waves=4, hidden=8, steps=120)
SHAPE = WindowShape(context=168, horizon=30)
forecast = jax.jit(PRIOR.__call__, static_argnums=2)
week_of = jax.jit(lambda window: Week.of(Geometry.arrays(GRID), window))


def examples_of(days, seed, shape=SHAPE):
    return Examples.of(MapSeries.of(simulate(days, GRID, seed)[0]), None, shape)


@pytest.fixture(scope="module")
def fitted():
    return PRIOR.fit(examples_of(30, 0))


@pytest.fixture(scope="module")
def batch():
    return examples_of(30, 1).thinned(64).batch(np.arange(64))


@pytest.fixture
def window(batch):
    return Inputs(*(part[-1].copy() for part in batch.inputs))


def rmse(tec, batch):
    return np.nanmean((tec[:, :24] - batch.targets[:, :24]) ** 2) ** 0.5


def test_a_fit_beats_persistence_and_its_own_linear_part_on_other_days(fitted, batch):
    ungated = fitted | {"gates": jax.tree.map(np.zeros_like, fitted["gates"])}
    ours, linear_only = (rmse(forecast(w, batch.inputs, 30), batch) for w in (fitted, ungated))
    assert ours < linear_only < 0.85 * rmse(batch.inputs.maps[:, -24:], batch)


def test_fine_tuning_on_a_few_days_keeps_what_fitting_on_them_alone_cannot_learn(fitted, batch):
    few = examples_of(5, 2)
    tuned, scratch = PRIOR.refit(fitted, few), PRIOR.fit(few)
    before, after, alone = (
        rmse(forecast(weights, batch.inputs, 30), batch) for weights in (fitted, tuned, scratch)
    )
    assert not np.array_equal(tuned["linear"], fitted["linear"])
    assert abs(after - before) < 0.5 * (alone - before)


def test_the_usual_day_discounts_a_storm_and_takes_the_recent_level(window):
    day = window.maps[-24:]
    maps = np.concatenate([0.5 * day] * 5 + [day] * 2)
    np.testing.assert_allclose(week_of(window._replace(maps=maps)).usual, day, rtol=1e-4)

    maps = np.tile(day, (7, 1, 1))
    maps[48:72] = np.roll(day, 3, -1)
    departure = np.abs(week_of(window._replace(maps=maps)).usual - day).mean()
    assert departure < 0.25 * np.abs(maps.reshape(7, *day.shape).mean(0) - day).mean()


def test_the_linear_weights_solve_a_ridge_regression_around_their_start():
    random, size = np.random.default_rng(0), linear.REGRESSORS
    rows, start = (
        random.normal(size=shape) + 1j * random.normal(size=shape)
        for shape in ((200, size + 24), (size, 24))
    )
    past, future, products = rows[:, :size], rows[:, size:], rows.conj().T @ rows
    root = np.diag(np.sqrt(3 * linear._RIDGES * np.mean(np.sum(np.abs(future) ** 2, 0))))
    expected = np.linalg.lstsq(np.vstack([past, root]), np.vstack([future, root @ start]))[0]

    np.testing.assert_allclose(linear.solve(products, 3.0, start, wary=False), expected, atol=1e-8)
    assert linear.squared_error(products, expected) == pytest.approx(
        np.sum(np.abs(past @ expected - future) ** 2 - np.abs(future) ** 2)
    )
    wary = linear.solve(products, 3.0, start, wary=True)
    assert np.linalg.norm(wary[47]) < 0.7 * np.linalg.norm(expected[47])  # the newest map


def test_rapid_errors_grow_towards_each_day_end_and_spare_the_replaced_maps(window):
    clean = window.maps.copy()
    error = np.abs(as_if_rapid(window, np.random.default_rng(0)).maps - clean).mean((1, 2))
    np.testing.assert_array_equal(window.maps, clean)
    assert (np.diff(error[-9:]) > 0).all()
    assert error[-25] == 0 < error[-26]


@pytest.mark.parametrize(
    ("days", "shape", "message"),
    [(9, replace(SHAPE, context=48), "data.context"), (3, SHAPE, "Add maps")],
)
def test_too_short_a_context_or_too_few_windows_are_refused(days, shape, message):
    with pytest.raises(JaxtecError, match=message):
        PRIOR.fit(examples_of(days, 0, shape))
