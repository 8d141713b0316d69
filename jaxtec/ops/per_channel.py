"""Small arrays that scale whole maps: BatchNorm's statistics, and gates."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxtec.ops.forms import choose
from jaxtec.ops.loops import stored
from jaxtec.ops.reference import EPSILON
from jaxtec.sharding import BATCH_AXIS

Maps = Float[Array, "batch lat lon *time channel"]
PerChannel = Float[Array, " channel"]


def batch_moments(x: Maps) -> tuple[PerChannel, PerChannel]:
    """Each channel's mean and variance in float32, over all devices that share the batch."""
    powers = choose(x.astype(jnp.float32), reference=_powers, cpu=lambda x: _powers(stored(x)))
    shared = BATCH_AXIS in jax.sharding.get_abstract_mesh().manual_axes
    mean, square = lax.pmean(powers, BATCH_AXIS) if shared else powers
    return mean, jnp.maximum(square - mean**2, 0)


@jax.jit
def batch_norm(
    x: Maps, mean: PerChannel, variance: PerChannel, scale: PerChannel, bias: PerChannel
) -> Maps:
    gain = scale * lax.rsqrt(variance + EPSILON)
    return choose(
        x,
        gain,
        bias - mean * gain,
        reference=lambda x, gain, offset: (x * gain + offset).astype(x.dtype),
        cpu=_affine,
    )


def gate(logits: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """A sigmoid that is computed once, and not again for every cell that it multiplies."""
    return choose(jax.nn.sigmoid(logits), reference=lambda x: x, cpu=stored)


def _cells(x: Array) -> Array:
    """A row for each cell, with all its times: a few channels alone would make short loops."""
    return x.reshape(-1, math.prod(x.shape[3:]))


def _powers(x: Array) -> Array:
    cells = _cells(x)
    means = jnp.stack([cells.mean(0), jnp.square(cells).mean(0)])
    return means.reshape(2, -1, x.shape[-1]).mean(1)


def _affine(x: Array, gain: Array, offset: Array) -> Array:
    gain, offset = (stored(jnp.broadcast_to(each, x.shape[3:]).ravel()) for each in (gain, offset))
    return (_cells(x) * gain + offset).reshape(x.shape)
