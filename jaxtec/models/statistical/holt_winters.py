"""Additive Holt-Winters smoothing with a 24 h season and no trend, by least squares."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxtec.models.statistical.cellwise import SEASON, CellwiseModel, Days, Present, minimise


class HoltWinters(CellwiseModel):
    """Starts from the window's typical day, and minimises the squared errors one hour ahead."""

    def estimate(self, series: Days, present: Present) -> Float[Array, "2 cell"]:
        """alpha, the gain of the level, and gamma, at most 1 - alpha, that of the season."""
        anomalies = series - _typical_day(series, present)

        def parameters(point: Array) -> Array:
            return jnp.stack([point[0], point[1] * (1 - point[0])])

        def cost(point: Array) -> Array:
            return _smooth(anomalies, present, *parameters(point))[1]

        return parameters(minimise(cost, series.shape[-1]))

    def extend(
        self, series: Days, present: Present, parameters: Float[Array, "2 cell"], hours: int
    ) -> Float[Array, "lead cell"]:
        typical = _typical_day(series, present)
        day, _ = _smooth(series - typical, present, *parameters)
        return jnp.tile(typical + day, (-(-hours // SEASON), 1))[:hours]


def _typical_day(series: Days, present: Present) -> Array:
    """Level plus season at the start: the least-squares values where alpha is 1, as it is in
    nearly all cells of real maps. The mean change of each hour, made to close over a day."""
    flat, real = series.reshape(-1, series.shape[-1]), present.ravel()
    changes = jnp.diff(flat, axis=0, prepend=flat[:1]).reshape(series.shape)
    counted = jnp.append(False, real[:-1]).reshape(present.shape)
    shares = 1 / counted.sum(0)
    steps = (changes * counted).sum(0) * shares
    day = (steps - steps.sum(0) * shares / shares.sum()).cumsum(0)
    first = real.argmax()
    return day - day[first % SEASON] + flat[first]


def _smooth(anomalies: Days, present: Present, alpha: Array, gamma: Array) -> tuple[Array, Array]:
    """The next day's anomalies, and the sum of squared errors on the way there."""

    def hour(level: Array, observed: tuple[Array, Array]) -> tuple[Array, Array]:
        value, real = observed
        error = real * (value - level)
        return level + alpha * error, error

    def day(state: tuple[Array, ...], observed: tuple[Array, Array]) -> tuple[tuple, None]:
        level, season, squares = state
        level, errors = lax.scan(hour, level, (observed[0] - season, observed[1]))
        return (level, season + gamma * errors, squares + jnp.square(errors).sum(0)), None

    zero = jnp.zeros_like(alpha)
    start = zero, jnp.zeros_like(anomalies[0]), zero
    (level, season, squares), _ = lax.scan(day, start, (anomalies, present))
    return level + season, squares
