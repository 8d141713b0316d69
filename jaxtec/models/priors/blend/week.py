"""A history of two to seven days, as a usual day and the departures from it."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.models.priors.blend.geometry import Geometry, gaussian_weights
from jaxtec.models.priors.simple import Fitted
from jaxtec.series.samples import Inputs

WEEK = 168  # hours
LEAST_LEVEL = 0.1  # TECU


class Week(NamedTuple):
    """Hours of the day run from the one after the origin's, so they line up with the leads."""

    geometry: Geometry
    level: Float[Array, ""]  # mean TEC of the last two days
    usual: Float[Array, "24 lat lon"]
    variance: Float[Array, "24 lat lon"]  # of the days around the usual one
    anomaly: Float[Array, "48 lat lon"]

    @classmethod
    def of(cls, setting: Fitted, window: Inputs) -> "Week":
        """From one window, without a batch axis."""
        geometry = Geometry.of(setting)
        days = window.maps[-WEEK:].reshape(7, 24, *window.maps.shape[1:])
        present = window.present[-WEEK:].reshape(7, 24, 1, 1).astype(jnp.float32)
        levels = jnp.maximum(days.reshape(7, -1).mean(1), LEAST_LEVEL)
        level = levels[-2:].mean()
        # Older days lend their shape; their level is out of date.
        levelled = [days[day] * (level / levels[day]) for day in range(7)]

        mean = _mean(levelled, present)
        squares = [(day - mean) ** 2 for day in levelled]
        # Hours and latitudes that a storm disturbed say less about the usual day.
        disturbance = jnp.concatenate([square.mean(-1) for square in squares])
        nearby = gaussian_weights(jnp.arange(WEEK)[:, None] - jnp.arange(WEEK), 3.0)
        disturbance = (nearby @ disturbance @ geometry.across_rows(15.0).T).reshape(7, 24, -1, 1)
        typical = _mean(list(disturbance), present) + (1e-4 * level) ** 2
        usual = _mean(levelled, present * (disturbance / typical + 0.1) ** -0.7)
        anomaly = (days[-2:] - usual).reshape(48, *usual.shape[1:])
        return cls(geometry, level, usual, _mean(squares, present), anomaly)

    def lifted(self, usual: Array) -> Array:
        """Usual TEC as a multiple of the level, kept clear of zero so that it can divide."""
        return jnp.maximum(usual, 0) / self.level + 0.1

    def unit(self, usual: Array) -> Array:
        """The size of a typical anomaly in TECU, which grows with the root of usual TEC."""
        return 0.2 * self.level * jnp.sqrt(self.lifted(usual))


def _mean(days: list[Array], weights: Array) -> Array:
    """Written as a sum of terms, which XLA fuses into one pass."""
    shares = weights / weights.sum(0)
    return sum((share * day for share, day in zip(shares, days, strict=True)), jnp.zeros(()))
