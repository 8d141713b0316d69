"""Bias, GroupNorm and SiLU on a CPU, as two sums and one loop over (cell, column)."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from jaxtec.ops.loops import stored
from jaxtec.ops.reference import EPSILON

KEPT = "kept for the gradient"

# Bias, scale and shift of each column. Columns that differ only in `offset` or `member` share
# a norm: they are the same frame and group.
Columns = Float[Array, "3 outer offset inner member"]


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def activated(x: Float[Array, "cell column"], columns: Columns, keep: bool) -> Array:
    """The moments are named `KEPT` for `jax.checkpoint`, and so is `x` if `keep`."""
    return _forward(x, columns, keep)[0]


def _forward(x: Array, columns: Array, keep: bool) -> tuple[Array, tuple]:
    x = stored(x)
    moments = checkpoint_name(jnp.stack([x.sum(0), (x * x).sum(0)]) / len(x), KEPT)
    x = checkpoint_name(x, KEPT) if keep else x
    gain, offset = _affine(moments, columns)
    half = (x * gain + offset) / 2
    return half + half * jnp.tanh(half), (x, moments, columns)


def _backward(keep: bool, saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    x, moments, columns = saved
    (gain, offset), pull = jax.vjp(_affine, moments, columns)
    normal = x * gain + offset
    gate = jax.nn.sigmoid(normal)  # sharing the forward tanh would make XLA store it
    slope = stored(cotangent * gate * (1 + normal * (1 - gate)))
    for_moments, for_columns = pull(jnp.stack([(slope * x).sum(0), slope.sum(0)]))
    for_mean, for_square = stored(for_moments / len(x))
    return stored(slope * gain + for_mean + 2 * for_square * x), for_columns


activated.defvjp(_forward, _backward)


def _affine(moments: Array, columns: Array) -> Float[Array, "2 column"]:
    """Stored on both sides, this stays out of the loop, and like layers compile it once."""
    mean, square = stored(moments).reshape(2, *columns.shape[1:])
    bias, scale, shift = stored(columns)
    centre = (mean + bias).mean((1, 3), keepdims=True)
    variance = (square - mean**2 + (mean + bias - centre) ** 2).mean((1, 3), keepdims=True)
    gain = scale * lax.rsqrt(jnp.maximum(variance, 0) + EPSILON)
    return stored(jnp.stack([gain, (bias - centre) * gain + shift]).reshape(2, -1))
