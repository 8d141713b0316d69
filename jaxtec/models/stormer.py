"""Stormer: a vision transformer that forecasts the change over a given lead."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtec.errors import JaxtecError
from jaxtec.models.layers import (
    Frames,
    LayerNorm,
    Pointwise,
    extended,
    patches,
    require_heads,
    unpatched,
)
from jaxtec.models.network import Correction, Network, NetworkInputs

Tokens = Float[Array, "batch token feature"]
Condition = Float[Array, "batch feature"]

_LEAD_UNIT = 10
_small = nn.initializers.normal(0.02)
_ZeroDense = partial(nn.Dense, kernel_init=nn.initializers.zeros)


class Embedding(nn.Module):
    """Embeds the patches of each variable apart, and merges the variables with one learned query.

    Every channel of every frame is a variable.
    """

    width: int
    heads: int
    patch: int

    @nn.compact
    def __call__(self, frames: Frames) -> Tokens:
        variables = jnp.moveaxis(frames, 4, 2).reshape(len(frames), -1, *frames.shape[2:4], 1)
        squares = patches(variables, self.patch)
        batch, count, rows, columns, values = squares.shape
        start = nn.initializers.lecun_normal(in_axis=-2, out_axis=-1, batch_axis=0)
        by_head = nn.initializers.lecun_normal(in_axis=0, out_axis=(1, 2))
        head = (self.heads, self.width // self.heads)
        kernel, identity, query, keys, merge, position = (
            self.param(name, init, shape).astype(frames.dtype)
            for name, init, shape in (
                ("kernel", start, (count, values, self.width)),
                ("variable", _small, (count, self.width)),
                ("query", _small, head),
                ("keys", by_head, (self.width, *head)),
                ("values", by_head, (self.width, *head)),
                ("position", _waves, (rows, columns, self.width)),
            )
        )
        # With a single query, keys and values fold into the kernel: no token per variable is made.
        kernel = jnp.concatenate([kernel, identity[:, None]], 1)
        squares = squares.reshape(batch, count, -1, values)
        squares = jnp.concatenate([squares, jnp.ones_like(squares[..., :1])], -1)
        probe = kernel @ jnp.einsum("fhd,hd->fh", keys, query) / head[1] ** 0.5
        shares = nn.softmax(jnp.einsum("bvnp,vph->bvnh", squares, probe), axis=1)
        weighted = jnp.einsum("bvnh,bvnp->hbnvp", shares, squares)
        merged = jnp.einsum("hbnvp,vphd->bnhd", weighted, jnp.tensordot(kernel, merge, 1))
        tokens = Pointwise(self.width, name="out")(merged.reshape(batch, -1, self.width))
        tokens += position.reshape(-1, self.width)
        return LayerNorm(dtype=frames.dtype, name="norm")(tokens)


class Block(nn.Module):
    """adaLN-Zero: the lead shifts, scales and gates attention and MLP, which start shut."""

    heads: int
    mlp_ratio: int

    @nn.compact
    def __call__(self, x: Tokens, lead: Condition) -> tuple[Tokens, None]:
        batch, tokens, width = x.shape
        settings = _ZeroDense(6 * width, dtype=x.dtype, name="modulation")(nn.silu(lead))
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = jnp.split(settings[:, None], 6, -1)
        norm = nn.LayerNorm(use_bias=False, use_scale=False, dtype=x.dtype)

        y = Pointwise(3 * width, name="projection")(norm(x) * (1 + scale) + shift)
        queries, keys, values = y.reshape(batch, tokens, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = (queries / queries.shape[-1] ** 0.5) @ keys.mT
        y = nn.softmax(scores.astype(jnp.float32)).astype(x.dtype) @ values
        x += gate * Pointwise(width, name="out")(y.swapaxes(1, 2).reshape(x.shape))

        y = Pointwise(self.mlp_ratio * width, name="widen")(norm(x) * (1 + mlp_scale) + mlp_shift)
        return x + mlp_gate * Pointwise(width, name="narrow")(nn.gelu(y)), None


class Transformer(nn.Module):
    """The change of each patch over one lead."""

    depth: int
    heads: int
    mlp_ratio: int
    outputs: int

    @nn.compact
    def __call__(
        self, tokens: Tokens, leads: Int[Array, " batch"]
    ) -> tuple[Tokens, Float[Array, "batch token output"]]:
        width, dtype = tokens.shape[-1], tokens.dtype
        embed = nn.Dense(width, dtype=dtype, bias_init=nn.initializers.normal(1), name="lead")
        lead = embed(leads[:, None] / _LEAD_UNIT)
        blocks = nn.scan(
            Block,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=nn.broadcast,
            length=self.depth,
        )
        x, _ = blocks(self.heads, self.mlp_ratio, name="blocks")(tokens, lead)
        settings = _ZeroDense(2 * width, dtype=dtype, name="modulation")(nn.silu(lead))
        shift, scale = jnp.split(settings[:, None], 2, -1)
        return tokens, _ZeroDense(self.outputs, name="head")(x * (1 + scale) + shift)


class Stormer(Network):
    """Runs once for each lead of a forecast, and trains on leads drawn at random.

    The defaults are the authors' size, on patches twice as wide.
    """

    patch: int = 4
    width: int = 1024
    depth: int = 24
    heads: int = 16
    mlp_ratio: int = 4
    drawn_leads: int = 1  # for each training sample
    zero_head: bool = False  # the change is from the prior, and not from the newest frame

    @nn.compact
    def __call__(self, inputs: NetworkInputs, train: bool = False) -> Correction:
        require_heads(self.width, self.heads)
        history = self.recent(inputs)
        batch, _, rows, columns, channels = history.shape
        frames = extended(history, self.patch, self.grid.wraps).astype(self.dtype)
        tokens = Embedding(self.width, self.heads, self.patch, name="embedding")(frames)

        leads = jnp.broadcast_to(jnp.arange(self.horizon), (batch, self.horizon))
        if inputs.lesson:
            observed = inputs.lesson.observed.reshape(batch, self.horizon, -1).any(-1)
            draws = inputs.lesson.uniform(self.horizon)
            leads, weights = draw_leads(draws, observed, self.drawn_leads)
            self.sow("weights", "leads", jnp.expand_dims(weights, range(2, inputs.prior.ndim)))
        each_lead = nn.scan(
            Transformer,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=1,
            out_axes=1,
        )
        outputs = self.patch**2 * channels
        transformer = each_lead(self.depth, self.heads, self.mlp_ratio, outputs, name="transformer")
        _, changes = transformer(tokens, leads + 1)
        if inputs.lesson:
            places = jax.nn.one_hot(leads, self.horizon)
            changes = jnp.einsum("bkl,bknp->blnp", places, changes, precision="highest")

        squares = changes.reshape(batch, self.horizon, frames.shape[2] // self.patch, -1, outputs)
        changes = unpatched(squares, self.patch)[:, :, :rows, :columns]
        if self.zero_head:
            return changes.reshape(inputs.prior.shape)
        return (history[:, -1:] + changes).reshape(inputs.prior.shape) - inputs.prior

    @nn.nowrap
    def require_use_of_prior(self) -> None:
        if not self.zero_head:
            raise JaxtecError(
                "Stormer forecasts the change from the newest frame, so it would ignore "
                "model.prior. Set network.zero_head=true to correct the prior, or model.prior=none."
            )


def draw_leads(
    uniform: Float[Array, "batch lead"], observed: Bool[Array, "batch lead"], count: int
) -> tuple[Int[Array, "batch drawn"], Float[Array, "batch lead"]]:
    """Observed leads at random, and weights that make their loss an estimate of all leads' loss."""
    horizon = observed.shape[1]
    _, leads = jax.lax.top_k(observed + uniform, min(count, horizon))
    drawn = jax.nn.one_hot(leads, horizon).sum(1) * observed
    return leads, drawn * (observed.sum(1) / jnp.maximum(drawn.sum(1), 1))[:, None]


def _waves(_key: Array, shape: tuple[int, int, int]) -> Array:
    """Positions start as sines and cosines of the row and the column."""
    feature = np.arange(shape[2])
    places = np.moveaxis(np.indices(shape[:2]), 0, -1)[..., feature % 2]
    angles = places / 1e4 ** (feature // 4 * 4 / shape[2]) + feature // 2 % 2 * np.pi / 2
    return jnp.asarray(np.sin(angles), jnp.float32)
