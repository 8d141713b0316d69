"""Dynamic kernels: shared prototypes, mixed for each sample from the global context."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


class KernelAdaptation(nn.Module):
    """sum_d a_{b,k,d} K_d: the 3 x 3 that each sample adds to each path's kernels."""

    paths: int  # K_S
    prototypes: int  # D
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch lat lon feature"],
        tokens: Float[Array, "batch band context"],
    ) -> Float[Array, "batch path 3 3"]:
        batch, _, _, width = features.shape
        pixels = features.reshape(batch, -1, width)
        scores = nn.Dense(1, use_bias=False, dtype=self.dtype, name="attention")(pixels)
        pooled = jnp.einsum("bp,bpc->bc", nn.softmax(scores[..., 0]), pixels)
        global_context = jnp.concatenate([tokens.mean(axis=1), pooled], axis=-1)  # u_global
        predict = nn.Dense(self.paths * self.prototypes, dtype=self.dtype, name="coefficients")
        coefficients = jnp.tanh(predict(global_context)).reshape(batch, self.paths, -1)
        prototypes = self.param("prototypes", nn.initializers.normal(0.05), (self.prototypes, 3, 3))
        return jnp.einsum("bkd,dij->bkij", coefficients, prototypes.astype(self.dtype))


def assemble(
    base: Float[Array, "size size feature"], changes: Float[Array, "batch 3 3"]
) -> Float[Array, "batch size size feature"]:
    """Each sample's kernel: its 3 x 3 change, added to the centre of every channel's base."""
    margin = (base.shape[0] - 3) // 2
    return jax.vmap(lambda change: base + jnp.pad(change, margin)[..., None])(changes)
