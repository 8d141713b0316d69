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
from jaxtec.ops.loops import CHUNK_VALUES, in_chunks, stored
from jaxtec.ops.padding import pad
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
    """One matrix product over every tap and channel."""
    (rows, columns), (height, width) = x.shape[:2], kernel.shape[:2]
    padded = stored(pad(x.transpose(3, 0, 1, 2), height // 2, width // 2, wrap=wrap))
    patches = jnp.stack(
        [
            padded[:, i : i + rows : stride, j : j + columns : stride]
            for i, j in np.ndindex(height, width)
        ]
    )
    weights = kernel.reshape(-1, kernel.shape[-1])
    flat = jnp.einsum("kn,kf->nf", stored(patches.reshape(len(weights), -1)), weights)
    return flat.reshape(*patches.shape[2:], -1)
