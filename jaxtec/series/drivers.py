"""Drivers as a forecaster could have known them at each moment."""

import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.catalogue import CATALOGUE, hours_coordinate
from jaxtec.series.samples import Array
from jaxtec.times import HOUR, show

log = logging.getLogger(__name__)

# A value stands in for newer ones for three times the hours it covers, and at least six.
STALE_FACTOR, LEAST_STALE_HOURS = 3, 6


def known_at(drivers: xr.Dataset | None, names: Sequence[str], times: np.ndarray) -> np.ndarray:
    """The newest value of each driver that could be known at each time: (*times, name).

    An hourly mean is known after its hour, Kp and ap after their block, and a daily value from
    24:00 of its day. A driver that is absent or stale is NaN.
    """
    now = _hours(np.asarray(times))
    known = np.full((*now.shape, len(names)), np.nan, np.float32)
    if drivers is None or not now.size or not any(name in drivers for name in names):
        return known
    drivers = _in_time_order(drivers)
    reach = np.array([now.min() - 24 * (STALE_FACTOR + 1), now.max()]).astype("datetime64[h]")
    stamps = drivers["time"].values
    near = slice(*np.searchsorted(stamps, reach))
    # On an axis of days even Dst is a daily mean.
    steps = np.diff(_hours(stamps[:48])).clip(1)
    spacing = np.gcd.reduce(steps, initial=24) if steps.size else 1
    for column, name in enumerate(names):
        if name in drivers:
            rows, values, covered = _present(drivers, name, near)
            known[..., column] = _newest(rows, values, np.lcm(covered, spacing), now)
    return known


def model_units(values: Array, names: Sequence[str]) -> Array:
    """Takes the logarithm of the heavy-tailed drivers on the last axis. Nothing is fitted."""
    xp = values.__array_namespace__()
    scales = [CATALOGUE[name].log_scale if name in CATALOGUE else None for name in names]
    divisors = np.array([scale or 1 for scale in scales], np.float32)
    heavy = np.array([scale is not None for scale in scales], bool)
    return xp.where(heavy, xp.log1p(xp.maximum(values, 0) / divisors), values)


def note_missing(
    drivers: xr.Dataset | None, names: Sequence[str], origin: np.datetime64
) -> list[str]:
    """Tells the user, in one note, which drivers are unknown at `origin`, and returns them."""
    unknown = np.isnan(known_at(drivers, names, np.array([origin]))[0])
    missing = [name for name, is_unknown in zip(names, unknown, strict=True) if is_unknown]
    by_reason: dict[str, list[str]] = {}
    for name in missing:
        by_reason.setdefault(_why_missing(drivers, name, origin), []).append(name)
    if missing:
        reasons = "; ".join(f"{', '.join(group)} ({why})" for why, group in by_reason.items())
        log.warning("These drivers count as missing at %s UT: %s.", show(origin), reasons)
    return missing


def _why_missing(drivers: xr.Dataset | None, name: str, origin: np.datetime64) -> str:
    if drivers is None or name not in drivers:
        return "not given"
    times = drivers["time"].values
    earlier = times[drivers[name].notnull().values & (times < origin)]
    if not earlier.size or earlier.max() + HOUR >= origin:
        return "no value known yet"
    return f"last given for {show(earlier.max())}"


def _hours(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[h]").astype(np.int64)


def _in_time_order(drivers: xr.Dataset) -> xr.Dataset:
    if "time" not in drivers.indexes or drivers["time"].values.dtype.kind != "M":
        raise JaxtecError(
            "The drivers need a coordinate 'time' of UT datetime64 values, as open_drivers gives."
        )
    if drivers.indexes["time"].is_monotonic_increasing:
        return drivers
    return drivers.isel(time=drivers["time"].notnull().values).sortby("time")


def _present(drivers: xr.Dataset, name: str, near: slice) -> tuple[np.ndarray, ...]:
    """The hour of each of a driver's values, the value, and the length of its UT block."""
    variable = drivers.variables[name]
    if variable.dims != ("time",) or variable.dtype.kind not in "fiub":
        raise JaxtecError(f"The driver {name!r} must be numbers along 'time' and nothing else.")
    driver = CATALOGUE.get(name)
    reach = near if driver else slice(near.stop)  # an extra's blocks follow from all of its past
    present = np.isfinite(variable.values[reach])
    rows, values = _hours(drivers["time"].values[reach][present]), variable.values[reach][present]
    covered = np.full(len(rows), driver.cadence_hours) if driver else _blocks_so_far(rows, values)
    if (stated := drivers.variables.get(hours_coordinate(name))) is not None:
        covered = np.lcm(covered, np.fmax(stated.values[reach][present], 1).astype(np.int64))
    return rows, values, covered


def _blocks_so_far(rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each row, the longest UT blocks within which the series has not yet changed.

    A daily index repeated on hourly rows thus counts as daily, and no later row has a say.
    """
    change_hours = np.zeros(len(rows), np.int64)
    within_day = (values[1:] != values[:-1]) & (np.diff(rows // 24) == 0)
    change_hours[1:][within_day] = rows[1:][within_day] % 24
    return np.gcd(np.gcd.accumulate(change_hours), 24)


def _newest(
    rows: np.ndarray, values: np.ndarray, covered: np.ndarray, now: np.ndarray
) -> np.ndarray:
    if not rows.size:
        return np.full(now.shape, np.nan)
    # A value is known when its block ends, or as soon as any later one is.
    ends = (rows // covered + 1) * covered
    newest = np.searchsorted(np.minimum.accumulate(ends[::-1])[::-1], now, side="right") - 1
    fresh = now - ends[newest] <= np.maximum(STALE_FACTOR * covered[newest], LEAST_STALE_HOURS)
    return np.where((newest >= 0) & fresh, values[newest], np.nan)
