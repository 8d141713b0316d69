"""Latitudinally structured gated modulation."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.models.layers import LayerNorm, gelu


class BandTokens(nn.Module):
    """R_M = phi(Norm(v_ctx e_M)): what the drivers mean for each band of latitude."""

    bands: int  # M
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, context: Float[Array, "batch context"]
    ) -> Float[Array, "batch band context"]:
        shape = (self.bands, context.shape[-1])
        embeddings = self.param("embeddings", nn.initializers.normal(1.0), shape)
        return gelu(LayerNorm(dtype=self.dtype, name="norm")(context[:, None] * embeddings))


class GatedFiLM(nn.Module):
    """Z gamma + beta, from each row's band token and each pixel's content gates (A)."""

    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch lat lon feature"],
        tokens: Float[Array, "batch band context"],
    ) -> Float[Array, "batch lat lon feature"]:
        _, rows, _, width = features.shape
        gates = nn.sigmoid(nn.Dense(width, dtype=self.dtype, name="gates")(features))
        film = nn.Dense(2 * width, dtype=self.dtype, name="film")(tokens)
        band_of_row = (2 * np.arange(rows) + 1) * tokens.shape[1] // (2 * rows)
        scale, shift = jnp.split(film[:, band_of_row, None], 2, axis=-1)
        return features * (1 + gates * scale) + gates * shift
