"""One block of the translator."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec import ops
from jaxtec.models.layers import LayerNorm
from jaxtec.models.pmgc.branches import FastBranch, SlowBranch
from jaxtec.models.pmgc.fusion import GatedMLP, SoftmaxFusion
from jaxtec.models.pmgc.kernels import KernelAdaptation
from jaxtec.models.pmgc.modulation import BandTokens, GatedFiLM


class Block(nn.Module):
    """Slow and fast branches in parallel, fused, then a gated MLP: two residual updates.

    A branch whose sizes are None is left out; without a context nothing is modulated.
    """

    axial_sizes: tuple[int, ...] | None
    kernel_sizes: tuple[int, ...] | None
    bands: int
    prototypes: int
    fusion_groups: int
    hidden: int
    wrap: bool
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch lat lon feature"],
        context: Float[Array, "batch context"] | None,
    ) -> Float[Array, "batch lat lon feature"]:
        normed = LayerNorm(dtype=self.dtype, name="branch_norm")(features)
        sources = [normed]
        if self.axial_sizes:
            sources.append(SlowBranch(self.axial_sizes, self.wrap, self.dtype, name="slow")(normed))

        local, changes = normed, None
        if context is not None:
            tokens = BandTokens(self.bands, self.dtype, name="bands")(context)
            local = GatedFiLM(self.dtype, name="modulation")(normed, tokens)
            if self.kernel_sizes:
                changes = KernelAdaptation(
                    len(self.kernel_sizes), self.prototypes, self.dtype, name="adaptation"
                )(local, tokens)
        if self.kernel_sizes:
            local = FastBranch(self.kernel_sizes, self.wrap, self.dtype, name="fast")(
                local, changes
            )

        def updated(cells: Array, *sources: Array) -> Array:
            cells += SoftmaxFusion(self.fusion_groups, self.dtype, name="fusion")(sources)
            normed = LayerNorm(dtype=self.dtype, name="mlp_norm")(cells)
            return cells + GatedMLP(self.hidden, self.dtype, name="mlp")(normed)

        # Most of a block's work treats each cell on its own, so idle cores can share it.
        in_a_row = (x.reshape(len(x), 1, -1, x.shape[-1]) for x in (features, *sources, local))
        return ops.across_lanes(updated, *in_a_row, axis=2).reshape(features.shape)
