import numpy as np
import pytest

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io.maps import open_maps
from jaxtec.models.priors import waves
from jaxtec.models.priors.spectral import SpectralPrior
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.series.simulation import simulate

GRID = Grid.regular(20, 30)


def examples_of(maps, **shape):
    return Examples.of(MapSeries.of(maps), None, WindowShape(**shape))


@pytest.fixture(scope="module")
def maps():
    return simulate(9, GRID)[0]


@pytest.mark.parametrize("columns", [9, 12])
def test_the_fourier_matrices_are_the_real_fft_and_its_inverse(columns):
    rows = np.random.default_rng(0).normal(size=(3, columns))
    forward, inverse = waves.fourier_basis(columns, columns // 2 + 1)
    real, imaginary = rows @ forward
    np.testing.assert_allclose(real + 1j * imaginary, np.fft.rfft(rows), atol=1e-5)
    np.testing.assert_allclose(real @ inverse[0].T + imaginary @ inverse[1].T, rows, atol=1e-5)


def test_the_spectral_prior_is_a_ridge_regression_for_each_wave_and_band(maps):
    examples, prior = examples_of(maps), SpectralPrior(bands=2, ridge=1e-2)
    inputs, targets = examples.batch(np.arange(len(examples)))
    level = inputs.maps.mean((1, 2, 3), keepdims=True, dtype=float)
    past, future = np.fft.rfft(inputs.maps / level), np.fft.rfft(targets / level)
    expected = np.zeros_like(future)
    for rows in (slice(0, 4), slice(4, 8)):
        for wave in range(past.shape[-1]):
            x, y = (part[:, :, rows, wave].swapaxes(1, 2) for part in (past, future))
            gram = np.einsum("nrs,nrt->st", x.conj(), x)
            ridge = 1e-2 * np.diag(gram).real.mean() * np.eye(48)
            weights = np.linalg.solve(gram + ridge, np.einsum("nrs,nrt->st", x.conj(), y))
            expected[:, :, rows, wave] = (x @ weights).swapaxes(1, 2)

    forecast = prior(prior.fit(examples), inputs, 24)
    np.testing.assert_allclose(forecast, level * np.fft.irfft(expected), atol=5e-3)


def test_odd_leads_of_two_hourly_maps_are_filled_as_a_later_history_fills_them(maps):
    examples = examples_of(maps[::2])
    filled = waves.hourly_targets(examples.batch(np.array([0])), GRID)
    np.testing.assert_allclose(filled, examples.inputs(np.array([12])).maps[:, -24:], rtol=1e-6)


def test_missing_cells_and_leads_past_the_end_do_not_reach_the_weights(maps):
    holed = maps.copy()
    holed[100, 2, 3] = np.nan
    prior = SpectralPrior(bands=3)
    whole, fitted = (prior.fit(examples_of(x, horizon=30))["weights"] for x in (maps, holed))
    inputs = examples_of(maps).inputs(np.array([0]))
    forecasts = [prior({"weights": weights}, inputs, 30) for weights in (whole, fitted)]
    assert forecasts[0].shape == (1, 30, *GRID.shape)
    assert np.mean((forecasts[0] - forecasts[1]) ** 2) ** 0.5 < 0.01 * forecasts[0].mean()


def test_a_horizon_that_no_window_reaches_is_refused(maps):
    with pytest.raises(JaxtecError, match="day 2 after"):
        SpectralPrior().fit(examples_of(maps[:80], horizon=48))


def test_the_spectral_prior_carries_over_to_another_solar_cycle(data):
    prior = SpectralPrior()
    fitted = prior.fit(examples_of(open_maps(data / "maps/jpl-2000-12")).thinned(256))
    scored = examples_of(open_maps(data / "maps/jpl-2012-09"))
    inputs, targets = scored.batch(np.arange(0, len(scored), 4))
    ours, persistence = (
        np.nanmean((tec - targets) ** 2) ** 0.5
        for tec in (prior(fitted, inputs, 24), inputs.maps[:, -24:])
    )
    assert ours < 0.97 * persistence
