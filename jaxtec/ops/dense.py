"""Dense convolution."""

import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.loops import CHUNK_VALUES, TERMS, in_chunks, stored, total
from jaxtec.ops.padding import modes, with_margins
from jaxtec.ops.winograd import MAX_TAPS, Tiling

_FEW_CHANNELS = 4  # up to here, transforms cost more than they save


@jax.jit(static_argnames=("wrap", "stride"))
def conv(
    x: Float[Array, "batch lat lon channel"],
    kernel: Float[Array, "height width channel feature"],
    *,
    wrap: bool,
    stride: int = 1,
) -> Float[Array, "batch out_lat out_lon feature"]:
    """Pads both sides by half the kernel, at any stride, as PyTorch does."""
    return choose(
        x,
        kernel.astype(x.dtype),
        reference=partial(reference.conv, wrap=wrap, stride=stride),
        cpu=partial(_chunked, wrap=wrap, stride=stride),
    )


def _chunked(x: Array, kernel: Array, *, wrap: bool, stride: int) -> Array:
    if kernel.shape[:2] == (1, 1):
        return x[:, ::stride, ::stride] @ kernel[0, 0]
    if x.shape[-1] <= _FEW_CHANNELS or max(kernel.shape[:2]) > MAX_TAPS:
        apply: Callable[..., Array] = partial(by_patches, kernel=kernel, wrap=wrap, stride=stride)
    else:
        tiling = Tiling(x.shape[1:3], kernel.shape[:2], wrap, stride)
        transformed = tiling.kernel(kernel)

        def apply(x: Array) -> Array:
            return tiling.untiled(tiling.tiles(tiling.product(tiling.inputs(x), transformed)))

    # Every chunk reads the whole kernel, so a large kernel asks for large chunks.
    values = max(CHUNK_VALUES, 4 * kernel.size)
    limit = values // (math.prod(x.shape[1:3]) * max(kernel.shape[2:]))
    return in_chunks(jax.checkpoint(apply), limit, x)


def by_patches(
    x: Float[Array, "lat lon batch channel"],
    kernel: Float[Array, "height width channel feature"],
    *,
    wrap: bool,
    stride: int = 1,
) -> Float[Array, "out_lat out_lon batch feature"]:
    """The direct convolution, as one matrix product over every tap and channel."""
    margins = (len(kernel) // 2, kernel.shape[1] // 2)
    corners = np.indices(kernel.shape[:2], np.int32).reshape(2, -1)

    def planes(x: Array) -> Array:
        return with_margins(x.transpose(3, 0, 1, 2), margins, modes(wrap))

    def window(planes: Array, i: Any, j: Any) -> Array:
        shape = (x.shape[3], *x.shape[:3])
        return lax.dynamic_slice(planes, (0, i, j, 0), shape)[:, ::stride, ::stride]

    def product(x: Array, weights: Array) -> Array:
        patches = stored(jax.vmap(partial(window, planes(x)))(*corners))
        flat = jnp.einsum("kn,kf->nf", patches.reshape(len(weights), -1), weights)
        return flat.reshape(*patches.shape[2:], -1)

    @jax.custom_vjp
    def spelt_out(x: Array, weights: Array) -> Array:
        """With few terms a loop is faster, though only forwards."""
        windows = map(partial(window, planes(x)), *corners.tolist())
        terms = enumerate(chain.from_iterable(windows))
        return stored(total(plane[..., None] * weights[k] for k, plane in terms))

    spelt_out.defvjp(lambda *at: (spelt_out(*at), at), lambda at, g: jax.vjp(product, *at)[1](g))
    weights = kernel.reshape(-1, kernel.shape[-1])
    return (spelt_out if len(weights) <= TERMS else product)(x, weights)
