"""SimVP's encoder and decoder as whole operations: stacks of convolution, GroupNorm and SiLU.

On a CPU, a few frames at a time pass through a whole stack and so stay in cache.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.activation import KEPT, Columns, activated
from jaxtec.ops.dense import by_patches
from jaxtec.ops.forms import choose, tracing_references
from jaxtec.ops.lanes import across_lanes
from jaxtec.ops.loops import CHUNK_VALUES, chunk_size, in_chunks, stored
from jaxtec.ops.winograd import Tiling

_GROUPS = 2
_VECTOR = 16  # float32 values in 512 bits
_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layer:
    """A 3 x 3 convolution, an optional pixel shuffle, GroupNorm and SiLU."""

    kernel: Any
    bias: Any
    scale: Any
    shift: Any
    wrap: bool = field(metadata=_STATIC)
    stride: int = field(default=1, metadata=_STATIC)
    shuffle: bool = field(default=False, metadata=_STATIC)

    def __call__(self, x: Array) -> Array:
        """The reference."""
        x = reference.conv(x, self.kernel.astype(x.dtype), wrap=self.wrap, stride=self.stride)
        x += self.bias.astype(x.dtype)
        x = reference.pixel_shuffle(x) if self.shuffle else x
        return jax.nn.silu(reference.group_norm(x, self.scale, self.shift, groups=_GROUPS))


def encode(
    frames: Float[Array, "batch time lat lon variable"], layers: Sequence[Layer], horizon: int
) -> tuple[Float[Array, "batch time small_lat small_lon channel"], Any]:
    """The latent frames, and the skip that `decode` needs for the last `horizon` of them.

    The skip is the first layer's output. Computing that again is cheaper than storing it, so
    it travels as the layer and its input; only the reference, which is counted, holds the value.
    """
    x = _merged(frames)
    skip: tuple[Array, list[Layer]]
    if tracing_references():
        x = layers[0](x)
        skip = x.reshape(*frames.shape[:2], *x.shape[1:])[:, -horizon:], []
        x = _applied(x, layers[1:])
    else:
        skip = frames[:, -horizon:], list(layers[:1])
        x = across_lanes(lambda x: choose(x, layers, reference=_applied, cpu=_encoded), x)
    return x.reshape(*frames.shape[:2], *x.shape[1:]), skip


def decode(
    latent: Float[Array, "batch lead small_lat small_lon channel"],
    layers: Sequence[Layer],
    skip: Any,
    readout: Float[Array, "channel variable"],
) -> Float[Array, "batch lead lat lon variable"]:
    """Adds the skip before the last layer, and ends in a 1 x 1 convolution in float32."""

    def plain(x: Array, layers: Any, source: Array, first: Any, readout: Array) -> Array:
        x = layers[-1](_applied(x.astype(latent.dtype), layers[:-1]) + _applied(source, first))
        return x.astype(readout.dtype) @ readout

    def apply(x: Array, source: Array) -> Array:
        return choose(x, layers, source, first, readout, reference=plain, cpu=_decoded)

    source, first = skip
    x = across_lanes(apply, _merged(latent).astype(readout.dtype), _merged(source))
    return x.reshape(*latent.shape[:2], *x.shape[1:])


def _merged(frames: Array) -> Array:
    return frames.reshape(-1, *frames.shape[2:])


def _applied(x: Array, layers: Sequence[Callable[[Array], Array]]) -> Array:
    for layer in layers:
        x = layer(x)
    return x


def _encoded(frames: Array, layers: Sequence[Layer]) -> Array:
    size = _chunk_size(frames, layers[0])
    steps = [_first(layers[0], size), *_steps(layers[1:], frames.shape[1:3], size)]

    def apply(x: Array) -> Array:
        x = _applied(x, steps)
        return x.reshape(*x.shape[:2], size, -1)

    return _in_chunks(apply, size, frames)


def _decoded(
    latent: Array, layers: Sequence[Layer], frames: Array, first: Sequence[Layer], readout: Array
) -> Array:
    size = _chunk_size(frames, first[0])
    skip = _first(first[0], size)
    *steps, last = _steps(layers, latent.shape[1:3], size)
    readout = _side_by_side(readout, size)

    def apply(x: Array, frames: Array) -> Array:
        x = _applied(x, steps)
        x = last(stored(x + skip(frames).reshape(x.shape)))
        return (stored(x.reshape(-1, len(readout))) @ readout).reshape(*x.shape[:2], size, -1)

    return _in_chunks(apply, size, latent, frames)


def _chunk_size(frames: Array, first: Layer) -> int:
    """As many frames as stay in the cache, and on any grid enough to fill a vector."""
    channels = len(first.scale)
    cached = CHUNK_VALUES // (math.prod(frames.shape[1:3]) * channels)
    return chunk_size(len(frames), max(cached, _VECTOR // channels))


def _in_chunks(function: Callable[..., Array], size: int, *batches: Array) -> Array:
    """Keeps only the convolutions' results for the gradient; the rest is cheaper to redo."""
    policy = jax.checkpoint_policies.save_only_these_names(KEPT)
    return in_chunks(jax.checkpoint(function, prevent_cse=False, policy=policy), size, *batches)


