"""WaST: a one-level U whose way down and up is the 3D Haar transform."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxtec import ops
from jaxtec.errors import JaxtecError
from jaxtec.models.layers import (
    BATCH_NORM_SAMPLES,
    BatchNorm,
    Depthwise,
    Features,
    LayerScale,
    Pointwise,
    SqueezeExcite,
    extended,
    folded,
    gelu,
    head_init,
    masked_mean,
)
from jaxtec.models.network import Correction, Network, NetworkInputs
from jaxtec.ops.per_channel import gate
from jaxtec.ops.volumes import haar, inverse_haar, volume_conv

# Time stays an axis, next to the channels so that a block can fold the two for free.
Volume = Float[Array, "batch lat lon time channel"]
_LOW_FREQUENCIES = 0.1  # of the longer side: the radius that the frequency loss leaves out


class Conv3D(nn.Module):
    features: int
    wrap: bool
    groups: int = 1
    use_bias: bool = True
    zero: bool = False

    @nn.compact
    def __call__(self, x: Volume) -> Float[Array, "batch lat lon time feature"]:
        shape = (3, 3, 3, x.shape[-1] // self.groups, self.features)
        y = volume_conv(x, self.param("kernel", head_init(self.zero), shape), wrap=self.wrap)
        if not self.use_bias:
            return y
        bias = self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return (_merged(y) + jnp.tile(bias, y.shape[3])).reshape(y.shape)


class Stage(nn.Module):
    """3D convolution, BatchNorm and GELU."""

    features: int
    wrap: bool
    train: bool
    groups: int = 1

    @nn.compact
    def __call__(self, x: Volume) -> Float[Array, "batch lat lon time feature"]:
        x = Conv3D(self.features, self.wrap, self.groups, use_bias=False, name="conv")(x)
        return _activated(BatchNorm(self.train, name="norm")(x))


class AxisAttention(nn.Module):
    """Gates each row and each column by its mean."""

    train: bool

    @nn.compact
    def __call__(self, x: Features) -> Features:
        _, rows, _, width = x.shape
        means = jnp.concatenate([x.mean(2), x.mean(1)], 1)[:, :, None]
        hidden = Pointwise(max(8, width // 4), use_bias=False, name="squeeze")(means)
        hidden = nn.hard_swish(BatchNorm(self.train, name="norm")(hidden))
        by_row = gate(Pointwise(width, name="rows")(hidden[:, :rows]))
        by_column = gate(Pointwise(width, name="columns")(hidden[:, rows:]))
        return x * by_row * by_column.swapaxes(1, 2)


class Block(nn.Module):
    """The time-frequency aware block: a frequency mixer, then a temporal mixer."""

    kernel_size: int  # K
    mlp_ratio: int
    wrap: bool
    train: bool

    @nn.compact
    def __call__(self, x: Features) -> Features:
        def normed(x: Array, name: str) -> Array:
            return BatchNorm(self.train, name=f"{name}_norm")(x)

        def filtered(x: Array, name: str, height: int, width: int) -> Array:
            return normed(Depthwise((height, width), self.wrap, use_bias=False, name=name)(x), name)

        y, long, width = normed(x, "frequency"), self.kernel_size, x.shape[-1]
        low = filtered(y, "meridional", long, 5) + filtered(y, "zonal", 5, long)
        low = AxisAttention(self.train, name="low")(low)
        high = AxisAttention(self.train, name="high")(filtered(y, "local", 5, 5))
        x += LayerScale(name="frequency_scale")(low + high)

        y = Pointwise(self.mlp_ratio * width, use_bias=False, name="widen")(normed(x, "temporal"))
        y = nn.relu(filtered(nn.relu(normed(y, "widen")), "filter", 7, 7))
        y *= SqueezeExcite(max(1, y.shape[-1] // 4), name="gate")(y)
        y = normed(Pointwise(width, use_bias=False, name="narrow")(y), "narrow")
        return x + LayerScale(name="temporal_scale")(y)


class WaST(Network):
    """The defaults come close to the size in the PMGC paper's comparison."""

    least_micro_batch: ClassVar[int] = BATCH_NORM_SAMPLES

    channels: int = 15  # for each frame; twice as many at the bottom of the U
    outer_blocks: int = 1  # on the way in, and again on the way out
    inner_blocks: int = 3
    outer_kernel: int = 51
    inner_kernel: int = 21
    mlp_ratio: int = 4
    frequency_weight: float = 0.001
    zero_head: bool = False  # start as the prior alone

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        if not self.outer_kernel % 2 == self.inner_kernel % 2 == 1:
            raise JaxtecError("network.outer_kernel and network.inner_kernel must be odd.")
        frames, wrap, channels = self.recent(inputs), self.grid.wraps, self.channels
        _, history, rows, columns, variables = frames.shape
        time = max(history, self.horizon)
        frames = folded(extended(frames, 2, wrap, time + time % 2)).astype(self.dtype)
        frames = frames.reshape(*frames.shape[:3], -1, variables)

        def translated(x: Array, name: str, blocks: int, kernel_size: int) -> Array:
            y = _merged(x)
            for index in range(blocks):
                y = Block(kernel_size, self.mlp_ratio, wrap, train, name=f"{name}_{index}")(y)
            return y.reshape(x.shape)

        x = Stage(channels, wrap, train, name="stem")(frames)
        skip = translated(x, "entry", self.outer_blocks, self.outer_kernel)

        bands = haar(Stage(channels, wrap, train, name="before_haar")(skip))
        x = Stage(2 * channels, wrap, train, name="low_bands")(bands[0])
        x += Conv3D(2 * channels, wrap, name="embedding")(jnp.concatenate(haar(frames), -1))
        x = translated(x, "bottom", self.inner_blocks, self.inner_kernel)

        # The spatially high bands pass the bottom by: six of them, each with its own kernels.
        high = jnp.concatenate([half for band in bands[1:] for half in jnp.split(band, 2, 3)], -1)
        halves = jnp.split(Stage(6 * channels, wrap, train, 6, name="high_bands")(high), 6, -1)
        high_bands = [jnp.concatenate(halves[index : index + 2], 3) for index in (0, 2, 4)]
        x = inverse_haar([Stage(channels, wrap, train, name="after_bottom")(x), *high_bands])

        both = jnp.concatenate([_merged(x), _merged(skip)], -1)
        shape = (3, 3, both.shape[-1], both.shape[-1] // 2)
        kernel = self.param("join", nn.initializers.lecun_normal(), shape)
        x = ops.conv(both, kernel, wrap=wrap).reshape(x.shape)
        x = translated(x, "exit", self.outer_blocks, self.outer_kernel)
        x = _activated(BatchNorm(train, name="head_norm")(x)).astype(jnp.float32)
        x = Conv3D(variables, wrap, zero=self.zero_head, name="head")(x)

        maps = jnp.moveaxis(x[:, :rows, :columns, -self.horizon :], 3, 1)
        if lesson := inputs.lesson:
            error = maps + (inputs.prior - lesson.targets).reshape(maps.shape)
            loss = focal_frequency_loss(error, lesson.observed.reshape(maps.shape))
            self.sow("losses", "frequency", self.frequency_weight * loss)
        return maps.reshape(inputs.prior.shape)


def focal_frequency_loss(
    error: Float[Array, "batch lead lat lon channel"],
    observed: Bool[Array, "batch lead lat lon channel"],
) -> Float[Array, ""]:
    """The error's power at the higher frequencies of each map's low Haar band, with more weight
    on those that are the most wrong."""
    error = jnp.moveaxis(jnp.where(observed, error, 0), 4, 2)
    error = jnp.pad(error, [(0, 0)] * 3 + [(0, size % 2) for size in error.shape[3:]])
    rows, columns = (size // 2 for size in error.shape[3:])
    low_band = error.reshape(*error.shape[:3], rows, 2, columns, 2).sum((4, 6)) / 2
    spectrum = jnp.fft.fft2(low_band, norm="ortho")
    power = spectrum.real**2 + spectrum.imag**2

    focus = jnp.log1p(jnp.sqrt(jax.lax.stop_gradient(power)))
    focus /= jnp.maximum(focus.max((3, 4), keepdims=True), 1e-12)
    down, across = (np.fft.fftfreq(size, 1 / size) for size in (rows, columns))
    high = np.hypot(down[:, None], across) > _LOW_FREQUENCIES * max(rows, columns)
    return masked_mean((focus * power * high).mean((3, 4)), observed.any((2, 3)))


def _merged(x: Volume) -> Features:
    return x.reshape(*x.shape[:3], -1)


def _activated(x: Volume) -> Volume:
    return gelu(_merged(x)).reshape(x.shape)
