"""Padding of maps on the sphere or the plane."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def pad(
    x: Float[Array, "batch lat lon channel"], rows: int, columns: int, *, wrap: bool
) -> Float[Array, "batch padded_lat padded_lon channel"]:
    """Pads each side: circular in longitude and replicated in latitude if `wrap`, else zeros."""
    none = (0, 0)
    x = jnp.pad(x, (none, none, (columns, columns), none), "wrap" if wrap else "constant")
    return jnp.pad(x, (none, (rows, rows), none, none), "edge" if wrap else "constant")
