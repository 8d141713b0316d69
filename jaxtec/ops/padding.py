"""Padding of maps on the sphere or the plane."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops.loops import along, stored


def modes(wrap: bool) -> tuple[Any, Any]:
    """How latitude and longitude are padded, in `np.pad`'s words."""
    return ("edge", "wrap") if wrap else ("constant", "constant")


def pad(
    x: Float[Array, "batch lat lon channel"], rows: int, columns: int, *, wrap: bool
) -> Float[Array, "batch padded_lat padded_lon channel"]:
    """Pads each side: circular in longitude and replicated in latitude if `wrap`, else zeros."""
    none, (lat, lon) = (0, 0), modes(wrap)
    x = jnp.pad(x, (none, none, (columns, columns), none), lon)
    return jnp.pad(x, (none, (rows, rows), none, none), lat)


def padding_matrix(size: int, before: int, after: int, mode: Any) -> np.ndarray:
    """The padding of one axis as a linear map."""
    return np.pad(np.eye(size), ((before, after), (0, 0)), mode)


def with_margins(x: Array, margins: tuple[int, ...], modes: tuple[str, str]) -> Array:
    """`pad` as a single loop, for the CPU forms."""
    x = stored(x)
    for axis, margin, mode in zip((1, 2), margins, modes, strict=True):
        if margin:
            x = along(x, padding_matrix(x.shape[axis], margin, margin, mode), axis)
    return stored(x)
