"""How much a network's forecast depends on each driver, by gradients and by intervention."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.models.predictor import Predictor, Variables
from jaxtec.series.samples import Array, Inputs, Prediction
from jaxtec.times import HOUR
from jaxtec.verification.contenders import Contender, Samples
from jaxtec.verification.groups import LEVELS, Disturbance, level_classes

# Rare levels get several probes an origin, for a sampling error of about 5 % in each.
_PROBES_A_LEVEL, _MOST_PROBES = 256, 16


def attribute(model: Forecaster, samples: Samples) -> xr.Dataset:
    """Two root-mean-square changes of the forecast, in TECU and to first order, on (level, driver).

    `attribution` is gradient times input: the change if the scaled driver were zero.
    `sensitivity` is the gradient alone: the change if its whole history rose by one scaled unit.
    The level is that of Dst at the origin. A driver that is never known in a level is NaN there.
    """
    if model.predictor.network is None or not model.shape.drivers:
        raise JaxtecError(
            f"{model.name} has no network that reads drivers. Train one with driver files."
        )
    origins, examples = samples.origins, samples.examples(model.shape)
    disturbance = Disturbance(samples.drivers, origins[0], origins[-1])
    at = disturbance.index(origins)
    classes = level_classes(disturbance.dst[at])
    probes = np.minimum(-(-_PROBES_A_LEVEL // np.bincount(classes)[classes]), _MOST_PROBES)
    squares, known = np.zeros((2, len(origins), len(model.shape.drivers))), []
    variables, probe = jax.device_put(model.variables), _probe(model.predictor)
    for index, count in enumerate(probes):
        inputs = examples.inputs(np.array([index]))
        found = [probe(variables, inputs, _MOST_PROBES * index + draw) for draw in range(count)]
        squares[:, index] = np.square(found).mean(0)
        known.append(np.isfinite(inputs.drivers[0]).any(0))

    inside = np.array([np.isin(classes, members) for members in LEVELS.values()])
    counts = inside @ np.array(known, int)
    sizes = np.sqrt(inside @ squares / np.where(counts, counts, np.nan))
    storms = [len(set(disturbance.storms[at][members].tolist()) - {0}) for members in inside]
    return xr.Dataset(
        {
            "attribution": (("level", "driver"), sizes[0], {"units": "TECU"}),
            "sensitivity": (("level", "driver"), sizes[1], {"units": "TECU"}),
            "origins": ("level", inside.sum(1)),
            "storms": ("level", storms),
        },
        {"level": list(LEVELS), "driver": list(model.shape.drivers)},
    )


def with_zeroed_drivers(model: Forecaster) -> Contender:
    """The model with every known driver at zero after scaling."""
    zero = "driver_minimum" if model.predictor.scaling == "log1p" else "driver_mean"
    values = model.variables["scalers"][zero]
    return _with_drivers(model, lambda _, own: np.where(np.isnan(own), own, values))


def with_shuffled_drivers(model: Forecaster, samples: Samples, seed: int) -> Contender:
    """The model with each origin's drivers taken from another, anywhere among `samples`.

    Shuffling within a batch would only swap neighbouring hours, which have much the same drivers.
    """
    donors = np.random.default_rng(seed).permutation(samples.origins)
    examples, hours = samples.examples(model.shape), np.arange(1 - model.shape.history, 1) * HOUR

    def donated(origins: np.ndarray, _: Array) -> Array:
        return examples.drivers_at(donors[samples.origins.searchsorted(origins), None] + hours)

    return _with_drivers(model, donated)


def _with_drivers(model: Forecaster, change: Callable[[np.ndarray, Array], Array]) -> Contender:
    def predict(batch: Samples) -> Prediction:
        inputs = batch.inputs(model.shape)
        changed = inputs._replace(drivers=change(batch.origins, inputs.drivers))
        return model.predict(changed, batch.series.grid, batch.hours)

    return replace(Contender.of(model), predict=predict)


@cache
def _probe(predictor: Predictor) -> Any:
    """The gradient of a sum of the forecast's cells with random signs. Its expected square is the
    mean square over cells, so one backward pass serves all cells, and changes of opposite sign
    in two places do not cancel as they would in the mean map."""

    def probe(variables: Variables, inputs: Inputs, seed: int) -> Array:
        scaled, base, scale = predictor.network_inputs(variables, inputs)
        signs = jax.random.rademacher(jax.random.key(seed), base.shape) / np.sqrt(base.size)

        def signed_sum(drivers: Array) -> Array:
            assert predictor.network is not None
            output = predictor.network.apply(variables["network"], scaled._replace(drivers=drivers))
            return jnp.sum(signs * scale.corrected(base, output))

        gradient = jnp.where(scaled.known, jax.grad(signed_sum)(scaled.drivers), 0)
        return jnp.stack([gradient * scaled.drivers, gradient]).sum((1, 2))

    return sharding.jit(probe)
