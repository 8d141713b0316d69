"""The slow and fast branches of a block."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtec import ops
from jaxtec.models.layers import depthwise_init
from jaxtec.models.pmgc.kernels import assemble


class SlowBranch(nn.Module):
    """DWConv_W(DWConv_H(Z)): long depthwise kernels along meridians, then along parallels."""

    sizes: tuple[int, ...]
    wrap: bool
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch lat lon feature"]
    ) -> Float[Array, "batch lat lon feature"]:
        width = features.shape[-1]
        meridional = self.param("meridional", depthwise_init, (self.sizes[0], width))
        zonal = self.param("zonal", depthwise_init, (self.sizes[1], width))
        features = ops.axial_conv(features, meridional, axis="lat", wrap=self.wrap)
        return ops.axial_conv(features, zonal, axis="lon", wrap=self.wrap)


class FastBranch(nn.Module):
    """sum_k alpha_k (W_k Z): depthwise kernels of several sizes, weighted by a router."""

    sizes: tuple[int, ...]
    wrap: bool
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch lat lon feature"],
        changes: Float[Array, "batch path 3 3"] | None = None,
    ) -> Float[Array, "batch lat lon feature"]:
        weights = nn.softmax(nn.Dense(len(self.sizes), dtype=self.dtype, name="router")(features))
        total = jnp.zeros_like(features)
        for path, size in enumerate(self.sizes):
            shape = (size, size, features.shape[-1])
            kernel = self.param(f"kernel_{path}", depthwise_init, shape)
            if changes is None:
                filtered = ops.depthwise_conv(features, kernel, wrap=self.wrap)
            else:
                kernels = assemble(kernel, changes[:, path])
                filtered = ops.per_sample_depthwise_conv(features, kernels, wrap=self.wrap)
            total += weights[..., path, None] * filtered
        return total
