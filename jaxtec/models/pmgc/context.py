"""Parametric Context Encoding (PCE): the drivers' history as one vector."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxtec.models.layers import gelu


class ContextEncoder(nn.Module):
    """Embeds each hour's drivers and pools the hours with several learned queries (v_ctx)."""

    width: int
    queries: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, drivers: Float[Array, "batch time driver"], known: Bool[Array, "batch time driver"]
    ) -> Float[Array, "batch context"]:
        batch, time, _ = drivers.shape
        age = jnp.arange(time - 1, -1, -1, dtype=jnp.float32)
        position = jnp.broadcast_to(age[:, None] / time, (batch, time, 1))
        # Flagging what is missing, not what is known, leaves complete rows centred on zero.
        hours = jnp.concatenate([jnp.where(known, drivers, 0), ~known, position], axis=-1)
        tokens = gelu(nn.Dense(self.width, dtype=self.dtype, name="embed")(hours))

        queries = self.param("queries", nn.initializers.normal(0.5), (self.queries, self.width))
        # The queries start with memories of 1, 4, 16, ... hours, so a storm's onset is not
        # averaged away before attention has been learned.
        log_decay = self.param("log_decay", lambda _: -jnp.log(4.0) * jnp.arange(self.queries))
        scores = jnp.einsum("qc,btc->bqt", queries.astype(self.dtype), tokens) / self.width**0.5
        weights = nn.softmax(scores - jnp.exp(log_decay)[:, None] * age).astype(self.dtype)
        pooled = jnp.einsum("bqt,btc->bqc", weights, tokens).reshape(batch, -1)
        return nn.Dense(self.width, dtype=self.dtype, name="merge")(pooled)
