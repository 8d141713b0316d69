"""Small pieces that several parts of the model share."""

from functools import partial

import flax.linen as nn
from jax import Array, lax

LayerNorm = partial(nn.LayerNorm, epsilon=1e-5)


def gelu(x: Array) -> Array:
    """The exact GELU. Flax's goes through `erfc`, which costs three times as much as `erf`."""
    return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))
