"""Winograd's convolution: a few matrix products, with about a quarter of the multiplications.

It uses no convolution primitive, whose gradient is very slow inside loops on a CPU.
Maps are (lat, lon, batch, channel) here, as `in_chunks` gives them.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxtec.ops.loops import along, linear, stored
from jaxtec.ops.padding import modes, padding_matrix

# Pairs of opposite sign keep the input transform sparse, and these pairs round least.
_FEW_POINTS, _MANY_POINTS = (0, 0.7, -0.7, 1.4, -1.4), (0, 1, -1, 0.5, -0.5, 2, -2)
MAX_TAPS = 5


class _Axis(NamedTuple):
    """Along one axis, each tile of the result is outputs @ ((inputs @ x) * (kernel @ k))."""

    inputs: np.ndarray  # (tile, point, cell), padding included
    kernel: np.ndarray  # (point, tap)
    outputs: np.ndarray  # (cell of a tile, point)


def _powers(points: int, terms: int) -> np.ndarray:
    """Evaluates a polynomial at so many points, the last of them infinity."""
    finite = (_FEW_POINTS if points <= 6 else _MANY_POINTS)[: points - 1]
    return np.vstack([np.vander(finite, terms, increasing=True), np.eye(terms)[-1]])


@cache
def _axis(size: int, taps: int, stride: int, mode: str) -> _Axis:
    """Toom-Cook for each phase of the stride, which sees every stride-th tap and cell."""
    length = -(-size // stride)
    tile = 3 if length % 4 and length % 3 == 0 and length < 24 else 4
    padded = padding_matrix(size, taps // 2, taps + stride * tile, mode)
    starts = stride * np.arange(0, length, tile)[:, None]
    parts = []
    for phase in range(min(stride, taps)):
        own = np.eye(taps)[phase::stride]
        points = tile + len(own) - 1
        cells = padded[starts + phase + stride * np.arange(points)]
        if len(own) == 1:
            parts.append((cells, own.repeat(tile, axis=0), np.eye(tile)))
        else:
            interpolate = np.linalg.inv(_powers(points, points)).T.round(12)
            kernel, outputs = _powers(points, len(own)) @ own, _powers(points, tile).T
            parts.append((interpolate @ cells, kernel, outputs))
    return _Axis(*map(np.concatenate, zip(*parts, strict=True), (1, 0, 1)))


@dataclass(frozen=True)
class Tiling:
    """The stages of one convolution, apart, so that callers can share and hoist them:

    untiled(tiles(product(inputs(x), kernel(k))))
    """

    grid: tuple[int, ...]
    taps: tuple[int, ...]
    wrap: bool
    stride: int = 1

    @property
    def _axes(self) -> list[_Axis]:
        return [
            _axis(size, taps, self.stride, mode)
            for size, taps, mode in zip(self.grid, self.taps, modes(self.wrap), strict=True)
        ]

    @property
    def output_grid(self) -> tuple[int, ...]:
        return tuple(-(-size // self.stride) for size in self.grid)

    def inputs(
        self, x: Float[Array, "lat lon batch channel"]
    ) -> Float[Array, "i j down across batch channel"]:
        lat, lon = (axis.inputs for axis in self._axes)
        rows = x.reshape(*self.grid, -1)
        for axis, matrix in enumerate((lat, lon)):
            rows = along(stored(rows), matrix.reshape(-1, self.grid[axis]), axis)
        tiles = rows.reshape(*lat.shape[:2], *lon.shape[:2], -1).transpose(1, 3, 0, 2, 4)
        return stored(tiles.reshape(-1, rows.shape[-1])).reshape(*tiles.shape[:4], *x.shape[2:])

    def kernel(
        self, kernel: Float[Array, "height width channel feature"]
    ) -> Float[Array, "i j channel feature"]:
        return _both_axes(kernel, *(axis.kernel for axis in self._axes))

    @staticmethod
    def product(
        inputs: Float[Array, "i j down across batch channel"],
        kernel: Float[Array, "i j channel feature"],
    ) -> Float[Array, "i j down across batch feature"]:
        kernels = kernel.reshape(-1, *kernel.shape[2:])
        flat = inputs.reshape(len(kernels), -1, inputs.shape[-1]) @ kernels
        return flat.reshape(*inputs.shape[:-1], -1)

    def tiles(
        self, product: Float[Array, "i j down across batch feature"]
    ) -> Float[Array, "row column down across batch feature"]:
        """The result, ordered by the cell within a tile. Edge tiles may reach past the map."""
        return _both_axes(product, *(axis.outputs for axis in self._axes))

    def untiled(
        self, tiles: Float[Array, "row column down across batch feature"]
    ) -> Float[Array, "lat lon batch feature"]:
        rows, columns, down, across, *rest = tiles.shape
        cells = tiles.reshape(rows, columns, down, across, -1).transpose(2, 0, 3, 1, 4)
        lat, lon = self.output_grid
        return cells.reshape(down * rows, across * columns, *rest)[:lat, :lon]


def _both_axes(x: Array, lat: np.ndarray, lon: np.ndarray) -> Array:
    """Applies small dense matrices to the two leading axes, as one matrix product."""
    flat = x.reshape(lat.shape[1] * lon.shape[1], -1)
    flat = linear(lambda x, both: jnp.matmul(both.astype(x.dtype), x), flat, np.kron(lat, lon))
    return flat.reshape(len(lat), len(lon), *x.shape[2:])
