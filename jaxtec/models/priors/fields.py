"""Priors that assume nothing about days or the Earth, and so suit any field."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np

from jaxtec.models.priors.simple import Fitted, Prior
from jaxtec.series.examples import Examples
from jaxtec.series.samples import Array, Inputs

_MOST_EXAMPLES = 1024


class LastFrame(Prior):
    """The newest frame, repeated."""

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Array:
        return jnp.repeat(inputs.maps[:, -1:], hours, 1)


@dataclass(frozen=True)
class LinearPrior(Prior):
    """Regresses each lead's change on the same cell's history, with one set of weights a channel.

    It finds persistence, trends and any cycle that fits into the history by itself.
    """

    ridge: float = 1e-5  # of each input's own sum of squares

    def fit(self, examples: Examples) -> Fitted:
        gram, cross = np.zeros(1), np.zeros(1)
        for inputs, targets in examples.thinned(_MOST_EXAMPLES).batches(4):
            past, changes = (
                np.moveaxis(part.reshape(*part.shape[:4], -1), (4, 1), (0, 1))
                for part in (_features(inputs.maps), targets - inputs.maps[:, -1:])
            )
            whole = np.isfinite(changes).all(1, keepdims=True)
            past, changes = (
                np.where(whole, part, 0).reshape(*part.shape[:2], -1).astype(float)
                for part in (past, changes)
            )
            gram, cross = gram + past @ past.mT, cross + past @ changes.mT
        identity = np.eye(np.shape(gram)[-1])
        weights = np.linalg.solve(gram + (self.ridge * gram + 1e-30) * identity, cross)
        return {"weights": weights.astype(np.float32)}

    def __call__(self, fitted: Fitted, inputs: Inputs, hours: int) -> Array:
        past = _features(inputs.maps)
        change = jnp.einsum(
            "btyxc,ctl->blyxc",
            past.reshape(*past.shape[:4], -1),
            fitted["weights"][..., :hours],
            precision="highest",
        )
        return inputs.maps[:, -1:] + change.reshape(len(past), hours, *past.shape[2:])


def _features(frames: Array) -> Array:
    """Differences keep a large offset, such as 280 K, out of the sums of squares."""
    xp, last = frames.__array_namespace__(), frames[:, -1:]
    anomaly = last - last.mean((2, 3), keepdims=True)
    return xp.concatenate([frames[:, :-1] - last, anomaly, xp.ones_like(last)], 1)
