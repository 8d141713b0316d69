"""Which axis of an array of frames is which, and when each frame is."""

import re
from collections.abc import Hashable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.io.maps.stores import NAMES, faults_as_errors, whole_seconds
from jaxtec.times import HOUR

FIRST_TIME = np.datetime64("2000-01-01T00:00:00")  # of frames without dates
SAME_STEP = 0.15  # months differ by 11 %
_SHORTEST_MONTH = 28 * 86_400
_LONGEST_SPAN = 7000 * 365 * 86_400  # labels end before the year 9999
_SECONDS = {r"s|sec(ond)?s?": 1, r"min(ute)?s?": 60, r"h|hrs?|hours?": 3600, r"d|days?": 86_400}


class Clock(NamedTuple):
    times: np.ndarray  # datetime64[s]
    dated: bool = False
    spacing: float = 0.0  # the axis's own step, where an hour stands for it


def is_time(array: xr.DataArray, name: Hashable) -> bool:
    return _holds_dates(array[name]) or str(name).lower() in NAMES["time"]


def axis_order(array: xr.DataArray) -> list[Hashable]:
    """Time first and the grid last. Axes that no name gives away keep their order."""
    timed = [dim for dim in array.dims if is_time(array, dim)]
    first = sorted(timed, key=lambda dim: not _holds_dates(array[dim]))[:1]
    rest = [dim for dim in array.dims if dim not in first]
    last = [dim for role in ("lat", "lon") for dim in rest if _is_called(dim, role)]
    last = last if len(last) == 2 else []
    return [*first, *(dim for dim in rest if dim not in last), *last]


def in_degrees(rows: Hashable, columns: Hashable) -> bool:
    plain = {str(rows).lower(), str(columns).lower()} & {"y", "x"}
    return not plain and _is_called(rows, "lat") and _is_called(columns, "lon")


def clock_of(axis: xr.DataArray) -> Clock:
    """The axis's dates, or else labels from `FIRST_TIME` that keep its spacing and gaps."""
    values, units = np.atleast_1d(axis.values), str(axis.attrs.get("units", "")).lower()
    if "since" in units:
        # Other calendars and "months since" stay numbers.
        with suppress(JaxtecError), faults_as_errors():
            decoded = xr.decode_cf(xr.Dataset({"t": ("n", values, axis.attrs)}))["t"].values
            values = decoded if decoded.dtype.kind == "M" else values
    if values.dtype.kind in "Mmf" and np.isnan(values).any():
        raise JaxtecError("a frame has no time. Drop it, or give it one")
    if values.dtype.kind == "M":
        return Clock(whole_seconds(values), dated=True)
    if values.dtype.kind in "fiu":
        word = units.strip().partition(" ")[0]
        unit = next((size for name, size in _SECONDS.items() if re.fullmatch(name, word)), 0)
        return _labels(values.astype(float) - float(values[0]), unit)
    with suppress(TypeError, ValueError):  # time spans, cftime's dates, or dates as text
        values = values.astype(str).astype("M8[us]") if values.dtype.kind in "SU" else values
        return _labels((values - values[0]).astype("m8[us]") / np.timedelta64(1, "s"), 1)
    return Clock(FIRST_TIME + np.arange(len(values)) * HOUR)


def by_calendar(seconds: np.ndarray) -> bool:
    """Whether these steps are months or years, which have no one length."""
    least = seconds.min() if seconds.size else 0
    uneven = (seconds > least) & (seconds < (1 + SAME_STEP) * least)
    return bool(least >= _SHORTEST_MONTH and uneven.any())


def _labels(offsets: np.ndarray, unit: int) -> Clock:
    """`unit` is in seconds, or 0 if unknown."""
    steps = np.diff(offsets)
    least = float(steps[steps > 0].min()) if (steps > 0).any() else 0.0
    seconds = np.round(offsets * unit)
    whole = least * unit >= 60 or (least * unit >= 1 and np.allclose(seconds, offsets * unit))
    if whole and seconds[-1] < _LONGEST_SPAN and not by_calendar(np.diff(seconds)):
        return Clock(FIRST_TIME + seconds.astype("m8[s]"))
    ratios = steps / (least or 1)
    # A gap of any length breaks a window, so a cap loses nothing.
    hours = np.where(ratios > 1 + SAME_STEP, ratios.round().clip(2, 10_000), np.sign(ratios))
    return Clock(FIRST_TIME + np.cumsum([0, *hours], dtype=int) * HOUR, False, least * (unit or 1))


def _holds_dates(axis: xr.DataArray) -> bool:
    return axis.dtype.kind == "M" or "since" in str(axis.attrs.get("units", ""))


def _is_called(dim: Hashable, role: str) -> bool:
    name = str(dim).lower()
    return name in NAMES[role] or name.startswith(role)
