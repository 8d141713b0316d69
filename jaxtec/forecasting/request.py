"""From the maps and origin that a user gives to one checked window."""

import logging

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.series.drivers import note_missing
from jaxtec.series.examples import Examples
from jaxtec.series.filling import LONGEST_FILLED_GAP
from jaxtec.series.maps import MapSeries, checked_maps
from jaxtec.series.samples import WindowShape
from jaxtec.times import HOUR, TimeLike, parse_time, show

log = logging.getLogger(__name__)


def examples_at(
    maps: xr.DataArray, drivers: xr.Dataset | None, origin: TimeLike | None, shape: WindowShape
) -> Examples:
    maps = checked_maps(maps)
    if drivers is not None and not isinstance(drivers, xr.Dataset):
        raise JaxtecError("Drivers must be a Dataset, as jaxtec.open_drivers returns it.")
    times = maps.time.values
    end = times[-1] if origin is None else parse_time(origin)
    # A day's margin holds the neighbour of a filled hour, and an origin behind empty maps.
    recent = np.searchsorted(times, [end - (shape.context + 24) * HOUR, end], "right")
    series = MapSeries.of(maps[slice(*recent)]) if recent[0] < recent[1] else None
    if not series or (origin is not None and series.times[-1] != end):
        nearest = (
            f"The last one before it is at {show(series.times[-1])}."
            if series
            else f"The maps run from {show(times[0])} to {show(times[-1])}."
        )
        raise JaxtecError(
            f"There is no usable map at {show(end)}: the origin must be a map on a whole hour "
            f"with at least half of its cells. {nearest}"
        )
    start = series.times[-1]
    stretch = series.stretch_at(start)
    length = (start - stretch[0]) // HOUR + 1
    if length < shape.history:
        gap = f", after a gap of more than {LONGEST_FILLED_GAP} h" if times[0] < stretch[0] else ""
        raise JaxtecError(
            f"Too little history: the model needs {shape.history} h of maps up to {show(start)}, "
            f"and there are {length} h (from {show(stretch[0])}{gap}). Add earlier files."
        )
    _report_gaps(stretch[stretch > start - shape.context * HOUR])
    note_missing(drivers, shape.drivers, start)
    return Examples(series, drivers, shape, np.array([start]), np.array([False]))


def _report_gaps(times: np.ndarray) -> None:
    steps = np.diff(times) // HOUR
    gaps = np.flatnonzero(steps > steps.min(initial=LONGEST_FILLED_GAP))
    if len(gaps):
        places = "; ".join(f"{show(times[gap])} and {show(times[gap + 1])}" for gap in gaps)
        log.warning(f"Filled the missing maps between {places}.")
