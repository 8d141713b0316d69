"""Stand-ins for missing hours and cells."""

import numpy as np

from jaxtec.grid import Grid
from jaxtec.series.samples import Array

LONGEST_FILLED_GAP = 3  # hours
# The pattern follows the Sun only in part: on real maps 5 degrees beats both 0 and 15.
_DEGREES_PER_HOUR = 5.0


def between(before: Array, after: Array, since: int, until: int, grid: Grid) -> Array:
    """The map `since` hours after `before` and `until` hours before `after`."""
    share = since / (since + until)
    return (1 - share) * _turned(before, since, grid) + share * _turned(after, -until, grid)


def _turned(maps: Array, hours: int, grid: Grid) -> Array:
    if not grid.wraps:
        return maps
    count = len(grid.lon)
    whole, part = divmod(hours * _DEGREES_PER_HOUR * count / 360, 1)
    roll = maps.__array_namespace__().roll
    turned = roll(maps, -int(whole), axis=-1)
    return (1 - part) * turned + part * roll(turned, -1, axis=-1) if part else turned


def fill_cells(maps: np.ndarray) -> np.ndarray:
    """Gives each missing cell the nearest value of its own map, so no other time is involved."""
    missing = ~np.isfinite(maps)
    if not missing.any():
        return maps
    from scipy.ndimage import distance_transform_edt

    maps = maps.copy()
    for index in np.flatnonzero(missing.any((1, 2))):
        nearest = distance_transform_edt(
            missing[index], return_distances=False, return_indices=True
        )
        maps[index] = maps[index][tuple(nearest)]
    return maps
