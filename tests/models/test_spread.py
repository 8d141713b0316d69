from math import erf

import jax
import numpy as np
import pytest

import jaxtec
from jaxtec.grid import Grid
from jaxtec.models.spread import fit_spread, spread
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.series.simulation import simulate

GRID = Grid.regular(20, 30)
compiled = jax.jit(spread)


def examples_of(seed, **shape):
    return Examples.of(MapSeries.of(simulate(40, GRID, seed)[0]), None, WindowShape(**shape))


def persistence(inputs):
    return inputs.maps[:, -24:]


@pytest.fixture(scope="module")
def fitted():
    return fit_spread(persistence, examples_of(0))


@pytest.fixture(scope="module")
def batch():
    return examples_of(1).thinned(96).batch(np.arange(96))


def test_a_fitted_spread_matches_the_errors_of_other_days(fitted, batch):
    inputs, targets = batch
    error = persistence(inputs) - targets
    rms = np.asarray(compiled(fitted, inputs, persistence(inputs)))
    by_lead = np.sqrt((rms**2).mean((0, 2, 3)) / (error**2).mean((0, 2, 3)))
    assert by_lead.min() > 0.8
    assert by_lead.max() < 1.25
    assert np.mean(np.abs(error) < 2 * rms) == pytest.approx(erf(2**0.5), abs=0.04)


def test_a_worse_model_gets_a_wider_spread(fitted, batch):
    def noisy(inputs):
        return persistence(inputs) + np.random.default_rng(0).normal(0, 8, (24, *GRID.shape))

    inputs, targets = batch
    rms = compiled(fit_spread(noisy, examples_of(0)), inputs, noisy(inputs))
    assert np.mean(rms**2) / np.mean((noisy(inputs) - targets) ** 2) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("noisy_hours", [1, 48])
@pytest.mark.parametrize("is_fitted", [True, False])
def test_noise_and_a_higher_level_widen_every_lead(fitted, batch, noisy_hours, is_fitted):
    def by_lead(maps):
        inputs = batch.inputs._replace(maps=maps)
        return compiled(fitted if is_fitted else {}, inputs, persistence(inputs)).mean((0, 2, 3))

    clean, noisy = batch.inputs.maps, batch.inputs.maps.copy()
    noisy[:, -noisy_hours:] += np.random.default_rng(0).normal(0, 4, noisy[:, -noisy_hours:].shape)
    assert (by_lead(noisy) > by_lead(clean)).all()
    assert by_lead(noisy).mean() > 1.1 * by_lead(clean).mean()
    assert (by_lead(2 * clean) > 1.9 * by_lead(clean)).all()


def test_absent_days_do_not_pass_for_days_without_error(fitted):
    short, week = (examples_of(1, context=hours).inputs(np.array([0])) for hours in (48, 168))
    assert week.present.sum() == 48
    tec = persistence(short)
    np.testing.assert_allclose(compiled(fitted, week, tec), compiled(fitted, short, tec), rtol=1e-5)


def test_a_history_of_hours_or_of_zeros_still_gives_a_positive_spread():
    inputs = examples_of(1, history=6, context=6).inputs(np.array([0]))
    rms = compiled({}, inputs._replace(maps=0 * inputs.maps), np.zeros((1, 30, *GRID.shape), "f4"))
    np.testing.assert_allclose(rms, 0.1, atol=0.01)


@pytest.mark.parametrize("name", ["persistence", "recent-mean", "dual-baseline"])
def test_built_in_models_are_calibrated_on_rapid_maps_that_nothing_was_fitted_on(data, name):
    maps = jaxtec.open_maps(data / "maps/code-rapid-2024-08")
    forecast = jaxtec.load(name).forecast(maps, origin="2024-08-02T23:00")
    ratio = np.sqrt((forecast.rms**2).mean() / ((forecast.tec - maps) ** 2).mean())
    assert 0.7 < ratio < 1.6  # a single day
