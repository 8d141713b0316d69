"""From physical units to the numbers that a network sees, and back."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxtec.models.priors.simple import Fitted
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Array, Inputs

# "standard": by the training mean and deviation. "level": by each history's own mean,
# which carries over between solar minimum and maximum. "log1p": as in the ConvLSTM study,
# log(1 + TEC) standardised, and drivers from 0 to 1 over their training range.
SCALINGS = ("standard", "level", "log1p")
# A driver far outside the training range must not swamp the rest.
_MOST_DEVIATIONS, _MOST_RANGES = 8.0, 1.0
_MOST_LOGARITHM = 10.0  # keeps the forecast of a network far from its training finite


@dataclass(frozen=True)
class LinearScale:
    offset: Array
    unit: Array

    def scaled(self, tec: Array) -> Array:
        return (tec - self.offset) / self.unit

    def difference(self, tec: Array, other: Array) -> Array:
        return (tec - other) / self.unit

    def corrected(self, tec: Array, correction: Array) -> Array:
        return tec + self.unit * correction


class LogarithmicScale(LinearScale):
    def scaled(self, tec: Array) -> Array:
        return super().scaled(_logarithm(tec))

    def difference(self, tec: Array, other: Array) -> Array:
        return super().difference(_logarithm(tec), _logarithm(other))

    def corrected(self, tec: Array, correction: Array) -> Array:
        logarithm = super().corrected(_logarithm(tec), correction)
        return jnp.expm1(jnp.minimum(logarithm, _MOST_LOGARITHM))


def fit_scalers(examples: Examples) -> Fitted:
    """The statistics of TEC and of each driver that any scaling needs, from training examples."""
    plain, logarithmic = [], []
    for origin in examples.thinned(512).origins:
        maps, _ = examples.series.history(origin, examples.shape.history)
        plain.append(_moments(maps))
        logarithmic.append(_moments(_logarithm(maps[::-6])))
    scalers: Fitted = {}
    for name, moments in ("tec", plain), ("log", logarithmic):
        mean, square = np.mean(moments, axis=0)
        scalers |= {f"{name}_mean": mean, f"{name}_deviation": _deviation(mean, square)}

    drivers = examples.drivers_at(examples.series.times).astype(float)
    drivers[:, np.isnan(drivers).all(0)] = 0
    low, median, high = (f(drivers, 0) for f in (np.nanmin, np.nanmedian, np.nanmax))
    deviation = np.nanstd(drivers, 0)
    scalers |= {
        "driver_mean": np.nanmean(drivers, 0),
        "driver_deviation": np.where(deviation > 1e-6, deviation, 1),
        "driver_minimum": low,
        "driver_median": median,
        "driver_range": np.where(deviation > 1e-6, high - low, 1),
    }
    return {name: np.asarray(value, np.float32) for name, value in scalers.items()}


def tec_scale(scaling: str, scalers: Fitted, inputs: Inputs) -> LinearScale:
    if scaling == "log1p":
        return LogarithmicScale(scalers["log_mean"], scalers["log_deviation"])
    if scaling == "standard":
        return LinearScale(scalers["tec_mean"], scalers["tec_deviation"])
    level = jnp.maximum(inputs.maps[:, -48:].mean((1, 2, 3), keepdims=True), 1e-3)
    return LinearScale(level, level)


def scaled_drivers(scaling: str, scalers: Fitted, drivers: Array) -> Array:
    """An unknown driver takes its typical training value: the mean, or the median under log1p."""
    if scaling == "log1p":
        filled = jnp.where(jnp.isfinite(drivers), drivers, scalers["driver_median"])
        scaled = (filled - scalers["driver_minimum"]) / scalers["driver_range"]
        return jnp.clip(scaled, -_MOST_RANGES, 1 + _MOST_RANGES)
    scaled = (drivers - scalers["driver_mean"]) / scalers["driver_deviation"]
    return jnp.where(
        jnp.isfinite(drivers), jnp.clip(scaled, -_MOST_DEVIATIONS, _MOST_DEVIATIONS), 0
    )


def _moments(maps: np.ndarray) -> tuple[Array, Array]:
    """For each channel, where there are any."""
    return maps.mean((0, 1, 2), float), np.square(maps, dtype=float).mean((0, 1, 2))


def _deviation(mean: Array, square: Array) -> Array:
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return np.where(deviation > 1e-6 * np.abs(mean), deviation, 1)


def _logarithm(tec: Array) -> Array:
    """Some products hold values a little below zero. NaN stays NaN."""
    xp = tec.__array_namespace__()
    return xp.log1p(xp.maximum(tec, 0))
