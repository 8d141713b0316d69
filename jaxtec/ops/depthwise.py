"""Convolutions that filter each channel on its own."""

from functools import partial
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.loops import TERMS, along, stored, take, total
from jaxtec.ops.padding import modes, padding_matrix, with_margins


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


@jax.jit(static_argnames=("wrap", "dilation"))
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
        cpu=lambda x, kernels: _filtered(x, kernels, wrap, dilation),
    )


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _filtered(x: Array, kernels: Array, wrap: bool, dilation: int) -> Array:
    return _forward(x, kernels, wrap, dilation)[0]


def _forward(x: Array, kernels: Array, wrap: bool, dilation: int) -> tuple[Array, tuple]:
    padded = with_margins(x, _reach(kernels, dilation), modes(wrap))
    return _correlated(padded, kernels, dilation, 1), (padded, kernels)


def _backward(wrap: bool, dilation: int, saved: tuple, cotangent: Array) -> tuple[Array, Array]:
    """Both gradients are correlations too, with other operands in the kernel's place."""
    padded, kernels = saved
    for_kernels = _correlated(padded, cotangent, 1, dilation)
    if len(kernels) == 1:
        for_kernels = stored(for_kernels).sum(0, keepdims=True)

    (rows, columns), (lat, lon) = _reach(kernels, dilation), modes(wrap)
    beyond = rows if wrap else 0  # rows of padding, whose gradient belongs to the edge rows
    spread = with_margins(cotangent, (rows + beyond, columns), ("constant", lon))
    for_x = _correlated(spread, kernels[:, ::-1, ::-1], dilation, 1)
    if beyond:
        for_x = along(stored(for_x), padding_matrix(cotangent.shape[1], rows, rows, lat).T, 1)
    return for_x, for_kernels


_filtered.defvjp(_forward, _backward)


def _reach(kernels: Array, dilation: int) -> tuple[int, ...]:
    return tuple(size // 2 * dilation for size in kernels.shape[1:3])


def _correlated(x: Array, weights: Array, dilation: int, stride: int) -> Array:
    """result[p] = sum over q of x[p * stride + q * dilation] * weights[q], on both axes."""
    batch, rows, columns, channels = x.shape
    height, width = weights.shape[1:3]
    cells = np.arange(rows * columns).reshape(rows, columns)
    taps = cells[: height * dilation : dilation, : width * dilation : dilation].ravel()
    starts = cells[
        : rows - (height - 1) * dilation : stride, : columns - (width - 1) * dilation : stride
    ]

    # XLA does not vectorise a reduction that gathers, so each loop spells out a group of terms.
    groups = -(-taps.size // TERMS)
    spare = -taps.size % groups
    offsets: np.ndarray = np.pad(taps, (0, spare)).reshape(groups, -1, 1)
    weights = jnp.pad(weights.reshape(len(weights), -1, channels), ((0, 0), (0, spare), (0, 0)))
    weights = stored(weights).reshape(len(weights), groups, -1, 1, channels)
    flat = x.reshape(batch, -1, channels)
    sums = total(
        take(flat, offsets[:, term] + starts.ravel(), 1) * weights[:, :, term]
        for term in range(offsets.shape[1])
    )
    return stored(sums).sum(1).reshape(batch, *starts.shape, channels)
