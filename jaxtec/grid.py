"""Latitude-longitude grids, and the solar and magnetic geometry on them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from jaxtec.errors import JaxtecError

DIPOLE_POLE = (80.59, -72.68)  # IGRF-14 at 2020; it drifts half a degree in ten years
_SAME_DEGREES = 1e-4


@dataclass(frozen=True)
class Grid:
    """Distinct cells, north to south and west to east: the seam column appears once."""

    lat: tuple[float, ...]
    lon: tuple[float, ...]

    @classmethod
    def of(cls, lat: ArrayLike, lon: ArrayLike) -> Self:
        """The grid of these axes, whatever their order and longitude convention."""
        rows = np.unique(np.round(np.asarray(lat, float), 4))[::-1]
        columns = np.unique(np.round((np.asarray(lon, float) + 180) % 360 - 180, 4))
        gaps = np.diff(columns, append=columns[0] + 360)
        if gaps.max() > gaps[-1] + 10 * _SAME_DEGREES:  # a region across the date line
            columns = np.sort(np.where(columns <= columns[gaps.argmax()], columns + 360, columns))
        return cls(tuple(rows.tolist()), tuple(columns.tolist()))

    @classmethod
    def regular(cls, lat_step: float = 2.5, lon_step: float = 5.0) -> Self:
        """A global grid without the poles; by default the 71 x 72 of IONEX products."""
        rows = 90 - lat_step * np.arange(1, round(180 / lat_step))
        return cls.of(rows, np.arange(-180, 180, lon_step))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lat), len(self.lon)

    @property
    def wraps(self) -> bool:
        """Whether the longitudes go all the way round."""
        return len(self.lon) > 1 and abs((self.lon[1] - self.lon[0]) * len(self.lon) - 360) < 0.1

    def __str__(self) -> str:
        return (
            f"{len(self.lat)} x {len(self.lon)} (latitude {self.lat[0]:g} to {self.lat[-1]:g}, "
            f"longitude {self.lon[0]:g} to {self.lon[-1]:g})"
        )

    def magnetic_latitude(self) -> np.ndarray:
        """Centred-dipole latitude of each cell, in degrees."""
        lat, lon = np.radians(self.lat)[:, None], np.radians(self.lon)
        pole_lat, pole_lon = np.radians(DIPOLE_POLE)
        sine = np.sin(lat) * np.sin(pole_lat) + np.cos(lat) * np.cos(pole_lat) * np.cos(
            lon - pole_lon
        )
        return np.degrees(np.arcsin(sine))

    def require_cover(self, other: "Grid") -> None:
        """Refuses to stretch this grid over one that reaches well beyond it."""
        margin = 1.01 * max(5.0, abs(self.lat[0] - self.lat[min(1, len(self.lat) - 1)]))
        rows = other.lat[0] <= self.lat[0] + margin and other.lat[-1] >= self.lat[-1] - margin
        columns = self.wraps or (self.lon[0] <= other.lon[0] and other.lon[-1] <= self.lon[-1])
        if not (rows and columns):
            raise JaxtecError(
                f"The grid {self} does not cover the grid {other}. "
                "Use maps of the model's region, or train a model on these maps."
            )


def resample(
    values: np.ndarray, source: tuple[ArrayLike, ArrayLike], target: tuple[ArrayLike, ArrayLike]
) -> np.ndarray:
    """Bilinear values (..., lat, lon) on other (lat, lon) axes, in any order or convention.

    Points that both have are copied exactly, and an unchanged leading part is a view.
    """
    axes = (np.asarray(axis, float).tobytes() for axis in (*source, *target))
    for axis, (below, above, weight) in zip((-2, -1), _neighbours(*axes), strict=True):
        if weight.any():
            weight = weight.reshape((-1,) + (1,) * (-1 - axis))
            values = values.take(below, axis) * (1 - weight) + values.take(above, axis) * weight
        elif np.array_equal(below, np.arange(len(below))):
            values = values[(..., slice(len(below))) + (slice(None),) * (-1 - axis)]
        else:
            values = values.take(below, axis)
    return values


@lru_cache(32)  # every training window asks again
def _neighbours(*axes: bytes) -> tuple[tuple[np.ndarray, ...], ...]:
    lat, lon, to_lat, to_lon = map(np.frombuffer, axes)
    west = Grid.of(lat, lon).lon[0]
    lon, to_lon = ((axis - west + _SAME_DEGREES) % 360 for axis in (lon, to_lon))
    return _along(lat, to_lat, None), _along(lon, to_lon, 360)


def _along(source: np.ndarray, target: np.ndarray, period: float | None) -> tuple[np.ndarray, ...]:
    """The source's points below and above each target, and the weight of the one above."""
    points, index = np.unique(np.round(source, 6), return_index=True)
    if period:
        points, index = np.append(points, points[0] + period), np.append(index, index[0])
    position = np.round(np.interp(target, points, np.arange(len(points))), 3)
    below, above = index[np.floor(position).astype(int)], index[np.ceil(position).astype(int)]
    return below, above, (position % 1).astype(np.float32)


def solar_declination(day_of_year: ArrayLike) -> np.ndarray:
    """Latitude of the subsolar point in degrees, good to about one degree."""
    return -23.44 * np.cos(2 * np.pi * (np.asarray(day_of_year) + 10) / 365.25)