def _side_by_side(kernel: Array, frames: int) -> Array:
    """The block-diagonal kernel for so many frames' channels in one axis."""
    return jnp.kron(jnp.eye(frames, dtype=kernel.dtype), kernel)


def _abreast(layer: Layer, frames: int) -> int:
    """Frames with too few channels to fill a vector go through the products side by side."""
    return chunk_size(frames, _VECTOR // len(layer.scale))


def _columns(layer: Layer, frames: int) -> Columns:
    abreast, channels = _abreast(layer, frames), len(layer.scale)
    bias = layer.bias.reshape(channels, -1).T
    each = jnp.stack(jnp.broadcast_arrays(bias, layer.scale, layer.shift))
    groups = each.reshape(3, 1, len(bias), _GROUPS, -1)
    return jnp.tile(groups, (1, frames // abreast, 1, abreast, 1))


def _first(layer: Layer, frames: int) -> Callable[[Array], Array]:
    columns = _columns(layer, frames)

    def apply(x: Array) -> Array:
        x = by_patches(x, layer.kernel, wrap=layer.wrap)
        return activated(x.reshape(-1, columns[0].size), columns, False).reshape(x.shape)

    return apply


def _steps(layers: Sequence[Layer], grid: tuple[int, ...], frames: int) -> list[Any]:
    """Each layer as a function of a chunk, with its weights prepared once for all chunks."""
    steps = []
    for layer in layers:
        tiling = Tiling(grid, (3, 3), layer.wrap, layer.stride)
        kernel = _side_by_side(layer.kernel, _abreast(layer, frames))
        if layer.shuffle:  # offsets first, so that the shuffle moves whole runs of channels
            kernel = kernel.reshape(*kernel.shape[:3], -1, 4).mT.reshape(kernel.shape)
        steps.append(partial(_step, tiling, tiling.kernel(kernel), _columns(layer, frames)))
        grid = tuple(size * (2 if layer.shuffle else 1) for size in tiling.output_grid)
    return steps


def _step(tiling: Tiling, kernel: Array, columns: Array, x: Array) -> Array:
    def activate(x: Array) -> Array:
        return activated(x.reshape(-1, columns[0].size), columns, True).reshape(x.shape)

    _, outer, offsets, _, _ = columns.shape
    x = tiling.inputs(x.reshape(*tiling.grid, outer, -1))
    tiles = tiling.tiles(tiling.product(x, kernel))
    if math.prod(tiles.shape[:4]) == math.prod(tiling.output_grid):
        x = tiling.untiled(activate(tiles))  # reordering is free within SiLU's loop
    else:
        x = activate(tiling.untiled(tiles))
    if offsets == 1:
        return x
    lat, lon = tiling.output_grid
    x = x.reshape(lat, lon, outer, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5)
    return x.reshape(2 * lat, 2 * lon, outer, -1)
