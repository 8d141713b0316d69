"""Losses of a scaled error, summed over observed cells only."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

_CHARBONNIER_EPSILON = 1e-3

LOSSES: dict[str, Callable[[Array], Array]] = {
    "charbonnier": lambda error: jnp.sqrt(error**2 + _CHARBONNIER_EPSILON**2),
    "l1": jnp.abs,
    "l2": jnp.square,
    "smooth-l1": lambda error: jnp.where(jnp.abs(error) < 1, error**2 / 2, jnp.abs(error) - 0.5),
}


def masked_sum(loss: str, error: Array, observed: Array, weights: Array | float = 1.0) -> Array:
    """The inner mask keeps a missing target's NaN out of the gradient too."""
    return jnp.sum(jnp.where(observed, weights * LOSSES[loss](jnp.where(observed, error, 0)), 0))
