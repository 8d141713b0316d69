"""Convolution and the Haar transform over latitude, longitude and time."""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxtec.ops.dense import conv
from jaxtec.ops.forms import choose
from jaxtec.ops.padding import pad

_HAAR = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 3) / 8**0.5
_RUN_FEATURES = 48  # fewer leave vector lanes idle; more multiply too many zeros


@jax.jit(static_argnames="wrap")
def volume_conv(
    x: Float[Array, "batch lat lon time channel"],
    kernel: Float[Array, "3 3 3 group_channel feature"],
    *,
    wrap: bool,
) -> Float[Array, "batch lat lon time feature"]:
    """Dense or grouped, as the kernel's input axis implies. Time is padded with zeros."""
    return choose(
        x,
        kernel.astype(x.dtype),
        reference=partial(_plain, wrap=wrap),
        cpu=partial(_in_runs, wrap=wrap),
    )


def _plain(x: Array, kernel: Array, *, wrap: bool) -> Array:
    padded = pad(x.reshape(*x.shape[:3], -1), 1, 1, wrap=wrap)
    return lax.conv_general_dilated(
        padded.reshape(*padded.shape[:3], *x.shape[3:]),
        kernel,
        window_strides=(1, 1, 1),
        padding=((0, 0), (0, 0), (1, 1)),
        dimension_numbers=("NHWDC", "HWDIO", "NHWDC"),
        feature_group_count=x.shape[-1] // kernel.shape[3],
    )


def _in_runs(x: Array, kernel: Array, *, wrap: bool) -> Array:
    """A 2D convolution for each run of frames, which reads one more frame at either end."""
    batch, rows, columns, time, channels = x.shape
    groups, features = channels // kernel.shape[3], kernel.shape[4]
    most = max(1, _RUN_FEATURES // features)
    run = max(size for size in range(1, most + 1) if time % size == 0)

    bands = np.stack([np.eye(run + 2, run, -tap, x.dtype) for tap in range(3)])
    members = np.eye(groups, dtype=x.dtype).repeat(features // groups, axis=1)
    banded = jnp.einsum("ijtcf,tab,gf->ijagcbf", kernel, bands, members)

    flat = jnp.pad(x.reshape(batch, rows, columns, -1), [(0, 0)] * 3 + [(channels, channels)])
    starts = range(0, time * channels, run * channels)
    runs = jnp.concatenate([flat[..., start : start + (run + 2) * channels] for start in starts])
    results = conv(runs, banded.reshape(3, 3, -1, run * features), wrap=wrap)
    results = jnp.moveaxis(results.reshape(-1, batch, *results.shape[1:]), 0, 3)
    return results.reshape(batch, rows, columns, time, features)


def haar(
    x: Float[Array, "batch lat lon time channel"],
) -> list[Float[Array, "batch half_lat half_lon time channel"]]:
    """The orthonormal Haar transform as four spatial bands: low, and high along longitude,
    latitude and both. Each holds its temporally low frames and then its high ones."""
    batch, rows, columns, time, channels = x.shape
    pairs = x.reshape(batch, rows // 2, 2, columns // 2, 2, time // 2, 2, channels)
    bands = _HAAR.astype(x.dtype) @ pairs.transpose(2, 4, 6, 0, 1, 3, 5, 7).reshape(8, -1)
    bands = jnp.moveaxis(bands.reshape(4, 2, batch, rows // 2, columns // 2, -1), 1, 4)
    return list(bands.reshape(4, batch, rows // 2, columns // 2, time, channels))


def inverse_haar(
    bands: list[Float[Array, "batch half_lat half_lon time channel"]],
) -> Float[Array, "batch lat lon time channel"]:
    batch, rows, columns, time, channels = bands[0].shape
    stacked = jnp.moveaxis(jnp.stack(bands).reshape(4, batch, rows, columns, 2, -1), 4, 1)
    pairs = _HAAR.T.astype(stacked.dtype) @ stacked.reshape(8, -1)
    pairs = pairs.reshape(2, 2, 2, batch, rows, columns, time // 2, channels)
    return pairs.transpose(3, 4, 0, 5, 1, 6, 2, 7).reshape(batch, 2 * rows, -1, time, channels)
