"""Convolutions that filter each channel on its own."""

from functools import partial
from typing import Literal

import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.padding import pad


def depthwise_conv(
    x: Float[Array, "batch lat lon channel"],
    kernel: Float[Array, "height width channel"],
    *,
    wrap: bool,
    dilation: int = 1,
) -> Float[Array, "batch lat lon channel"]:
    return per_sample_depthwise_conv(x, kernel[None], wrap=wrap, dilation=dilation)


def axial_conv(
    x: Float[Array, "batch lat lon channel"],
    kernel: Float[Array, "taps channel"],
    *,
    axis: Literal["lat", "lon"],
    wrap: bool,
) -> Float[Array, "batch lat lon channel"]:
    """A depthwise convolution along one axis."""
    return depthwise_conv(x, kernel[:, None] if axis == "lat" else kernel[None], wrap=wrap)


def per_sample_depthwise_conv(
    x: Float[Array, "batch lat lon channel"],
    kernels: Float[Array, "#batch height width channel"],
    *,
    wrap: bool,
    dilation: int = 1,
) -> Float[Array, "batch lat lon channel"]:
    return choose(
        x,
        kernels.astype(x.dtype),
        reference=partial(reference.depthwise_conv, wrap=wrap, dilation=dilation),
        cpu=partial(_shifted_products, wrap=wrap, dilation=dilation),
    )


def _shifted_products(x: Array, kernels: Array, *, wrap: bool, dilation: int) -> Array:
    height, width = kernels.shape[1:3]
    padded = pad(x, height // 2 * dilation, width // 2 * dilation, wrap=wrap)
    return sum(
        padded[:, i * dilation :, j * dilation :][:, : x.shape[1], : x.shape[2]]
        * kernels[:, i, j, None, None]
        for i, j in np.ndindex(height, width)
    )
