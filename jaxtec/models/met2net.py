"""Met2Net: coders for each variable and a translator across them, trained in two stages."""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec import ops
from jaxtec.errors import JaxtecError
from jaxtec.models import simvp
from jaxtec.models.coders import Decoder, Encoder
from jaxtec.models.layers import (
    BATCH_NORM_SAMPLES,
    Features,
    Frames,
    Pointwise,
    coder_stride,
    extended,
    folded,
    masked_mean,
    patches,
    require_heads,
    unfolded,
)
from jaxtec.models.network import Correction, Lesson, Network, NetworkInputs
from jaxtec.models.tau import TemporalAttention

Latent = Float[Array, "variable batch row column feature"]  # time is folded into the features


class MapNorm(nn.Module):
    """GroupNorm with one group."""

    @nn.compact
    def __call__(self, x: Features) -> Features:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        return ops.group_norm(x, scale, bias, groups=1)


class VariableAttention(nn.Module):
    """Self-attention in which each variable's whole map is one token."""

    count: int  # of variables, which lead the batch axis
    heads: int

    @nn.compact
    def __call__(self, x: Features) -> Features:
        def projected(x: Array, name: str) -> Array:
            x = Pointwise(x.shape[-1], use_bias=False, name=name)(x)
            return MapNorm(name=f"{name}_norm")(x)

        y = projected(x, "values")
        if self.count > 1:  # a lone variable attends to itself, whatever its query
            shape = (self.count, len(x) // self.count, -1, self.heads)
            queries, keys, values = (
                each.reshape(*shape, x.shape[-1] // self.heads)
                for each in (projected(x, "queries"), projected(x, "keys"), y)
            )
            scores = jnp.einsum("vbnhd,wbnhd->bhvw", queries, keys)
            shares = nn.softmax(scores / (x[0].size / self.heads) ** 0.5)
            y = jnp.einsum("bhvw,wbnhd->vbnhd", shares, values).reshape(x.shape)
        return nn.silu(projected(y, "out"))


class Translator(nn.Module):
    """Attention across variables, then a TAU block within each, in turn."""

    width: int
    blocks: int
    heads: int
    mlp_ratio: int
    outputs: int
    wrap: bool
    train: bool

    @nn.compact
    def __call__(self, latent: Latent) -> Float[Array, "variable batch row column output"]:
        x = Pointwise(self.width, name="reduction")(latent.reshape(-1, *latent.shape[2:]))
        for index in range(self.blocks):
            x += VariableAttention(len(latent), self.heads, name=f"attention_{index}")(x)
            x = MapNorm(name=f"attention_norm_{index}")(x)
            x = simvp.Block(
                TemporalAttention, self.mlp_ratio, self.wrap, self.train, name=f"block_{index}"
            )(x)
            x = MapNorm(name=f"block_norm_{index}")(x)
        return Pointwise(self.outputs, name="expansion")(x).reshape(*latent.shape[:4], -1)


class Encoders(nn.Module):
    """One for each variable. Also returns a skip that adds nothing: all passes the translator."""

    coder: tuple
    horizon: int

    @nn.compact
    def __call__(self, frames: Frames) -> tuple[Latent, Any]:
        latents = []
        for index in range(frames.shape[-1]):
            encode = Encoder(*self.coder, name=f"variable_{index}")
            latent, skip = encode(frames[..., index, None], self.horizon)
            latents.append(folded(latent))
        return jnp.stack(latents), jax.tree.map(jnp.zeros_like, skip)


class Met2Net(Network):
    """Each stage trains some parts against moving averages of the others.

    The pixel loss trains the coders through the averaged translator, and the latent loss trains
    the translator between the averaged encoders. The defaults are the authors' WeatherBench size.
    """

    least_micro_batch: ClassVar[int] = BATCH_NORM_SAMPLES

    channels: int = 32  # of each encoder and decoder
    coder_layers: int = 2
    width: int = 256  # of the translator
    blocks: int = 8
    heads: int = 8
    mlp_ratio: int = 4
    momentum: float = 0.9
    zero_head: bool = False  # start as the prior alone

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        require_heads(self.width, self.heads)
        if self.momentum >= 1:
            raise JaxtecError(f"network.momentum must be below 1, not {self.momentum}.")
        frames, wrap = self.recent(inputs), self.grid.wraps
        _, _, rows, columns, _ = frames.shape
        frames = extended(frames, self._stride, wrap, time=self.horizon)
        coder = (self.channels, self.coder_layers, wrap, self.dtype)
        sizes = (self.width, self.blocks, self.heads, self.mlp_ratio, self.horizon * self.channels)
        encode = Encoders(coder, self.horizon, name="encoders")
        translate = Translator(*sizes, wrap, train, name="translator")

        latent, no_skip = encode(frames)
        if inputs.lesson:
            self._follow(inputs.lesson.progress)
            future = self._averaged(translate, latent)
            history, _ = self._averaged(encode, frames)
            loss = self._latent_loss(translate(history), encode, inputs.lesson, inputs.prior)
            self.sow("losses", "latent", loss)
        else:
            future = translate(latent)
        if self.is_initializing():
            self.put_variable("batch_stats", "averages", self._weights())
            self.put_variable("batch_stats", "progress", jnp.float32(-1))

        maps = [
            Decoder(*coder, 1, self.zero_head, name=f"decoder_{index}")(
                unfolded(features, self.channels), no_skip
            )
            for index, features in enumerate(future)
        ]
        return jnp.concatenate(maps, -1)[:, :, :rows, :columns].reshape(inputs.prior.shape)

    @property
    def _stride(self) -> int:
        return coder_stride(self.coder_layers, self.channels)

    def _latent_loss(
        self, future: Latent, encode: Encoders, lesson: Lesson, prior: Correction
    ) -> Float[Array, ""]:
        """The error from the code of what the decoders should give, where all of it was seen."""
        wanted, observed = (
            extended(x.reshape(*x.shape[:4], -1), self._stride, self.grid.wraps)
            for x in (jnp.where(lesson.observed, lesson.targets - prior, 0), lesson.observed)
        )
        code, _ = self._averaged(encode, wanted)
        squares = jnp.square(future.astype(jnp.float32) - code)
        whole = patches(observed, self._stride).reshape(
            *observed.shape[:2], *code.shape[2:4], -1, len(code)
        )
        whole = whole.all(4).transpose(0, 4, 2, 3, 1)
        return masked_mean(squares.swapaxes(0, 1), whole.repeat(self.channels, -1))

    def _weights(self) -> dict[str, Any]:
        return {name: self.variables["params"][name] for name in ("encoders", "translator")}

    def _follow(self, progress: Array) -> None:
        """Moves the averages towards the weights once a step, however many micro-batches it has."""
        rate = (1 - self.momentum) * (progress != self.get_variable("batch_stats", "progress"))
        averages = jax.tree.map(
            lambda average, weight: average + rate * (weight - average),
            self.get_variable("batch_stats", "averages"),
            jax.lax.stop_gradient(self._weights()),
        )
        self.put_variable("batch_stats", "averages", averages)
        self.put_variable("batch_stats", "progress", progress)

    @nn.nowrap
    def _averaged(self, part: nn.Module, x: Array) -> Any:
        """`part` with its averaged weights. What its BatchNorms learn from this is dropped."""
        module, variables = part.unbind()
        averages: dict[Any, Any] = self.get_variable("batch_stats", "averages")
        return module.apply({**variables, "params": averages[part.name]}, x, mutable="batch_stats")[
            0
        ]
