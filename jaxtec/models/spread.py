"""The expected size of a forecast's error, for any model."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.models.priors.simple import Fitted, Forecast, same_hour
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Inputs

_MOST_EXAMPLES = 128
_CELLS_PER_MAP = 256
_LEAST_VARIANCE = 0.01  # TECU^2: the files' own resolution


def spread(fitted: Fitted, inputs: Inputs, tec: Forecast) -> Forecast:
    """RMS error as the root of a weighted sum of variances; unfitted, of recent errors alone."""
    features = _variances(inputs, tec)
    weights = fitted["weights"][: tec.shape[1]] if fitted else jnp.array([[0.0, 0.0, 0.7, 0.3, 0]])
    return jnp.sqrt(jnp.sum(features * weights[:, None, None], -1) + _LEAST_VARIANCE)


def fit_spread(forecast: Callable[[Inputs], np.ndarray], examples: Examples) -> Fitted:
    """Weights for each lead that maximise the Gaussian likelihood of these examples' errors."""
    from scipy.optimize import nnls

    random = np.random.default_rng(0)
    features, squares = [], []
    for inputs, targets in examples.thinned(_MOST_EXAMPLES).batches(8):
        tec = forecast(inputs)
        rows, columns = (random.integers(size, size=_CELLS_PER_MAP) for size in tec.shape[2:])
        features.append(np.asarray(_variances(inputs, jnp.asarray(tec)))[:, :, rows, columns])
        squares.append((tec - targets)[:, :, rows, columns] ** 2)
    by_lead, weights = np.concatenate(squares).swapaxes(0, 1), {}
    for lead, (feature, square) in enumerate(
        zip(np.concatenate(features).swapaxes(0, 1), by_lead, strict=True)
    ):
        if not (seen := np.isfinite(square)).any():
            continue
        feature, square = feature[seen].astype(float), square[seen]
        variance = feature.mean(1) + _LEAST_VARIANCE
        for _ in range(5):
            weights[lead] = nnls(feature / variance[:, None], square / variance)[0]
            variance = feature @ weights[lead] + _LEAST_VARIANCE
    columns = [np.interp(range(len(by_lead)), list(weights), w) for w in zip(*weights.values())]  # noqa: B905
    return {"weights": np.stack(columns, 1).astype(np.float32)}


@jax.jit
def _variances(inputs: Inputs, tec: Forecast) -> Float[Array, "batch lead lat lon feature"]:
    change = (same_hour(inputs, 24) - same_hour(inputs, 24, days_back=2)) ** 2
    departure = (tec - same_hour(inputs, tec.shape[1])) ** 2
    features = (
        tec**2,
        inputs.maps[:, -24:].mean((1, 2, 3), keepdims=True) ** 2,
        change.mean(1, keepdims=True),
        change.mean((1, 3), keepdims=True),
        departure,
    )
    return jnp.stack(jnp.broadcast_arrays(*features), -1)
