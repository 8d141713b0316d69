"""SARIMA(1,0,0)(0,1,1) with a 24 h season, by exact maximum likelihood.

The day-to-day changes w follow (1 - phi B) w = (1 + theta B^24) e. Filtered by (1 - phi B), each
hour of the day is a moving average across days with one unknown starting shock. The 24 hours meet
only where the series starts, so the exact likelihood needs a few sums and no Kalman filter.
A stationary Gaussian series is the same backwards in time: read from the origin into the past,
its unknown start is the very thing to forecast.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtec.models.statistical.cellwise import SEASON, CellwiseModel, Days, Present, minimise

# phi and theta. Two days of maps hardly fix theta, and above 0 it would extrapolate their change.
_LOWEST = np.array([[-0.999], [-1.0]], np.float32)
_HIGHEST = np.array([[0.999], [0.0]], np.float32)


class _Changes(NamedTuple):
    """Day-to-day changes from the origin into the past, each on (hour, day, cell)."""

    values: Array
    previous: Array  # the same, one step earlier in this reading
    real: Array  # false beyond the start of the history


class _Solution(NamedTuple):
    deviance: Array  # -2 log likelihood, less a constant
    first: Array  # the autoregression u, where w = (1 + theta B^24) u, 24 h after the origin
    shocks: Array  # its shocks from 23 h to 1 h after the origin


class Sarima(CellwiseModel):
    def estimate(self, series: Days, present: Present) -> Float[Array, "2 cell"]:
        """phi and theta."""
        changes = _changes_backwards(series, present)

        def parameters(point: Array) -> Array:
            return point * (_HIGHEST - _LOWEST) + _LOWEST

        return parameters(
            minimise(lambda point: _solve(changes, *parameters(point)).deviance, series.shape[-1])
        )

    def extend(
        self, series: Days, present: Present, parameters: Float[Array, "2 cell"], hours: int
    ) -> Float[Array, "lead cell"]:
        phi, theta = parameters
        _, first, shocks = _solve(_changes_backwards(series, present), phi, theta)
        days = -(-hours // SEASON)
        _, within = lax.scan(lambda u, shock: (phi * u + shock,) * 2, first, shocks)
        beyond = first * _powers(phi, days * SEASON)
        ahead = jnp.concatenate([within[::-1], first[None], beyond])
        changes = (ahead[:-SEASON] + theta * ahead[SEASON:]).reshape(days, SEASON, -1)
        return (series[-1] + changes.cumsum(0)).reshape(days * SEASON, -1)[:hours]


def _changes_backwards(series: Days, present: Present) -> _Changes:
    changes = jnp.diff(series, axis=0)[::-1, ::-1]
    previous = jnp.pad(changes.reshape(-1, series.shape[-1]), ((1, 0), (0, 0)))[:-1]
    parts = changes, previous.reshape(changes.shape), present[-2::-1, ::-1]
    return _Changes(*(part.swapaxes(0, 1) for part in parts))


def _regression(hour: _Changes, phi: Array, theta: Array) -> tuple[Array, Array, Array]:
    """One hour's residuals r across days, and the trace x that its unknown start leaves in them:
    the sums of r r, r x and x x."""
    residual = squares = overlap = information = jnp.zeros_like(phi)
    for day, (change, previous, real) in enumerate(zip(*hour, strict=True)):
        residual = change - phi * previous - theta * residual
        trace = real * (-theta) ** day
        squares += real * residual**2
        overlap += trace * residual
        information += trace**2
    return squares, overlap, information


def _solve(changes: _Changes, phi: Array, theta: Array) -> _Solution:
    # In all hours but the first, the start is theta times a shock of unit variance.
    def add_hour(sums: tuple[Array, ...], hour: _Changes) -> tuple[tuple, tuple]:
        total, shrinkage, mean, variance = sums
        squares, overlap, information = _regression(hour, phi, theta)
        uncertainty = 1 / (1 + theta**2 * information)
        shock = theta * overlap * uncertainty
        total += squares - theta * overlap * shock
        mean, variance = phi * (mean + shock), phi**2 * (variance + uncertainty)
        return (total, shrinkage * uncertainty, mean, variance), (shock, uncertainty)

    zero = jnp.zeros_like(phi)
    (total, shrinkage, mean, variance), (shocks, uncertainty) = lax.scan(
        add_hour, (zero, zero + 1, zero, zero), _Changes(*(part[1:] for part in changes))
    )
    # In the first it is theta u(24 h ahead) + phi u(1 h ahead), which holds all of those shocks.
    squares, overlap, information = _regression(_Changes(*(p[0] for p in changes)), phi, theta)
    link, stationary = theta + phi**SEASON, 1 / (1 - phi**2)
    variance += link**2 * stationary + 1 / information
    surprise = overlap / information - mean
    gain = surprise / variance
    total += squares - overlap**2 / information + surprise * gain
    total = jnp.maximum(total, 1e-12)  # a cell may repeat itself exactly
    return _Solution(
        deviance=changes.real.sum() * jnp.log(total) + jnp.log(information * variance / shrinkage),
        first=link * stationary * gain,
        shocks=shocks + _powers(phi, SEASON - 1)[::-1] * uncertainty * gain,
    )


def _powers(base: Array, count: int) -> Array:
    return base ** jnp.arange(1, count + 1)[:, None]
