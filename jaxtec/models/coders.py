"""SimVP's encoder and decoder, which treat every frame alike."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec import ops


class Layer(nn.Module):
    channels: int
    wrap: bool
    stride: int = 1
    shuffle: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        features = self.channels * (4 if self.shuffle else 1)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (3, 3, x.shape[-1], features))
        bias = self.param("bias", nn.initializers.zeros, (features,))
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        shift = self.param("shift", nn.initializers.zeros, (self.channels,))
        x = ops.conv(x, kernel, wrap=self.wrap, stride=self.stride) + bias.astype(x.dtype)
        x = ops.pixel_shuffle(x) if self.shuffle else x
        return nn.silu(ops.group_norm(x, scale, shift, groups=2))


class Encoder(nn.Module):
    """Halves the resolution at every second layer.

    Also returns what the decoder needs to add the first layer's output for the last
    `horizon` frames.
    """

    channels: int
    layers: int = 4
    wrap: bool = True
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, frames: Float[Array, "batch time lat lon variable"], horizon: int
    ) -> tuple[Float[Array, "batch time small_lat small_lon channel"], Any]:
        x = frames.astype(self.dtype).reshape(-1, *frames.shape[2:])
        for index in range(self.layers):
            x = Layer(self.channels, self.wrap, stride=1 + index % 2, name=f"layer_{index}")(x)
            if index == 0:
                skip = x.reshape(*frames.shape[:2], *x.shape[1:])[:, -horizon:]
        return x.reshape(*frames.shape[:2], *x.shape[1:]), skip


class Decoder(nn.Module):
    """Mirrors the encoder with pixel shuffles and ends in a 1x1 readout."""

    channels: int
    layers: int = 4
    wrap: bool = True
    dtype: Any = jnp.float32
    outputs: int = 1
    zero_readout: bool = False

    @nn.compact
    def __call__(
        self, latent: Float[Array, "batch lead small_lat small_lon channel"], skip: Any
    ) -> Float[Array, "batch lead lat lon variable"]:
        x = latent.astype(self.dtype).reshape(-1, *latent.shape[2:])
        for index in range(self.layers):
            if index == self.layers - 1:
                x = x + skip.reshape(x.shape)
            shuffle = (self.layers - index) % 2 == 0
            x = Layer(self.channels, self.wrap, shuffle=shuffle, name=f"layer_{index}")(x)
        start = nn.initializers.zeros if self.zero_readout else nn.initializers.lecun_normal()
        x = nn.Dense(self.outputs, kernel_init=start, name="readout")(x.astype(jnp.float32))
        return x.reshape(*latent.shape[:2], *x.shape[1:])
