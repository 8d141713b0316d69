"""Many map files as one series."""

import logging
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing
from xarray.indexes import PandasIndex

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid, resample
from jaxtec.io.maps import precedence
from jaxtec.io.maps.cache import MapFile
from jaxtec.io.maps.contents import Axes
from jaxtec.io.maps.finding import listed
from jaxtec.io.maps.precedence import Picks
from jaxtec.times import TimeLike, parse_time, show

log = logging.getLogger(__name__)

IN_MEMORY_BYTES = 200 * 2**20  # a year of hourly IONEX maps takes 173 MiB
_DIMS = ("time", "lat", "lon")
Field = Literal["tec", "rms"]


@dataclass(frozen=True, eq=False)
class MapArchive:
    files: list[MapFile]  # best first
    axes: Axes
    chosen: Picks
    replaced: Picks

    @classmethod
    def of(cls, files: list[MapFile]) -> Self:
        files = precedence.ranked(files)
        precedence.require_one_product_a_day(files)
        chosen, replaced = precedence.choose(files)
        precedence.note_mixtures(files, chosen)
        return cls(files, _common_axes(files), chosen, replaced)

    @cached_property
    def maps(self) -> xr.DataArray:
        """TEC at every epoch: in memory up to about a year's worth, beyond that read on demand."""
        maps = self.lazy("tec")
        return maps.load() if maps.nbytes <= IN_MEMORY_BYTES else maps

    @cached_property
    def closing(self) -> xr.DataArray:
        """The 24:00 maps in whose place `maps` has the next file's 00:00 map."""
        return self._array("tec", self.replaced)

    def lazy(self, field: Field) -> xr.DataArray:
        """TEC or its RMS at every epoch, read on demand. A file without RMS maps gives NaN."""
        return self._array(field, self.chosen)

    def as_issued(self, origin: TimeLike | None = None, field: Field = "tec") -> xr.DataArray:
        """The maps up to `origin` as a live forecast had them: at midnight, the ending day's."""
        end = self.chosen.times[-1] if origin is None else parse_time(origin)
        picks = self.chosen.take(self.chosen.times <= end)
        if not len(picks.times):
            raise JaxtecError(
                f"The maps start at {show(self.chosen.times[0])}, after the origin {show(end)}. "
                "Choose a later origin, or add earlier files."
            )
        closing = self.replaced.take(self.replaced.times == end)
        if len(closing.times):
            picks.files[-1], picks.rows[-1] = closing.files[0], closing.rows[0]
        return self._array(field, picks)

    def _array(self, field: Field, picks: Picks) -> xr.DataArray:
        used = [self.files[number].contents for number in np.unique(picks.files).tolist()]
        newest = self.files[picks.files[-1] if used else 0].contents
        attrs = {
            "units": "TECU",
            "product": ", ".join(sorted({str(contents.product) for contents in used})),
            **newest.shell._asdict(),
        }
        if any(contents.simulated for contents in used):
            attrs["simulated"] = 1
        stack: Any = indexing.LazilyIndexedArray(_Stack(self.files, field, picks, self.axes))
        values = indexing.MemoryCachedArray(indexing.CopyOnWriteArray(stack))
        axes = picks.times.astype("datetime64[ns]"), *map(np.array, self.axes)
        indexes: dict = {
            name: PandasIndex(axis, name) for name, axis in zip(_DIMS, axes, strict=True)
        }
        coords = {name: index.create_variables()[name] for name, index in indexes.items()}
        # The usual constructor's copies and checks take a fifth as long as reading a file.
        variable = xr.Variable(_DIMS, values, attrs)
        return xr.DataArray(variable, coords, name=field, indexes=indexes, fastpath=True)


class _Stack(BackendArray):
    """Maps from many files, for xarray to index."""

    def __init__(self, files: list[MapFile], field: Field, picks: Picks, axes: Axes) -> None:
        self.files, self.field, self.picks, self.axes = files, field, picks, axes
        self.shape = (len(picks.times), len(axes[0]), len(axes[1]))
        self.dtype = np.dtype(np.float32)

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._select)

    def _select(self, key: tuple) -> np.ndarray:
        files, rows = np.atleast_1d(self.picks.files[key[0]], self.picks.rows[key[0]])
        cells = (slice(None), *key[1:])
        shape = np.empty((0, *self.shape[1:]))[cells].shape[1:]
        out = np.empty((len(rows), *shape), np.float32)
        whole = shape == self.shape[1:] and all(isinstance(part, slice) for part in cells)
        # In pieces, so that a few cells of twenty years need no more memory than they fill.
        starts = np.diff(files, prepend=-1) != 0
        starts[:: max(1, 2**23 // (self.shape[1] * self.shape[2]))] = True
        for start, stop in pairwise([*np.flatnonzero(starts).tolist(), len(rows)]):
            file = self.files[files[start]]
            if whole and file.contents.axes == self.axes:
                file.read(self.field, rows[start:stop], out[start:stop])
            else:
                maps = np.empty((stop - start, *file.shape), np.float32)
                file.read(self.field, rows[start:stop], maps)
                out[start:stop] = resample(maps, file.contents.axes, self.axes)[cells]
        return out[0] if isinstance(key[0], int | np.integer) else out


def _common_axes(files: list[MapFile]) -> Axes:
    """The axes that most maps have. Files on another grid must cover them."""
    counts: Counter[Axes] = Counter()
    for file in files:
        counts[file.contents.axes] += len(file.contents.times)
    common, *others = (axes for axes, _ in counts.most_common())
    for axes in others:
        grid, target = Grid.of(*axes), Grid.of(*common)
        if grid != target:
            names = listed([file.path for file in files if file.contents.axes == axes])
            try:
                grid.require_cover(target)
            except JaxtecError:
                raise JaxtecError(
                    f"The grid of {names} is {grid}, which does not cover the other maps' "
                    f"{target}. Give maps of one region."
                ) from None
            log.warning(f"Regridding {names} from {grid} to the other maps' {target}.")
    return common
