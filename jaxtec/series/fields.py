"""Frames of any field at any fixed step, as a series. Every missing frame is a break."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io.field_axes import by_calendar
from jaxtec.io.fields import without_fills
from jaxtec.series.filling import fill_cells
from jaxtec.series.maps import SCAN_CELLS, MapSeries
from jaxtec.series.samples import FieldLayout
from jaxtec.series.seen import SeenFrames, fingerprints
from jaxtec.times import Period, inside, show


@dataclass(frozen=True, eq=False)
class FieldSeries(MapSeries):
    """Windows count frames rather than hours, and end in a channel axis."""

    layout: FieldLayout
    columns: slice  # those of `source` that make up the grid
    prints: np.ndarray  # the fingerprint of each frame of `source`
    usable: np.ndarray  # which frames of `source` have a value in every channel

    @classmethod
    def of_fields(
        cls, fields: xr.DataArray, padding: str = "auto", step: int = 0, as_stored: bool = False
    ) -> Self:
        """From the (time, channel, y, x) of `io.fields`, which it reads unless they are mapped.

        `step` is in seconds, for frames cut from a longer series. Unless `as_stored`, a globe's
        columns run eastwards and its seam appears once.
        """
        times = fields.time.values.astype("datetime64[s]")
        step = step or step_of(fields) or 3600
        fields = fields.compute()
        ring = None if as_stored else _ring(fields)
        columns = ring or slice(None)
        values, scans = fields.values[..., columns], []
        size = max(1, SCAN_CELLS // values[0].size)
        for start in range(0, len(values), size):
            stored = values[start : start + size]
            frames = without_fills(stored, fields.attrs["tecu"])
            sums = np.array([zlib.crc32(frame.tobytes()) for frame in stored], np.uint32)
            scans.append((sums, fingerprints(frames), np.isfinite(frames).any((2, 3)).all(1)))
        checksums, prints, usable = map(np.concatenate, zip(*scans, strict=True))
        rows = np.flatnonzero(usable)
        breaks = np.diff(times[rows], prepend=times[rows][:1]).astype(np.int64) > step
        axes = fields.y.values, fields.x.values[columns]
        y, x = (
            tuple(axis.astype(float).tolist()) if located else ()
            for axis, located in zip(axes, fields.attrs["located"], strict=True)
        )
        first = 0 if fields.attrs["dated"] else int(checksums[0]) or 1
        channels = tuple(map(str, fields.channel.values))
        return cls(
            source=fields,
            closing=None,
            grid=_grid(Grid(y, x) if fields.attrs["degrees"] else None, values, ring, padding),
            times=times[rows],
            rows=rows,
            checksums=checksums[rows],
            stretches=breaks.cumsum(),
            layout=FieldLayout(step, channels, first, y, x, fields.attrs["spacing"]),
            columns=columns,
            prints=prints,
            usable=usable,
        )

    def record(self, periods: Iterable[Period]) -> SeenFrames:
        """What a model file keeps of the frames of `source` in these periods."""
        periods = tuple(periods)
        return SeenFrames(periods, self.layout.first_frame, self._prints_in(periods))

    def unseen(self, runs: Iterable[SeenFrames]) -> Self:
        """Without the frames of these runs: by their times if those mean the same here, and
        otherwise by their values."""
        series = self
        for run in runs:
            if self.has_times_of(run):
                series = series.without(run.periods)
            else:
                series = series._keeping(~run.among(self.prints)[series.rows])
        return series

    def has_times_of(self, run: SeenFrames) -> bool:
        if run.prints is None or (self.layout.dated and not run.first_frame):
            return run.first_frame == self.layout.first_frame
        return np.array_equal(self._prints_in(run.periods), run.prints)

    def require_dates_for(self, drivers: xr.Dataset | None) -> None:
        if drivers is not None and not self.layout.dated:
            raise JaxtecError(
                "Drivers need frames with dates, and the times of these are made up. Leave out "
                "the drivers, or give NetCDF or Zarr with dates on the standard calendar."
            )

    def on_source_columns(self, frames: np.ndarray) -> np.ndarray:
        """(..., x) on the grid, back in the order of `source` and with its seam."""
        stored = np.arange(self.source.sizes["x"])
        return frames[..., np.argsort(stored[self.columns])[stored % self.grid.shape[1]]]

    def least_leads(self, horizon: int) -> int:
        return horizon

    def origins(self, history: int, horizon: int) -> np.ndarray:
        index = np.arange(len(self))
        before = index - np.searchsorted(self.stretches, self.stretches)
        after = np.searchsorted(self.stretches, self.stretches, "right") - 1 - index
        return self.times[(before >= history - 1) & (after >= horizon)]

    def history(
        self, origin: np.datetime64, hours: int, as_issued: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        end = int(np.searchsorted(self.times, origin, "right"))
        frames = self._read(self.rows[end - hours : end])
        filled = fill_cells(frames.reshape(-1, *self.grid.shape)).reshape(frames.shape)
        return np.moveaxis(filled, 1, -1), np.ones(hours, bool)

    def targets(self, origin: np.datetime64, hours: int) -> np.ndarray:
        start = int(np.searchsorted(self.times, origin, "right"))
        frames = self._read(self.rows[start : self._stretch_slice(origin).stop][:hours])
        targets = np.full((hours, *frames.shape[1:]), np.nan, np.float32)
        targets[: len(frames)] = frames
        return np.moveaxis(targets, 1, -1)

    def _prints_in(self, periods: Iterable[Period]) -> np.ndarray:
        return self.prints[inside(periods, self.source.time.values) & self.usable]

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return without_fills(self.source.values[rows][..., self.columns], self.source.attrs["tecu"])


def step_of(fields: xr.DataArray) -> int:
    """The fewest seconds between two frames, or 0 if there is only one."""
    times = fields.time.values.astype("datetime64[s]")
    steps = np.diff(times).astype(np.int64)
    if (steps <= 0).any():
        at = int(np.argmax(steps <= 0)) + 1
        which = f"The frame at {show(times[at])}" if fields.attrs["dated"] else f"Frame {at}"
        raise JaxtecError(
            f"{which} is repeated or out of order. Give each time once, oldest first."
        )
    if by_calendar(steps):
        raise JaxtecError(
            "The frames are months or years apart, which is no fixed step. Number them instead: "
            "data.assign_coords(time=12 * data.time.dt.year + data.time.dt.month)."
        )
    return int(steps.min()) if steps.size else 0


def nominal_grid(rows: int, columns: int, wraps: bool) -> Grid:
    """For frames without degrees: the whole globe if they wrap, and otherwise half of it."""
    lat = np.linspace(90, -90, rows + 2)[1:-1]
    lon = np.linspace(0, 360 if wraps else 180, columns, endpoint=False)
    return Grid(tuple(lat.tolist()), tuple(lon.tolist()))


def _ring(fields: xr.DataArray) -> slice | None:
    """The distinct columns from west to east, if the longitudes go all the way round."""
    if not fields.attrs["degrees"] or fields.sizes["x"] < 2:
        return None
    steps = (np.diff(fields.x.values.astype(float)) + 180) % 360 - 180
    for count in len(steps) + 1, len(steps):  # without a repeated seam, and with one
        if abs(abs(steps.mean()) * count - 360) < min(0.1, abs(steps.mean()) / 2):
            return slice(count) if steps[0] > 0 else slice(count - 1, None, -1)
    return None


def _grid(degrees: Grid | None, frames: np.ndarray, ring: slice | None, padding: str) -> Grid:
    """Networks pad as on the Earth if the grid wraps."""
    rows, columns = frames.shape[-2:]
    if degrees and ring and not degrees.wraps:  # its first step crosses the date line
        even = degrees.lon[0] + np.arange(columns) * 360 / columns
        degrees = Grid(degrees.lat, tuple(even.tolist()))
    if degrees and (padding == "auto" or degrees.wraps == (padding == "earth")):
        return degrees
    return nominal_grid(rows, columns, wraps=padding == "earth")


def first_difference(ours: Iterable[float], theirs: Iterable[float]) -> int | None:
    """Where two axes of one length differ by more than float32's rounding or 1 % of a cell."""
    one, other = np.array(list(ours)), np.array(list(theirs))
    cell = np.abs(np.diff(one)).min() if len(one) > 1 else 0
    differing = np.flatnonzero(~np.isclose(one, other, 2e-7, cell / 100, equal_nan=True))
    return int(differing[0]) if differing.size else None
