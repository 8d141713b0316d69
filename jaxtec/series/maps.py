"""Observed maps as an hourly series with gaps."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid, resample
from jaxtec.series.filling import LONGEST_FILLED_GAP, between, fill_cells
from jaxtec.times import HOUR, Period, inside

SCAN_CELLS = 4_000_000


def checked_maps(maps: object) -> xr.DataArray:
    """`maps` on (time, lat, lon), oldest first, or an error that says what is wrong with it."""
    axes = ("time", "lat", "lon")
    if not isinstance(maps, xr.DataArray) or not set(maps.dims) == set(axes) <= set(maps.coords):
        raise JaxtecError(
            "Maps must be a DataArray with the coordinates time, lat and lon, "
            "as jaxtec.open_maps returns it."
        )
    if maps.time.dtype.kind != "M" or not maps.indexes["time"].is_unique or not maps.size:
        raise JaxtecError("Maps need at least one time, given as datetime64, and each time once.")
    maps = maps if maps.dims == axes else maps.transpose(*axes)
    return maps if maps.indexes["time"].is_monotonic_increasing else maps.sortby("time")


@dataclass(frozen=True, eq=False)
class MapSeries:
    """The usable whole-hour epochs of some maps, which are read only when a window needs them.

    A stretch is a run of epochs with no long gap and no split boundary inside it.
    """

    source: xr.DataArray
    closing: xr.DataArray | None  # 24:00 maps that the next day's 00:00 map has replaced
    grid: Grid
    times: np.ndarray  # datetime64[h]
    rows: np.ndarray  # where each epoch is in `source`
    checksums: np.ndarray
    stretches: np.ndarray  # a rising label for each epoch

    @classmethod
    def of(cls, maps: xr.DataArray, closing: xr.DataArray | None = None) -> Self:
        maps = checked_maps(maps)
        times = maps.time.values.astype("datetime64[h]")
        usable = times == maps.time.values
        checksums = np.zeros(len(times), np.uint32)
        step = max(1, SCAN_CELLS // (maps.size // len(times)))
        for start in range(0, len(times), step):
            chunk = slice(start, start + step)
            values = maps.variable[chunk].values.astype(np.float32, copy=False)
            usable[chunk] &= _mostly_present(values)
            checksums[chunk] = values.view(np.uint32).sum((1, 2), np.uint32)
        rows = np.flatnonzero(usable)
        breaks = np.diff(times[rows], prepend=times[rows][:1]) > (LONGEST_FILLED_GAP + 1) * HOUR
        grid = Grid.of(maps.lat.values, maps.lon.values)
        return cls(maps, closing, grid, times[rows], rows, checksums[rows], np.cumsum(breaks))

    def __len__(self) -> int:
        return len(self.times)

    def within(self, periods: Iterable[Period]) -> Self:
        return self._keeping(inside(periods, self.times))

    def without(self, periods: Iterable[Period]) -> Self:
        periods = list(periods)
        # A period that falls between two epochs removes no map, yet no window may cross it.
        starts = np.sort(np.array([period.start for period in periods], "datetime64[s]"))
        cut = replace(self, stretches=self.stretches + np.searchsorted(starts, self.times, "right"))
        return cut._keeping(~inside(periods, self.times))

    def periods(self) -> list[Period]:
        """The first and last epoch of each stretch."""
        first = np.flatnonzero(np.diff(self.stretches, prepend=-1))
        last = np.flatnonzero(np.diff(self.stretches, append=-1))
        return [Period(*ends) for ends in zip(self.times[first], self.times[last], strict=True)]

    def origins(self, history: int, horizon: int) -> np.ndarray:
        """Every epoch with `history` hours up to it and `horizon` hours after it in its stretch."""
        first = self.times[np.searchsorted(self.stretches, self.stretches)]
        last = self.times[np.searchsorted(self.stretches, self.stretches, "right") - 1]
        fits = (self.times - (history - 1) * HOUR >= first) & (self.times + horizon * HOUR <= last)
        return self.times[fits]

    def least_leads(self, horizon: int) -> int:
        """The leads that a window must have: its first day. Later ones may be missing."""
        return min(horizon, 24)

    def stretch_at(self, origin: np.datetime64) -> np.ndarray:
        """The epochs of the stretch that holds `origin`."""
        return self.times[self._stretch_slice(origin)]

    def history(
        self, origin: np.datetime64, hours: int, as_issued: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Finite hourly maps that end at `origin`, and which of them lie inside its stretch."""
        stretch = self._near(origin, -hours - LONGEST_FILLED_GAP, 0)
        ages = (origin - self.times[stretch]) // HOUR
        oldest = max(0, int(np.searchsorted(-ages, 1 - hours, "right")) - 1)
        used = slice(oldest, None)
        observed, slots = self._read(self.rows[stretch][used]), hours - 1 - ages[used]
        if as_issued and (issued := self._closing_map(origin)) is not None:
            observed = np.concatenate([observed[:-1], issued])
        observed = fill_cells(observed)
        if len(observed) == hours and not slots[0]:
            return observed, np.ones(hours, bool)

        maps = np.empty((hours, *self.grid.shape), np.float32)
        maps[slots[slots >= 0]] = observed[slots >= 0]
        gaps = np.diff(slots)
        for gap in np.unique(gaps).tolist():
            for since in range(1, gap):
                pairs = np.flatnonzero((gaps == gap) & (slots[:-1] + since >= 0))
                maps[slots[pairs] + since] = between(
                    observed[pairs], observed[pairs + 1], since, gap - since, self.grid
                )
        absent = np.arange(max(0, slots[0]))
        maps[absent] = maps[np.minimum(len(absent) + (absent - len(absent)) % 24, hours - 1)]
        return maps, np.arange(hours) >= len(absent)

    def targets(self, origin: np.datetime64, hours: int) -> np.ndarray:
        """The maps observed in the hours after `origin` within its stretch, NaN elsewhere."""
        stretch = self._near(origin, 1, hours)
        leads = (self.times[stretch] - origin) // HOUR
        targets = np.full((hours, *self.grid.shape), np.nan, np.float32)
        targets[leads - 1] = self._read(self.rows[stretch])
        targets[np.isinf(targets)] = np.nan
        return targets

    def _keeping(self, keep: np.ndarray) -> Self:
        return replace(
            self,
            times=self.times[keep],
            rows=self.rows[keep],
            checksums=self.checksums[keep],
            stretches=(self.stretches + np.cumsum(~keep))[keep],
        )

    def _stretch_slice(self, origin: np.datetime64) -> slice:
        label = self.stretches[np.searchsorted(self.times, origin)]
        return slice(*np.searchsorted(self.stretches, [label, label + 1]))

    def _near(self, origin: np.datetime64, first: int, last: int) -> slice:
        """The epochs of the origin's stretch from `first` to `last` hours after it."""
        stretch = self._stretch_slice(origin)
        ends = (origin + np.array([first, last + 1]) * HOUR).astype(self.times.dtype)
        return slice(*stretch.start + self.times[stretch].searchsorted(ends))

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self._on_grid(self.source.variable[rows].values)

    def _closing_map(self, origin: np.datetime64) -> np.ndarray | None:
        if self.closing is None:
            return None
        values = self.closing.variable[np.flatnonzero(self.closing.time.values == origin)].values
        return self._on_grid(values) if _mostly_present(values).any() else None

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        return resample(values.astype(np.float32, copy=False), *self._axes)

    @cached_property
    def _axes(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """The source's and the grid's."""
        own = np.array(self.grid.lat), np.array(self.grid.lon)
        return (self.source.lat.values, self.source.lon.values), own


def _mostly_present(maps: np.ndarray) -> np.ndarray:
    return 2 * np.count_nonzero(np.isfinite(maps), (1, 2)) >= maps.shape[1] * maps.shape[2]
