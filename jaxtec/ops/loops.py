"""The loops that the CPU forms are built from, written so that XLA vectorises them."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce

import jax
import numpy as np
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array

# One paper-size frame. A chunk's intermediates are about ten times this and stay in cache.
CHUNK_VALUES = 72 * 72 * 64
TERMS = 21  # spelt out in one loop; more would spill registers and slow the compiler


@jax.custom_vjp
def stored(x: Array) -> Array:
    """`x` and its cotangent, written to memory in this shape rather than fused into readers.

    XLA otherwise recomputes a value for every use, and loops over the reader's shape.
    This is an opaque call because JAX 0.10 drops `optimization_barrier` before it fuses.
    """
    return set_xla_metadata(_identity(x), inlineable="false")


stored.defvjp(lambda x: (stored(x), None), lambda _, cotangent: (stored(cotangent),))
_identity = jax.jit(lambda x: x)


def take(x: Array, positions: np.ndarray, axis: int) -> Array:
    """A bare gather: `jnp.take` adds checks that stop it from being a plain loop."""
    index = (slice(None),) * axis + (positions.astype(np.int32),)
    return x.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def total(terms: Iterable[Array]) -> Array:
    """`sum` without its leading zero, which XLA would have to add."""
    return reduce(operator.add, terms)


def along(x: Array, matrix: np.ndarray, axis: int) -> Array:
    """Applies a constant matrix with few entries a row to one axis, in a single loop."""

    def apply(x: Array, matrix: np.ndarray) -> Array:
        terms = max(1, np.count_nonzero(matrix, axis=1).max())
        sources = np.argsort(matrix == 0, axis=1, kind="stable")[:, :terms]
        weights = np.take_along_axis(matrix, sources, axis=1).astype(x.dtype)
        column = (-1,) + (1,) * (x.ndim - axis - 1)
        return total(
            take(x, source, axis) * weight.reshape(column)
            for source, weight in zip(sources.T, weights.T, strict=True)
        )

    return linear(apply, x, matrix)


def linear(apply: Callable[[Array, np.ndarray], Array], x: Array, matrix: np.ndarray) -> Array:
    """`apply(x, matrix)`, whose gradient is the same code with the transposed matrix.

    Autodiff would turn gathers into scatters, and products into slower, transposed ones.
    """
    function = jax.custom_vjp(lambda x: apply(x, matrix))
    function.defvjp(lambda x: (function(x), None), lambda _, g: (linear(apply, g, matrix.T),))
    return function(x)


def chunk_size(count: int, limit: int) -> int:
    """The largest that divides `count` and is within `limit`, or else one."""
    return next((size for size in range(min(limit, count), 1, -1) if count % size == 0), 1)


def in_chunks(function: Callable[..., Array], limit: int, *batches: Array) -> Array:
    """Maps `function` over equal chunks of at most `limit` samples, one after another.

    The batches are (batch, lat, lon, channel). `function` takes and returns
    (lat, lon, chunk, channel), which has long contiguous rows even where channels are few.
    """
    count = len(batches[0])
    size = chunk_size(count, limit)

    def apply(chunks: list[Array]) -> Array:
        return function(*(chunk.transpose(1, 2, 0, 3) for chunk in chunks)).transpose(2, 0, 1, 3)

    if size == count:
        return apply(list(batches))
    results = lax.map(apply, [x.reshape(-1, size, *x.shape[1:]) for x in batches])
    return results.reshape(count, *results.shape[2:])
