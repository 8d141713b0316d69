"""Drivers as a forecaster could have known them at each moment."""

import logging
from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.catalogue import CATALOGUE, Driver
from jaxtec.io.drivers.records import own_cadence
from jaxtec.series.samples import Array
from jaxtec.times import show

log = logging.getLogger(__name__)

BURST_DAYS = 3
BURST_RATIO = 1.4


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
    rows = _hours(drivers["time"].values)
    # On an axis of days even Dst is a daily mean.
    steps = np.diff(rows)
    row_hours = 1 if (steps <= 1).any() or not steps.size else int(np.gcd.reduce(steps, initial=24))
    for column, name in enumerate(names):
        if name in drivers:
            values, cadence = _series(drivers, name, rows)
            driver = Driver(name, "", "", int(np.lcm(cadence, row_hours)))
            known[..., column] = _newest(driver, rows, values, now)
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
    return f"last given for {show(earlier.max())}" if earlier.size else "no earlier value"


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


def _series(drivers: xr.Dataset, name: str, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """A driver's values and cadence. The name decides where it can: edits lose attributes."""
    variable = drivers.variables[name]
    if variable.dims != ("time",) or variable.dtype.kind not in "fiub":
        raise JaxtecError(f"The driver {name!r} must be numbers along 'time' and nothing else.")
    values, stated = variable.values, variable.attrs.get("cadence_hours")
    if name in CATALOGUE:
        return values, CATALOGUE[name].cadence_hours
    return values, int(stated or own_cadence(rows, values))


def _newest(driver: Driver, rows: np.ndarray, values: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Works on blocks of the driver's cadence, and only on those that `now` can reach."""
    cadence = driver.cadence_hours
    first = (now.min() - driver.stale_hours) // cadence - BURST_DAYS - 1
    end = now.max() // cadence
    reach = slice(*np.searchsorted(rows, [first * cadence, end * cadence]))
    rows, values = rows[reach], values[reach]
    present = np.isfinite(values)
    blocks = np.full(end - first, np.nan, np.float32)
    blocks[rows[present] // cadence - first] = values[present]
    if driver.name == "f107":
        blocks = _without_bursts(blocks)
    latest = np.maximum.accumulate(np.where(np.isnan(blocks), 0, np.arange(len(blocks))))
    block = latest[now // cadence - first - 1]
    age = now - (first + block + 1) * cadence
    return np.where(age <= driver.stale_hours, blocks[block], np.nan)


def _without_bursts(flux: np.ndarray) -> np.ndarray:
    """Replaces a day's F10.7 by the median of the days before it, if it is far above that.

    A flare during the measurement can multiply the flux without ionising the rest of the day.
    """
    padded = np.concatenate([np.full(BURST_DAYS, np.nan, flux.dtype), flux[:-1]])
    before = np.sort(sliding_window_view(padded, BURST_DAYS))  # NaN sorts last
    usual = before[np.arange(len(flux)), np.isfinite(before).sum(axis=1) // 2]
    return np.where(flux > BURST_RATIO * usual, usual, flux)
