"""Grouped Spatial Softmax Fusion (GSSF) and the gated MLP that follows it."""

from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec.models.layers import gelu


class SoftmaxFusion(nn.Module):
    """Mixes its sources with a softmax at each pixel and for each group of channels."""

    groups: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, sources: Sequence[Float[Array, "batch lat lon feature"]]
    ) -> Float[Array, "batch lat lon feature"]:
        shape = sources[0].shape
        scores = nn.Dense(len(sources) * self.groups, dtype=self.dtype, name="scores")(sum(sources))
        weights = nn.softmax(scores.reshape(*shape[:-1], len(sources), self.groups), axis=-2)
        fused = sum(
            weights[..., index, :, None] * source.reshape(*shape[:-1], self.groups, -1)
            for index, source in enumerate(sources)
        )
        return nn.Dense(shape[-1], dtype=self.dtype, name="project")(jnp.reshape(fused, shape))


class GatedMLP(nn.Module):
    """W_out (GELU(W_gate Z) W_value Z) at each pixel."""

    hidden: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch lat lon feature"]
    ) -> Float[Array, "batch lat lon feature"]:
        gate = nn.Dense(self.hidden, dtype=self.dtype, name="gate")(features)
        value = nn.Dense(self.hidden, dtype=self.dtype, name="value")(features)
        return nn.Dense(features.shape[-1], dtype=self.dtype, name="project")(gelu(gate) * value)
