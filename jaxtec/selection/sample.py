"""The windows that selection works on, and their folds."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.times import DAY, HOUR

GAP = 48 * HOUR  # a day of maps on each side of an origin, so that folds share none
FORWARD_FOLDS, BLOCKED_FOLDS = 5, 3
_CELLS = 12  # along each axis: drivers act on the largest scales
_MOST_ORIGINS = 4096
_LEAST_FITTED = 4  # origins in the smallest fold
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
    if not examples or not _fill_the_folds(examples.origins):
        raise JaxtecError(
            f"The {len(rows)} maps outside the test split are too few for folds that are two days "
            "apart. Add maps: it takes about three weeks in a row."
        )
    return examples.thinned(_MOST_ORIGINS)


def forward_folds(origins: np.ndarray) -> Iterator[Fold]:
    """Time-series cross-validation: each block is scored after fitting on what came before."""
    for _, scored in pairwise(np.array_split(np.arange(len(origins)), FORWARD_FOLDS + 1)):
        yield np.flatnonzero(origins <= origins[scored[0]] - GAP), scored


def blocked_folds(origins: np.ndarray) -> Iterator[Fold]:
    """Each block is scored after fitting on all the others, so that every day is scored once."""
    for scored in np.array_split(np.arange(len(origins)), BLOCKED_FOLDS):
        reach = GAP + DAY  # the light model reads two days back
        apart = (origins <= origins[scored[0]] - reach) | (origins >= origins[scored[-1]] + reach)
        yield np.flatnonzero(apart), scored


def _fill_the_folds(origins: np.ndarray) -> bool:
    folds = chain(forward_folds(origins), blocked_folds(origins))
    return len(origins) > FORWARD_FOLDS and all(len(fit) >= _LEAST_FITTED for fit, _ in folds)


def _evenly(size: int) -> slice:
    step = -(-size // _CELLS)
    return slice(step // 2, size, step)
