"""From physical units to the numbers that a network sees."""

import jax.numpy as jnp
import numpy as np

from jaxtec.models.priors.simple import Fitted
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Array, Inputs

# "standard": by the training mean and deviation. "level": by each history's own mean,
# which carries over between solar minimum and maximum.
SCALINGS = ("standard", "level")
_MOST_DEVIATIONS = 8.0  # a driver far outside the training range must not swamp the rest


def fit_scalers(examples: Examples) -> Fitted:
    """Means and deviations of TEC and of each driver, from training examples."""
    moments = np.mean(
        [
            (maps.mean(dtype=float), np.square(maps).mean(dtype=float))
            for origin in examples.thinned(512).origins
            for maps in examples.series.history(origin, examples.shape.history)[:1]
        ],
        axis=0,
    )
    drivers = np.ma.masked_invalid(examples.drivers_at(examples.series.times))
    deviation = drivers.std(0, dtype=float).filled(0)
    scalers = {
        "tec_mean": moments[0],
        "tec_deviation": max(np.sqrt(max(moments[1] - moments[0] ** 2, 0)), 1e-3),
        "driver_mean": drivers.mean(0, dtype=float).filled(0),
        "driver_deviation": np.where(deviation > 1e-6, deviation, 1),
    }
    return {name: np.asarray(value, np.float32) for name, value in scalers.items()}


def tec_offset_and_unit(scaling: str, scalers: Fitted, inputs: Inputs) -> tuple[Array, Array]:
    if scaling == "standard":
        return scalers["tec_mean"], scalers["tec_deviation"]
    level = jnp.maximum(inputs.maps[:, -48:].mean((1, 2, 3), keepdims=True), 1e-3)
    return level, level


def scaled_drivers(scalers: Fitted, inputs: Inputs, known: Array) -> Array:
    scaled = (inputs.drivers - scalers["driver_mean"]) / scalers["driver_deviation"]
    return jnp.where(known, jnp.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS), 0)
