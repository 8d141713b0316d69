"""SimVP with gated spatiotemporal attention (gSTA): encoder, translator and decoder."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.models.coders import Decoder, Encoder
from jaxtec.models.layers import (
    BATCH_NORM_SAMPLES,
    BatchNorm,
    Depthwise,
    Features,
    LayerScale,
    Pointwise,
    coder_stride,
    extended,
    folded,
    gelu,
    unfolded,
)
from jaxtec.models.network import Correction, Network, NetworkInputs
from jaxtec.ops.forms import tracing_references


class LargeKernel(nn.Module):
    """A view 23 cells wide from three cheap parts: local, dilated and channel-wise."""

    features: int
    wrap: bool

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "batch lat lon output"]:
        x = Depthwise((5, 5), self.wrap, name="local")(x)
        x = Depthwise((7, 7), self.wrap, dilation=3, name="dilated")(x)
        return Pointwise(self.features, name="mix")(x)


class GatedAttention(nn.Module):
    """One half of the large kernel's output gates the other."""

    wrap: bool

    @nn.compact
    def __call__(self, x: Features) -> Features:
        both = LargeKernel(2 * x.shape[-1], self.wrap, name="large_kernel")(x)
        values, gates = jnp.split(both, 2, -1)
        return nn.sigmoid(gates) * values


class Block(nn.Module):
    """Two residual updates: attention with an inner shortcut, then a convolutional MLP."""

    attention: type[nn.Module]
    mlp_ratio: int
    wrap: bool
    train: bool

    @nn.compact
    def __call__(self, x: Features) -> Features:
        width = x.shape[-1]
        normed = BatchNorm(self.train, name="attention_norm")(x)
        y = gelu(Pointwise(width, name="before")(normed))
        y = Pointwise(width, name="after")(self.attention(self.wrap, name="attention")(y))
        x += LayerScale(name="attention_scale")(y + normed)

        y = BatchNorm(self.train, name="mlp_norm")(x)
        y = Pointwise(self.mlp_ratio * width, name="widen")(y)
        y = gelu(Depthwise((3, 3), self.wrap, name="mlp_filter")(y))
        return x + LayerScale(name="mlp_scale")(Pointwise(width, name="narrow")(y))


class SimVP(Network):
    """The defaults are the size in the PMGC paper's comparison."""

    attention: ClassVar[type[nn.Module]] = GatedAttention
    least_micro_batch: ClassVar[int] = BATCH_NORM_SAMPLES

    channels: int = 64  # of the encoder and decoder
    coder_layers: int = 4
    width: int = 256  # of the translator
    blocks: int = 4
    mlp_ratio: int = 8
    zero_head: bool = False  # start as the prior alone

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        frames, wrap = self.recent(inputs), self.grid.wraps
        rows, columns, variables = frames.shape[2:]
        stride = coder_stride(self.coder_layers, self.channels)
        frames = extended(frames, stride, wrap, time=self.horizon)
        # SimVP decodes a frame for each input frame and drops those beyond the horizon.
        # Its published cost includes them, so the form that is counted does too.
        decoded = frames.shape[1] if tracing_references() else self.horizon
        coder = (self.channels, self.coder_layers, wrap, self.dtype)

        latent, skip = Encoder(*coder, name="encoder")(frames, decoded)
        x = folded(latent)
        folded_width = x.shape[-1]
        for index in range(self.blocks):
            x = Block(self.attention, self.mlp_ratio, wrap, train, name=f"block_{index}")(x)
            if index == 0 and self.width != folded_width:
                x = Pointwise(self.width, name="reduction")(x)
        if self.width != folded_width:
            x = Pointwise(folded_width, name="expansion")(x)
        latent = unfolded(x, self.channels)[:, -decoded:]
        maps = Decoder(*coder, variables, self.zero_head, name="decoder")(latent, skip)
        return maps[:, -self.horizon :, :rows, :columns].reshape(inputs.prior.shape)
