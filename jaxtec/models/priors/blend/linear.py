"""The linear forecast of the anomaly: one regression for each zonal wave, shared by all rows."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.models.priors import waves
from jaxtec.models.priors.blend.week import Week

# Other latitudes are read as means over spans of hours, which shorten towards the origin.
_EDGES = (0, 6, 12, 18, *range(24, 41, 2), 41, 43, 45, 46, 47, 48)
_SPANS = np.array(
    [
        [(start <= hour < end) / (end - start) for hour in range(48)]
        for start, end in pairwise(_EDGES)
    ],
    np.float32,
)
# Of each regressor, relative to the variance of the target.
_RIDGES = np.repeat([0.007, 0.02, 0.002, 0.002, 0.007], [48, 24, *[len(_SPANS)] * 3])
REGRESSORS = len(_RIDGES)


def regressors(week: Week, count: int) -> Float[Array, "wave lat 2 regressor"]:
    """Real and imaginary parts of the row's own anomaly and usual day, of the anomaly in near
    and far rows, and of the anomaly again where it lies near the crests."""
    geometry, unit = week.geometry, week.unit(week.usual)
    anomaly = (week.anomaly.reshape(2, *unit.shape) / unit).reshape(week.anomaly.shape)
    spans = jnp.tensordot(_SPANS, anomaly, 1)
    near, far = (geometry.across_rows(degrees) @ spans for degrees in (5.0, 17.5))
    crests = spans * jnp.exp(-((geometry.dip_lat / 25) ** 2))
    maps = jnp.concatenate([anomaly, week.usual / unit, near - spans, far - near, crests])
    return to_waves(maps, count)


def to_waves(maps: Float[Array, "time lat lon"], count: int) -> Float[Array, "wave lat 2 time"]:
    return jnp.einsum("trc,pck->krpt", maps, waves.fourier_basis(maps.shape[-1], count)[0])


def forecast(
    weights: Float[Array | np.ndarray, "day wave 2 regressor 48"], week: Week
) -> Float[Array, "day 2 24 lat lon"]:
    """Anomalies in the week's unit: a trusting forecast, and one wary of the newest maps."""
    days, count = weights.shape[:2]
    rows, columns = week.usual.shape[1:]
    joined = jnp.moveaxis(weights, 0, -2).reshape(count, 2, REGRESSORS, -1)
    future = waves.complex_product(regressors(week, count), joined)
    maps = jnp.einsum("krpl,pck->lrc", future, waves.fourier_basis(columns, count)[1])
    return maps.reshape(days, 2, 24, rows, columns)


def solve(products: np.ndarray, strength: float, start: np.ndarray, wary: bool) -> np.ndarray:
    """Complex weights (day, wave, regressor, 24) from `waves.daily_products`, under a ridge
    that pulls towards `start`. Wary ones allow for noise that fades with a map's age."""
    gram, cross = np.split(products[..., :REGRESSORS, :], [REGRESSORS], -1)
    variance = np.einsum("...ii", products[..., REGRESSORS:, REGRESSORS:]).real / 24
    variance = variance[..., None, None] + 1e-9
    if wary:
        own = np.exp(-np.arange(48)[::-1] / 1.5)
        shared = np.pad(own, (0, REGRESSORS - 48))
        apart = np.concatenate([0.5 * own**2, np.zeros(24), np.tile(0.1 * _SPANS @ own**2, 3)])
        gram = gram + variance * (np.outer(shared, shared) + np.diag(apart))
    ridge = variance * strength * np.diag(_RIDGES)
    return start + np.linalg.solve(gram + ridge, cross - gram @ start)


def squared_error(products: np.ndarray, weights: np.ndarray) -> float:
    """Of these weights on the rows behind `products`, less the targets' own squares."""
    gram, cross = np.split(products[..., :REGRESSORS, :], [REGRESSORS], -1)
    return float(np.vdot(weights, gram @ weights - 2 * cross).real)
