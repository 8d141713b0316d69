"""Depthwise convolution with kernels about as long as the map, such as 51 x 5."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops import reference
from jaxtec.ops.forms import choose
from jaxtec.ops.loops import along, stored
from jaxtec.ops.padding import modes, padding_matrix


@jax.jit(static_argnames="wrap")
def strip_conv(
    x: Float[Array, "batch lat lon channel"],
    kernel: Float[Array, "height width channel"],
    *,
    wrap: bool,
) -> Float[Array, "batch lat lon channel"]:
    """The same result as `depthwise_conv`, at a cost that the longer side does not raise."""
    return choose(
        x,
        kernel[None].astype(x.dtype),
        reference=partial(reference.depthwise_conv, wrap=wrap, dilation=1),
        cpu=partial(_banded, wrap=wrap),
    )


def _banded(x: Array, kernels: Array, *, wrap: bool) -> Array:
    """For each channel, one product of shifted copies with a matrix that holds the long side."""
    short, long = (1, 2) if kernels.shape[1] <= kernels.shape[2] else (2, 1)
    shifts, bands = (
        _taps(x.shape[axis], kernels.shape[axis], modes(wrap)[axis - 1]) for axis in (short, long)
    )
    order = (3, short, 0, long)
    channels, across, batch, length = (x.shape[axis] for axis in order)
    matrices = kernels.transpose(order).reshape(-1, len(bands)) @ bands.mT.reshape(len(bands), -1)
    copies = along(stored(x.transpose(order)), shifts.swapaxes(0, 1).reshape(-1, across), 1)
    copies = copies.reshape(channels, across, -1, batch, length).swapaxes(2, 3)
    product = copies.reshape(channels, across * batch, -1) @ matrices.reshape(channels, -1, length)
    return stored(product.reshape(channels, across, batch, length).transpose(np.argsort(order)))


def _taps(size: int, taps: int, mode: str) -> np.ndarray:
    """(tap, result cell, input cell): what each tap reads, padding included."""
    cells = np.arange(taps)[:, None] + np.arange(size)
    return padding_matrix(size, taps // 2, taps // 2, mode).astype(np.float32)[cells]
