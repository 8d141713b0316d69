"""The expected size of a forecast's error, for any model.

Its square is a weighted sum of terms that follow recent errors, noise and the level of TEC.
No weight is negative, so more of any of them can only widen it.
"""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from safetensors.numpy import load_file

from jaxtec.models.priors.simple import Fitted, Forecast, RecentMean, same_hour
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Inputs

BASELINE_WEIGHTS = Path(__file__).parent.parent / "weights" / "baseline-spreads.safetensors"

_MOST_EXAMPLES = 320
_CELLS_PER_MAP = 128
_LEAST_VARIANCE = 0.01  # TECU^2: the files' own resolution
_ACTIVE_LEVEL = 30.0  # TECU: a mean that is usual at solar maximum
# Of the variance. Storms that nothing foretells make up more of some weeks' error than any fit
# can know, and too narrow an `rms` does more harm than too wide a one.
_STORM_MARGIN = 0.13
# A good model's weights at some leads, for all terms but the last.
_TYPICAL = {
    1: (0.02, 0.1, 0.01, 0.0003, 0.001),
    3: (0.1, 0.2, 0.02, 0.0025, 0.003),
    6: (0.2, 0.2, 0.03, 0.005, 0.004),
    24: (0.25, 0.2, 0.05, 0.007, 0.006),
    72: (0.33, 0.1, 0.05, 0.013, 0.009),
}


def spread(fitted: Fitted, inputs: Inputs, tec: Forecast) -> Forecast:
    """RMS error in TECU. Unfitted, it is a good model's plus the departure from a plain one."""
    hours = tec.shape[1]
    weights = fitted["weights"][:hours] if fitted else _typical(hours)
    terms = zip(weights.T[..., None, None], _terms(inputs, tec), strict=True)
    return jnp.sqrt(sum(weight * term for weight, term in terms) + _LEAST_VARIANCE)


def baseline_spread(name: str) -> Fitted:
    """The weights of a built-in model, fitted on the shipped model's maps."""
    weights = load_file(BASELINE_WEIGHTS)
    return {"weights": weights[name]} if name in weights else {}


def fit_spread(forecast: Callable[[Inputs], np.ndarray], examples: Examples) -> Fitted:
    """Weights for each lead that match these examples' squared errors."""
    random, parts = np.random.default_rng(0), []
    chosen = examples.with_issued(1).thinned(_MOST_EXAMPLES)
    for inputs, targets in chosen.batches(8):
        tec = forecast(inputs)
        cells = [random.integers(size, size=_CELLS_PER_MAP) for size in tec.shape[2:]]
        parts.append(_sampled(inputs, tec, targets, *cells))
    terms, squares, levels = (
        np.concatenate(part).swapaxes(0, 1).reshape(len(part[0][0]), -1, part[0].shape[-1])
        for part in zip(*jax.device_get(parts), strict=True)
    )
    typical = _typical(len(terms))
    margin = 1 + _STORM_MARGIN * -np.expm1(-np.arange(1, len(terms) + 1) / 4)  # storms take hours
    fitted = margin[:, None] * _regression(terms, squares, levels, typical)
    # A few days' weather says little, so it only moves the weights part of the way.
    days = len(np.unique(chosen.origins.astype("datetime64[D]")))
    fitted[:, :-1] += (typical - fitted)[:, :-1] / (1 + days)
    return {"weights": fitted.astype(np.float32)}


