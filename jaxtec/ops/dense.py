"""Dense convolution."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.loops import CHUNK_VALUES, TERMS, along, in_chunks, stored, total
from jaxtec.ops.padding import modes, padding_matrix, with_margins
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
    (rows, columns), taps = x.shape[:2], kernel.shape[:2]

    def product(x: Array, weights: Array) -> Array:
        batch, channels = x.shape[2:]
        for axis, (count, mode) in enumerate(zip(taps, modes(wrap), strict=True)):
            size = x.shape[axis]
            cells = np.add.outer(range(count), range(0, size, stride)).ravel()
            x = along(x, padding_matrix(size, count // 2, count // 2, mode)[cells], axis)
        x = x.reshape(taps[0], -1, taps[1], x.shape[1] // taps[1], batch, channels)
        patches = x.transpose(0, 2, 5, 1, 3, 4)
        flat = stored(patches.reshape(-1, *patches.shape[4:])).reshape(len(weights), -1)
        return jnp.einsum("kn,kf->nf", flat, weights).reshape(*patches.shape[3:], -1)

    @jax.custom_vjp
    def spelt_out(x: Array, weights: Array) -> Array:
        """With few terms a loop is faster, though only forwards."""
        planes = with_margins(x.transpose(3, 0, 1, 2), (taps[0] // 2, taps[1] // 2), modes(wrap))
        return stored(
            total(
                planes[channel, i : i + rows : stride, j : j + columns : stride, :, None]
                * weights[k]
                for k, (i, j, channel) in enumerate(np.ndindex(kernel.shape[:3]))
            )
        )

    spelt_out.defvjp(lambda *at: (spelt_out(*at), at), lambda at, g: jax.vjp(product, *at)[1](g))
    weights = kernel.reshape(-1, kernel.shape[-1])
    return (spelt_out if len(weights) <= TERMS else product)(x, weights)
