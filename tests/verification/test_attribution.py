from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.models.network import Network
from jaxtec.models.predictor import Predictor
from jaxtec.models.priors.simple import RecentMean
from jaxtec.models.scaling import fit_scalers
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.series.simulation import simulate
from jaxtec.verification.attribution import attribute, with_shuffled_drivers, with_zeroed_drivers
from jaxtec.verification.contenders import common_samples, lineup
from jaxtec.verification.scoring import score

GRID = Grid.regular(30, 60)
SHAPE = WindowShape(drivers=("noise", "dst", "m_flares", "xray"))


class Linear(Network):
    """A map for each lead and driver, times that driver's newest value."""

    @nn.compact
    def __call__(self, inputs, train=False):
        shape = (inputs.drivers.shape[-1], self.horizon, *self.grid.shape)
        weights = self.param("weights", nn.initializers.zeros, shape)
        return jnp.einsum("bd,dlyx->blyx", inputs.drivers[:, -1], weights)


@pytest.fixture(scope="module")
def fitted():
    """A least-squares fit to simulated maps, whose storms follow Dst alone, and test samples."""
    maps, drivers = simulate(50, GRID)
    drivers["noise"] = "time", np.random.default_rng(0).standard_normal(drivers.sizes["time"])
    drivers.xray[800:] = np.nan
    training = Examples.of(MapSeries.of(maps[:900]), drivers, SHAPE)
    predictor = Predictor(SHAPE, RecentMean(), Linear(GRID, 24), GRID, "standard")
    variables = {"scalers": fit_scalers(training)}
    inputs, targets = training.batch(np.arange(len(training)))
    scaled, base, scale = predictor.network_inputs(variables, inputs)
    wanted = np.asarray(scale.difference(targets, base)).reshape(len(training), -1)
    weights = np.linalg.lstsq(scaled.drivers[:, -1], wanted)[0].reshape(-1, 24, *GRID.shape)
    model = Forecaster(
        "linear", predictor, variables | {"network": {"params": {"weights": weights}}}
    )
    return model, common_samples(lineup([model]), MapSeries.of(maps[900:]), drivers)


def test_attribution_finds_the_planted_driver_and_has_no_data_for_an_absent_one(fitted):
    found = attribute(*fitted).sel(level=["calm", "stormy", "intense"])
    assert (found.origins > 0).all()
    assert (found.sensitivity.idxmax("driver") == "dst").all()
    assert (
        found.sensitivity.sel(driver="dst").min() > 5 * found.sensitivity.sel(driver="noise").max()
    )
    assert found.attribution.sel(level="intense").idxmax() == "dst"
    assert found.attribution.sel(driver="xray").isnull().all()
    assert found.storms.sel(level="calm") == 0 < found.storms.sel(level="intense")


def test_attribution_is_the_exact_change_of_a_linear_network(fitted):
    model, samples = fitted
    weights = model.variables["network"]["params"]["weights"]
    per_unit = model.variables["scalers"]["tec_deviation"] * np.mean(weights**2, (1, 2, 3)) ** 0.5
    scaled = model.predictor.network_inputs(model.variables, samples.inputs(SHAPE))[0].drivers
    found = attribute(model, samples).sel(level="all").dropna("driver")
    np.testing.assert_allclose(found.sensitivity, per_unit[:3], rtol=0.12)
    size = np.mean(np.square(scaled[:, -1]), 0) ** 0.5
    np.testing.assert_allclose(found.attribution, (per_unit * size)[:3], rtol=0.25)


def test_zeroed_drivers_leave_the_prior_and_shuffled_ones_do_harm(fitted):
    model, samples = fitted
    changed = [with_zeroed_drivers(model), with_shuffled_drivers(model, samples, 0)]
    contenders = lineup([model, *changed, load("recent-mean")])
    whole, zeroed, shuffled, prior, _ = score(contenders, samples).at()["rmse"]
    assert zeroed == pytest.approx(prior, rel=1e-6)
    assert whole < zeroed < shuffled


def test_shuffling_reaches_across_the_test_set_whatever_the_batch(fitted):
    model, samples = fitted
    given = []

    class Listening(Forecaster):
        def predict(self, inputs, grid, hours):
            given.append(inputs.drivers[:, -1, 0])

    shuffled = with_shuffled_drivers(Listening("", model.predictor), samples, 0)
    for origins in np.array_split(samples.origins, 30):
        shuffled.predict(replace(samples, origins=origins))
    own = samples.inputs(SHAPE).drivers[:, -1, 0].tolist()
    donors = np.array([own.index(value) for value in np.concatenate(given)])
    assert sorted(donors) == list(range(len(own)))
    assert np.abs(donors - np.arange(len(own))).mean() > len(own) / 4


def test_a_model_without_drivers_has_no_attribution(fitted):
    with pytest.raises(JaxtecError, match="no network that reads drivers"):
        attribute(load("persistence"), fitted[1])
