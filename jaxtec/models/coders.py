"""SimVP's encoder and decoder, which treat every frame alike."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.ops import stacks


class Layer(nn.Module):
    """Holds one layer's parameters; `ops.stacks` runs all layers together."""

    channels: int
    wrap: bool
    stride: int = 1
    shuffle: bool = False

    @nn.compact
    def __call__(self, inputs: int) -> stacks.Layer:
        features = self.channels * (4 if self.shuffle else 1)
        return stacks.Layer(
            self.param("kernel", nn.initializers.lecun_normal(), (3, 3, inputs, features)),
            self.param("bias", nn.initializers.zeros, (features,)),
            self.param("scale", nn.initializers.ones, (self.channels,)),
            self.param("shift", nn.initializers.zeros, (self.channels,)),
            self.wrap,
            self.stride,
            self.shuffle,
        )


class Readout(nn.Module):
    """Holds the parameters of the last, 1 x 1 convolution."""

    outputs: int
    zero: bool

    @nn.compact
    def __call__(self, inputs: int) -> tuple[Array, Array]:
        start = nn.initializers.zeros if self.zero else nn.initializers.lecun_normal()
        kernel = self.param("kernel", start, (inputs, self.outputs))
        return kernel, self.param("bias", nn.initializers.zeros, (self.outputs,))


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
        layers = [
            Layer(self.channels, self.wrap, stride=1 + index % 2, name=f"layer_{index}")(
                self.channels if index else frames.shape[-1]
            )
            for index in range(self.layers)
        ]
        return stacks.encode(frames.astype(self.dtype), layers, horizon)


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
        layers = [
            Layer(
                self.channels,
                self.wrap,
                shuffle=(self.layers - index) % 2 == 0,
                name=f"layer_{index}",
            )(self.channels if index else latent.shape[-1])
            for index in range(self.layers)
        ]
        kernel, bias = Readout(self.outputs, self.zero_readout, name="readout")(self.channels)
        return stacks.decode(latent.astype(self.dtype), layers, skip, kernel) + bias
