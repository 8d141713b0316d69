from functools import cache

import jax
import numpy as np
import pytest
import xarray as xr
from statsmodels.tsa.holtwinters import ExponentialSmoothing
from statsmodels.tsa.statespace.sarimax import SARIMAX

import jaxtec
from jaxtec.models.statistical.holt_winters import HoltWinters
from jaxtec.models.statistical.sarima import Sarima

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore:Passing several")
HOURS = np.arange(168)
DAY = 20 + 10 * np.sin(2 * np.pi * HOURS / 24)


def wandering(seed, memory=0.85, noise=0.0):
    """Three cells with a slowly changing daily curve under a persistent anomaly."""
    random = np.random.default_rng(seed)
    anomaly = np.zeros((168, 3))
    for hour in HOURS[1:]:
        anomaly[hour] = memory * anomaly[hour - 1] + random.normal(size=3)
    drift = random.normal(0, 0.5, (7, 24, 3)).cumsum(0).reshape(168, 3)
    return np.float32(DAY[:, None] + anomaly + drift + random.normal(0, noise, (168, 3)))


@cache
def compiled(model):
    def solve(series, present):
        parameters = model.estimate(series, present)
        return parameters, model.extend(series, present, parameters, 60)

    return jax.jit(solve)


def solve(model, series, length=168):
    """Parameters and forecast, with nonsense in the hours that the model is told to ignore."""
    present = np.arange(168)[:, None] >= 168 - length
    padded = np.where(present, series, 999).reshape(7, 24, -1)
    return map(np.asarray, compiled(model)(padded, present.reshape(7, 24, 1)))


def fitted_sarimax(series):
    return SARIMAX(series, order=(1, 0, 0), seasonal_order=(0, 1, 1, 24)).fit(disp=False)


def fitted_smoothing(series):
    return ExponentialSmoothing(series, seasonal="add", seasonal_periods=24).fit()


@pytest.mark.parametrize("length", [168, 107, 48])
def test_sarima_forecasts_as_a_kalman_filter_does(length):
    series = wandering(length)
    parameters, forecast = solve(Sarima(), series, length)
    for cell in range(3):
        model = SARIMAX(np.float64(series[-length:, cell]), None, (1, 0, 0), (0, 1, 1, 24))
        expected = model.filter([*parameters[:, cell], 1]).forecast(60)
        np.testing.assert_allclose(forecast[:, cell], expected, atol=5e-3)


@pytest.mark.parametrize("length", [168, 107])
def test_sarima_finds_the_maximum_likelihood(length):
    series = wandering(1)
    parameters, _ = solve(Sarima(), series, length)
    expected = fitted_sarimax(np.float64(series[-length:, 0])).params[:2]
    np.testing.assert_allclose(parameters[:, 0], expected, atol=0.01)


@pytest.mark.parametrize("length", [168, 107])
def test_holt_winters_follows_statsmodels_from_the_same_start(length):
    series = wandering(2, memory=0.9, noise=1.0)
    parameters, forecast = solve(HoltWinters(), series, length)
    assert (parameters[0] < 0.9).all()
    for cell, values in enumerate(np.float64(series[-length:]).T):
        # The start: the daily curve whose hourly changes are nearest to the observed ones.
        design = np.diff(np.eye(24)[np.arange(length) % 24], axis=0)
        day = np.linalg.lstsq(design, np.diff(values))[0]
        start = {"initial_level": values[0], "initial_seasonal": day - day[0]}
        model = ExponentialSmoothing(
            values, seasonal="add", seasonal_periods=24, initialization_method="known", **start
        )
        expected = model.fit()
        found = [expected.params[f"smoothing_{name}"] for name in ("level", "seasonal")]
        np.testing.assert_allclose(parameters[:, cell], found, atol=0.01)
        np.testing.assert_allclose(forecast[:23, cell], expected.forecast(23), atol=0.03)


@pytest.mark.parametrize("model", [Sarima(), HoltWinters()])
def test_a_cell_that_repeats_itself_is_repeated(model):
    series = np.float32([DAY, 0 * DAY, 0 * DAY + 7]).T
    _, forecast = solve(model, series, 72)
    np.testing.assert_allclose(forecast, series[:60], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "oracle"), [("sarima", fitted_sarimax), ("holt-winters", fitted_smoothing)]
)
def test_built_in_models_match_statsmodels_on_a_real_week(data, name, oracle):
    maps = jaxtec.open_maps(sorted((data / "maps/code-2023-01").iterdir())[:8])
    origin = np.datetime64("2023-01-27T07:00")
    forecast = jaxtec.load(name).forecast(maps, origin=origin)
    assert isinstance(forecast, xr.Dataset) and np.isfinite(forecast.rms).all()
    for lat, lon in (15, -60), (-45, 120):
        week = maps.sel(lat=lat, lon=lon, time=slice(origin)).values[-168:]
        expected = np.maximum(oracle(np.float64(week)).forecast(24), 0)
        np.testing.assert_allclose(forecast.tec.sel(lat=lat, lon=lon), expected, atol=0.1)
