"""Shares one sample's work among CPU devices that the batch leaves idle.

Two cores that each run half of the frames keep their data in their own caches. Two cores that
split every small operation pass it back and forth, and can be slower than one.
"""

from collections.abc import Callable

import jax
from jax import lax
from jaxtyping import Array

from jaxtec.sharding import LANE_AXIS


def across_lanes(function: Callable[..., Array], *arrays: Array, axis: int = 0) -> Array:
    """`function(*arrays)`, for a function that treats each index of `axis` on its own.

    Under `shard_map` with a lane axis, each lane computes one part and receives the others.
    A gradient is then right once it is averaged over the lanes.
    """
    mesh, length = jax.sharding.get_abstract_mesh(), arrays[0].shape[axis]
    lanes = mesh.shape[LANE_AXIS] if LANE_AXIS in mesh.manual_axes else 1
    if lanes == 1 or length % lanes:
        return function(*arrays)
    size = length // lanes
    start = lax.axis_index(LANE_AXIS) * size
    part = function(*(lax.dynamic_slice_in_dim(x, start, size, axis) for x in arrays))
    return lax.all_gather(part, LANE_AXIS, axis=axis, tiled=True)
