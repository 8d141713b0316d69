"""Frames of any field at any fixed step, as a series. Every missing frame is a break."""

import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.series.filling import fill_cells
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import FieldLayout
from jaxtec.times import show


@dataclass(frozen=True, eq=False)
class FieldSeries(MapSeries):
    """Windows count frames rather than hours, and end in a channel axis."""

    layout: FieldLayout

    @classmethod
    def of_fields(cls, fields: xr.DataArray, padding: str = "auto") -> Self:
        """From the (time, channel, y, x) of `io.fields`."""
        times, values = fields.time.values.astype("datetime64[s]"), fields.values
        steps = np.diff(times).astype(np.int64)
        if (steps <= 0).any():
            raise JaxtecError(
                f"The frame at {show(times[1:][steps <= 0][0])} is repeated or out of order. "
                "Give each time once, oldest first."
            )
        step = int(steps.min()) if steps.size else 3600
        rows = np.flatnonzero([np.isfinite(frame).any((1, 2)).all() for frame in values])
        checksums = np.array([zlib.crc32(frame.tobytes()) for frame in values], np.uint32)
        breaks = np.diff(times[rows], prepend=times[rows][:1]).astype(np.int64) > step
        first = 0 if fields.attrs["dated"] else int(checksums[0])
        layout = FieldLayout(step, tuple(map(str, fields.channel.values)), first)
        grid = _grid(fields, padding)
        return cls(fields, None, grid, times[rows], rows, checksums[rows], breaks.cumsum(), layout)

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
        targets[: len(frames)] = np.where(np.isinf(frames), np.nan, frames)
        return np.moveaxis(targets, 1, -1)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self.source.values[rows].astype(np.float32, copy=False)


def nominal_grid(rows: int, columns: int, wraps: bool) -> Grid:
    """For frames without degrees: the whole globe if they wrap, and otherwise half of it."""
    lat = np.linspace(90, -90, rows + 2)[1:-1]
    lon = np.linspace(0, 360 if wraps else 180, columns, endpoint=False)
    return Grid(tuple(lat.tolist()), tuple(lon.tolist()))


def _grid(fields: xr.DataArray, padding: str) -> Grid:
    """Cells stay in the file's order. Networks pad as on the Earth if the grid wraps."""
    if fields.attrs["degrees"]:
        grid = Grid(*(tuple(fields[axis].values.astype(float).tolist()) for axis in ("y", "x")))
        if padding == "auto" or grid.wraps == (padding == "earth"):
            return grid
    return nominal_grid(fields.sizes["y"], fields.sizes["x"], wraps=padding == "earth")
