"""Small pieces that several networks share."""

import math
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Shaped

from jaxtec import ops
from jaxtec.errors import JaxtecError
from jaxtec.ops.per_channel import batch_moments, batch_norm, gate
from jaxtec.ops.strips import strip_conv

Frames = Float[Array, "batch time lat lon channel"]
Features = Float[Array, "batch lat lon feature"]

# With one sample at a time, training would normalise each sample by itself and forecasts would not.
BATCH_NORM_SAMPLES = 4
_MOMENTUM = 0.9
_LAYER_SCALE = 0.01
_LONG_KERNEL = 11

LayerNorm = partial(nn.LayerNorm, epsilon=1e-5)


def gelu(x: Array) -> Array:
    """The exact GELU. Flax's goes through `erfc`, which costs three times as much as `erf`."""
    return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))


def depthwise_init(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.random.normal(key, shape) / math.prod(shape[:-1]) ** 0.5


def head_init(zero: bool) -> nn.initializers.Initializer:
    return nn.initializers.zeros if zero else nn.initializers.lecun_normal()


def extended(frames: Array, multiple: int, wrap: bool, time: int = 0) -> Array:
    """Extends the grid south and east to a `multiple` of cells, and repeats a history of fewer
    than `time` frames backwards."""
    rows, columns = (-size % multiple for size in frames.shape[2:4])
    none, earlier = (0, 0), (max(0, time - frames.shape[1]), 0)
    frames = jnp.pad(frames, (none, earlier, none, none, none), "wrap")
    frames = jnp.pad(frames, (none, none, (0, rows), none, none), "edge")
    return jnp.pad(frames, (none, none, none, (0, columns), none), "wrap" if wrap else "edge")


def coder_stride(layers: int, channels: int) -> int:
    """By how much SimVP's encoder shrinks each side of the grid."""
    if layers < 2 or layers % 2 or channels % 2:
        raise JaxtecError(
            f"network.coder_layers ({layers}) must be even, as each pair of layers halves the "
            f"grid, and so must network.channels ({channels}). Use 2, 4 or 6 layers."
        )
    return 2 ** (layers // 2)


def require_heads(width: int, heads: int) -> None:
    if width % heads:
        raise JaxtecError(f"network.width ({width}) must be a multiple of network.heads ({heads}).")


def folded(frames: Frames) -> Features:
    """Time as more channels."""
    return jnp.moveaxis(frames, 1, 3).reshape(len(frames), *frames.shape[2:4], -1)


def unfolded(features: Features, channels: int) -> Frames:
    return jnp.moveaxis(features.reshape(*features.shape[:3], -1, channels), 3, 1)


def patches(
    frames: Shaped[Array, "batch time lat lon channel"], size: int
) -> Shaped[Array, "batch time row column value"]:
    """Each square of cells as the channels of one cell."""
    batch, time, rows, columns, channels = frames.shape
    squares = frames.reshape(batch, time, rows // size, size, columns // size, size * channels)
    return squares.swapaxes(3, 4).reshape(batch, time, rows // size, columns // size, -1)


def unpatched(squares: Float[Array, "batch time row column value"], size: int) -> Frames:
    batch, time, rows, columns, _ = squares.shape
    cells = squares.reshape(batch, time, rows, columns, size, -1).swapaxes(3, 4)
    return cells.reshape(batch, time, rows * size, columns * size, -1)


def masked_mean(values: Float[Array, "batch ..."], counted: Bool[Array, "..."]) -> Float[Array, ""]:
    """Within each sample and then over samples, so that the parts of a batch average to the whole.

    A sample in which nothing counts gives zero.
    """
    counted, cells = jnp.broadcast_to(counted, values.shape), tuple(range(1, values.ndim))
    return (jnp.where(counted, values, 0).sum(cells) / jnp.maximum(counted.sum(cells), 1)).mean()


class Pointwise(nn.Module):
    """A 1x1 convolution in the dtype of its input."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (x.shape[-1], self.features))
        y = x.reshape(-1, len(kernel)) @ kernel.astype(x.dtype)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return y.reshape(*x.shape[:-1], -1)


class Depthwise(nn.Module):
    size: tuple[int, int]
    wrap: bool
    dilation: int = 1
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Features) -> Features:
        kernel = self.param("kernel", depthwise_init, (*self.size, x.shape[-1]))
        if max(self.size) >= _LONG_KERNEL and self.dilation == 1:
            y = strip_conv(x, kernel, wrap=self.wrap)
        else:
            y = ops.depthwise_conv(x, kernel, wrap=self.wrap, dilation=self.dilation)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, x.shape[-1:]).astype(x.dtype)
        return y


class BatchNorm(nn.Module):
    """By the batch's statistics in training, and by their moving average otherwise."""

    train: bool

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, shape)
        bias = self.param("bias", nn.initializers.zeros, shape)
        kept = (
            self.variable("batch_stats", "mean", jnp.zeros, shape),
            self.variable("batch_stats", "var", jnp.ones, shape),
        )
        moments = batch_moments(x) if self.train else [average.value for average in kept]
        if self.train:
            for average, moment in zip(kept, moments, strict=True):
                average.value = _MOMENTUM * average.value + (1 - _MOMENTUM) * moment
        return batch_norm(x, *moments, scale, bias)


class LayerScale(nn.Module):
    """A small learned factor for each channel, so that a block starts near the identity."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        scale = self.param("scale", nn.initializers.constant(_LAYER_SCALE), x.shape[-1:])
        return x * scale.astype(x.dtype)


class SqueezeExcite(nn.Module):
    """A gate for each channel, from the means of all channels over the map."""

    hidden: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "batch 1 1 feature"]:
        squeezed = Pointwise(self.hidden, self.use_bias, name="squeeze")(x.mean((1, 2)))
        logits = Pointwise(x.shape[-1], self.use_bias, name="excite")(nn.relu(squeezed))
        return gate(logits)[:, None, None]
