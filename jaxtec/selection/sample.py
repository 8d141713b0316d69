"""The windows that selection works on, and their folds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.times import DAY, HOUR

GAP = 48 * HOUR  # a day of maps on each side of an origin, so that folds share none
_CELLS = 12  # along each axis: drivers act on the largest scales
_MOST_ORIGINS = 4096
_LEAST_DAYS = 15  # of origins: the first of five folds must outlast the gap
_CHUNK = 1024

Fold = tuple[np.ndarray, np.ndarray]  # indices of the origins to fit on, and to score


def coarse_examples(parts: Sequence[MapSeries], drivers: xr.Dataset) -> Examples:
    """The windows of these parts, joined, on a sparse subset of their cells."""
    source, grid = parts[0].source, parts[0].grid
    rows = np.unique(np.concatenate([part.rows for part in parts]))
    spaced = {
        name: np.argsort(source[name].values)[_evenly(size)]
        for name, size in zip(("lat", "lon"), grid.shape, strict=True)
    }
    chunks = np.array_split(rows, len(rows) // _CHUNK + 1)
    maps = xr.concat([source.isel(time=chunk).load().isel(spaced) for chunk in chunks], "time")
    shape = WindowShape(drivers=tuple(map(str, drivers.data_vars)))
    examples = Examples.of(MapSeries.of(maps), drivers, shape) if len(rows) else None
    days = len(np.unique(examples.origins.astype("datetime64[D]"))) if examples else 0
    if not examples or days < _LEAST_DAYS:
        raise JaxtecError(
            f"Selection needs forecasts from at least {_LEAST_DAYS} days outside the test split, "
            f"and these maps give {days}. Add maps: it takes about three weeks in a row."
        )
    return examples.thinned(_MOST_ORIGINS)


def forward_folds(origins: np.ndarray, count: int) -> Iterator[Fold]:
    """Time-series cross-validation: each block is scored after fitting on what came before."""
    for _, scored in pairwise(np.array_split(np.arange(len(origins)), count + 1)):
        yield np.flatnonzero(origins <= origins[scored[0]] - GAP), scored


def blocked_folds(origins: np.ndarray, count: int) -> Iterator[Fold]:
    """Each block is scored after fitting on all the others, so that every day is scored once."""
    for scored in np.array_split(np.arange(len(origins)), count):
        reach = GAP + DAY  # the light model reads two days back
        apart = (origins <= origins[scored[0]] - reach) | (origins >= origins[scored[-1]] + reach)
        yield np.flatnonzero(apart), scored


def _evenly(size: int) -> slice:
    step = -(-size // _CELLS)
    return slice(step // 2, size, step)
