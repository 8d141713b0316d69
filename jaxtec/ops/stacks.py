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
from jax import lax
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.dense import by_patches
from jaxtec.ops.forms import choose, tracing_references
from jaxtec.ops.loops import CHUNK_VALUES, in_chunks, stored
from jaxtec.ops.winograd import Tiling

_GROUPS = 2
_KEPT = "kept for the gradient"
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
    if tracing_references():
        x = layers[0](x)
        skip = x.reshape(*frames.shape[:2], *x.shape[1:])[:, -horizon:], []
        x = _applied(x, layers[1:])
    else:
        skip = frames[:, -horizon:], list(layers[:1])
        x = choose(x, layers, reference=_applied, cpu=_encoded)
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

    source, first = skip
    operands = _merged(latent).astype(readout.dtype), layers, _merged(source), first, readout
    x = choose(*operands, reference=plain, cpu=_decoded)
    return x.reshape(*latent.shape[:2], *x.shape[1:])


def _merged(frames: Array) -> Array:
    return frames.reshape(-1, *frames.shape[2:])


def _applied(x: Array, layers: Sequence[Callable[[Array], Array]]) -> Array:
    for layer in layers:
        x = layer(x)
    return x


def _encoded(frames: Array, layers: Sequence[Layer]) -> Array:
    steps = _steps(layers[1:], frames.shape[1:3])
    return _in_chunks(lambda x: _applied(_first(x, layers[0]), steps), layers[0], frames)


def _decoded(
    latent: Array, layers: Sequence[Layer], frames: Array, first: Sequence[Layer], readout: Array
) -> Array:
    *steps, last = _steps(layers, latent.shape[1:3])

    def apply(x: Array, frames: Array) -> Array:
        x = last(_applied(x, steps) + _first(frames, *first))
        # All frames of a cell in one product, since a row of few channels wastes vector lanes.
        each = jnp.kron(jnp.eye(x.shape[2], dtype=x.dtype), readout)
        return (stored(x.reshape(-1, len(each))) @ each).reshape(*x.shape[:3], -1)

    return _in_chunks(apply, *first, latent, frames)


def _in_chunks(function: Callable[..., Array], first: Layer, *batches: Array) -> Array:
    """Keeps only the convolutions' results for the gradient; the rest is cheaper to redo."""
    policy = jax.checkpoint_policies.save_only_these_names(_KEPT)
    limit = CHUNK_VALUES // (math.prod(batches[-1].shape[1:3]) * len(first.scale))
    return in_chunks(jax.checkpoint(function, prevent_cse=False, policy=policy), limit, *batches)


def _first(x: Array, layer: Layer) -> Array:
    return _activated(by_patches(x, layer.kernel, wrap=layer.wrap), layer.bias, layer)


def _steps(layers: Sequence[Layer], grid: tuple[int, ...]) -> list[Any]:
    """Each layer as a function of a chunk, with its kernel transformed once for all chunks."""
    steps = []
    for layer in layers:
        tiling = Tiling(grid, (3, 3), layer.wrap, layer.stride)
        kernel, bias = layer.kernel, layer.bias
        if layer.shuffle:  # offsets first, so that the shuffle moves whole runs of channels
            kernel, bias = (
                x.reshape(-1, len(layer.scale), 4).mT.reshape(x.shape) for x in (kernel, bias)
            )
        steps.append(partial(_step, layer, tiling, tiling.kernel(kernel), bias))
        grid = tuple(size * (2 if layer.shuffle else 1) for size in tiling.output_grid)
    return steps


def _step(layer: Layer, tiling: Tiling, kernel: Array, bias: Array, x: Array) -> Array:
    tiles = checkpoint_name(tiling.tiles(tiling.product(tiling.inputs(x), kernel)), _KEPT)
    if math.prod(tiles.shape[:4]) == math.prod(tiling.output_grid):
        x = tiling.untiled(_activated(tiles, bias, layer))  # reordering is free within SiLU's loop
    else:
        x = _activated(tiling.untiled(tiles), bias, layer)
    if not layer.shuffle:
        return x
    rows, columns, frames, _ = x.shape
    x = x.reshape(rows, columns, frames, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5)
    return x.reshape(2 * rows, 2 * columns, frames, -1)


def _activated(x: Array, bias: Array, layer: Layer) -> Array:
    """Bias, GroupNorm and SiLU of (..., frame, feature), as two sums and one loop."""
    grouped = (-1, _GROUPS, len(layer.scale) // _GROUPS)
    flat = stored(x.reshape(-1, x.shape[-2] * x.shape[-1]))
    mean, square = (
        checkpoint_name(stored(power.sum(0)), _KEPT).reshape(x.shape[-2], *grouped) / len(flat)
        for power in (flat, flat * flat)
    )
    bias, scale, shift = (each.reshape(grouped) for each in (bias, layer.scale, layer.shift))
    centre = (mean + bias).mean((1, 3), keepdims=True)
    variance = (square - mean**2 + (mean + bias - centre) ** 2).mean((1, 3), keepdims=True)
    gain = scale * lax.rsqrt(jnp.maximum(variance, 0) + reference.EPSILON)
    gain, offset = (
        stored(jnp.broadcast_to(each / 2, mean.shape).ravel())
        for each in (gain, (bias - centre) * gain + shift)
    )
    half = flat * gain + offset
    return (half + half * jnp.tanh(half)).reshape(x.shape)
