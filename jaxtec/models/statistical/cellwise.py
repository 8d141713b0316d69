"""What the per-cell models share: their window, and a search for two parameters in every cell."""

from collections.abc import Callable
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxtec.models.priors.simple import Fitted, Forecast, Prior
from jaxtec.series.samples import Inputs

SEASON = 24
Days = Float[Array, "day hour cell"]  # oldest first; the last hour is the origin
Present = Bool[Array, "day hour 1"]  # false before the history starts; two days are always there

# Each step is more than half of the one before, so that later steps can undo an overshoot.
_STEPS = 0.3 * 0.6 ** np.arange(12)
_MOVES = np.float32(_STEPS[:, None, None] * [[1, 0], [-1, 0], [0, 1], [0, -1]]).reshape(-1, 2, 1)


class CellwiseModel(Prior):
    """Treats each cell as a series of its own, and learns nothing before the origin is known."""

    context: ClassVar[int] = 7 * SEASON

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Forecast:
        batch, given, *cells = inputs.maps.shape
        days = min(given, self.context) // SEASON
        series = inputs.maps[:, -days * SEASON :].reshape(batch, days, SEASON, -1)
        present = inputs.present[:, -days * SEASON :].reshape(batch, days, SEASON, 1)

        def forecast(window: tuple[Array, Array]) -> Array:
            return self.extend(*window, self.estimate(*window), hours)

        # One origin at a time, so that the search's many passes stay in the cache.
        return lax.map(forecast, (series, present)).reshape(batch, hours, *cells)

    def estimate(self, series: Days, present: Present) -> Float[Array, "2 cell"]:
        """The model's two parameters."""
        raise NotImplementedError

    def extend(
        self, series: Days, present: Present, parameters: Float[Array, "2 cell"], hours: int
    ) -> Float[Array, "lead cell"]:
        """The forecast under these parameters."""
        raise NotImplementedError


def minimise(cost: Callable[[Array], Array], cells: int) -> Float[Array, "2 cell"]:
    """Each cell's best point in the unit square, to about 0.001, by compass search.

    All cells take the same number of steps, so that one pass over the maps serves them all.
    """

    def attempt(best: tuple[Array, Array], move: Array) -> tuple[tuple[Array, Array], None]:
        point, least = best
        trial = jnp.clip(point + move, 0, 1)
        value = cost(trial)
        better = value < least
        return (jnp.where(better, trial, point), jnp.where(better, value, least)), None

    start = jnp.full((2, cells), 0.5), jnp.full(cells, jnp.inf)
    (point, _), _ = lax.scan(attempt, start, jnp.concatenate([0 * _MOVES[:1], _MOVES]))
    return point