def _regression(
    terms: np.ndarray, squares: np.ndarray, levels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Reweighted non-negative least squares on (lead, point, x) arrays, from these weights.

    Nearby leads share their points, and a lead with none nearby keeps its weights.
    """
    from scipy.optimize import nnls

    leads = np.log(np.arange(1, len(terms) + 1))
    sharing = np.exp(-0.5 * ((leads[:, None] - leads) / 0.15) ** 2)
    sharing[sharing < 0.01] = 0
    seen, weights = np.isfinite(squares), weights.astype(float)
    table = np.concatenate([terms, np.where(seen, squares - _LEAST_VARIANCE, 0)], -1, dtype=float)
    for _ in range(4):
        # Likelihood alone would neglect storms, and plain least squares the quiet years.
        rows = seen * table / (np.sqrt(terms @ weights[..., None] + _LEAST_VARIANCE) * levels)
        for lead, products in enumerate(np.tensordot(sharing, rows.swapaxes(1, 2) @ rows, 1)):
            if products.any():
                values, vectors = np.linalg.eigh(products)
                root = np.sqrt(np.maximum(values, 0))[:, None] * vectors.T
                weights[lead] = nnls(root[:, :-1], root[:, -1], maxiter=1000)[0]
    return weights


def _typical(hours: int) -> np.ndarray:
    leads = np.log(np.arange(1, hours + 1))
    knots, rows = np.log(list(_TYPICAL)), np.array(list(_TYPICAL.values()))
    columns = [np.interp(leads, knots, column) for column in rows.T]
    return np.stack([*columns, np.ones(hours)], 1).astype(np.float32)


@jax.jit
def _sampled(
    inputs: Inputs, tec: Array, targets: Array, rows: Array, columns: Array
) -> list[Float[Array, "batch lead cell _"]]:
    groups = _terms(inputs, tec), [(tec - targets) ** 2], [_level(inputs)]
    return [
        jnp.stack([jnp.broadcast_to(field, tec.shape)[:, :, rows, columns] for field in group], -1)
        for group in groups
    ]


def _level(inputs: Inputs) -> Float[Array, "batch 1 1 1"]:
    return jnp.maximum(inputs.maps[:, -24:].mean((1, 2, 3), keepdims=True), 0.1)


def _terms(inputs: Inputs, tec: Forecast) -> list[Array]:
    """Variances in TECU^2, each of which broadcasts to the forecast's shape."""
    inputs, hours = _whole_days(inputs), tec.shape[1]
    days = inputs.maps.shape[1] // 24
    maps = [same_hour(inputs, 24, back) for back in range(1, days + 1)]
    changes = [newer - older for newer, older in pairwise(maps)]
    counted = (
        inputs.present.reshape(-1, days, 24, 1, 1)[:, -2::-1].astype(tec.dtype).at[:, 0].set(1)
    )
    shares = counted / counted.sum(1, keepdims=True)
    week = sum(shares[:, back] * change**2 for back, change in enumerate(changes))

    level, latest = _level(inputs), changes[0]
    # Spreads a latitude's variance over its longitudes: errors are largest where TEC is.
    lifted = jnp.maximum(tec, 0) + 0.2 * level
    share = lifted / lifted.mean(-1, keepdims=True)
    step = (latest[:, -1:] - latest[:, -3:-2]) ** 2
    lately = (latest[:, -3:] ** 2).mean((1, 3), keepdims=True)
    # Storms show first in the outer rows, and spread from there.
    rows = -(-step.shape[2] // 5)
    polar = (step[:, :, :rows] + step[:, :, -rows:]).mean((2, 3), keepdims=True) / 2
    fading = jnp.exp(-jnp.arange(1, hours + 1) / 5)[:, None, None]
    plain = RecentMean()({}, inputs, hours) + fading * latest[:, -1:] / 2
    return [
        jnp.tile(week, (1, -(-hours // 24), 1, 1))[:, :hours],  # persistence's errors at this hour
        share * step.mean(-1, keepdims=True),  # the newest map's noise
        share * lately / 2 + 6 * polar * lifted / lifted.mean((2, 3), keepdims=True),  # a storm
        tec**2,
        level**3 / _ACTIVE_LEVEL,  # an active Sun is also a more variable one
        (tec - plain) ** 2,
    ]


def _whole_days(inputs: Inputs) -> Inputs:
    """The last two to seven days. A shorter history is lengthened with its oldest map."""
    given = inputs.maps.shape[1]
    hours = 24 * min(max(given // 24, 2), 7)
    padding = [(0, 0), (max(hours - given, 0), 0)]
    return inputs._replace(
        maps=jnp.pad(inputs.maps[:, -hours:], [*padding, (0, 0), (0, 0)], "edge"),
        present=jnp.pad(inputs.present[:, -hours:], padding),
    )
