"""A tree's small arrays as one vector.

Most parameters are small. One by one, each costs the optimiser several loops to compile and launch.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxtec.ops.loops import stored

_SMALL = 2**15  # values; copying a larger array would cost more than it saves


def bundled(tree: Any) -> list[Any]:
    """The vector, then the large arrays. NumPy arrays stay on the host."""
    leaves = jax.tree.leaves(tree)
    small = [np.zeros(0, np.float32), *(leaf.ravel() for leaf in leaves if leaf.size <= _SMALL)]
    on_host = all(isinstance(leaf, np.ndarray) for leaf in small)
    vector = np.concatenate(small) if on_host else stored(jnp.concatenate(small))
    return [vector, *(leaf for leaf in leaves if leaf.size > _SMALL)]


def unbundled(bundles: list[Any], like: Any) -> Any:
    """The inverse of `bundled`, for a tree with the shapes of `like`."""
    vector, *large = bundles
    vector, start = vector if isinstance(vector, np.ndarray) else stored(vector), 0

    def next_leaf(leaf: Any) -> Any:
        nonlocal start
        if leaf.size > _SMALL:
            return large.pop(0)
        start += leaf.size
        return vector[start - leaf.size : start].reshape(leaf.shape)

    return jax.tree.map(next_leaf, like)
