"""Records from any number of files to one hourly Dataset."""

import logging
from collections import defaultdict
from itertools import groupby

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import sliding_window_view

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.catalogue import CATALOGUE, hours_coordinate
from jaxtec.io.drivers.records import Record, Source
from jaxtec.times import HOUR, show

log = logging.getLogger(__name__)

MOST_VALUES = 100_000_000  # every known driver since 1932 makes 46 million
BURST_DAYS, BURST_RATIO = 3, 1.4


def merge(records: list[Record]) -> xr.Dataset:
    """Each hour of each driver comes from the best source that has a value for it."""
    first = min(record.starts.min() for record in records)
    end = max(record.starts.max() + record.hours * HOUR for record in records)
    by_name = defaultdict(list)
    for record in records:
        by_name[record.name].append(record)
    if (end - first) // HOUR * len(by_name) > MOST_VALUES:
        raise JaxtecError(
            f"{len(by_name)} drivers from {show(first)} to {show(end)} are past the limit of "
            f"{MOST_VALUES:,} hourly values. Check the dates, or give fewer files or columns."
        )
    times = np.arange(first, end, HOUR)
    names = [name for name in CATALOGUE if name in by_name] + sorted(by_name.keys() - CATALOGUE)
    variables, coordinates = {}, {"time": xr.Variable("time", times.astype("datetime64[ns]"))}
    for name in names:
        variables[name], hours = _variable(by_name[name], times)
        if hours.max() > _cadence(name):
            coordinates[hours_coordinate(name)] = xr.Variable("time", np.maximum(hours, 1))
    return xr.Dataset(variables, coordinates)


def _cadence(name: str) -> int:
    return CATALOGUE[name].cadence_hours if name in CATALOGUE else 1


def _variable(records: list[Record], times: np.ndarray) -> tuple[xr.Variable, np.ndarray]:
    """A driver's value for each hour, and how many hours each value covers."""
    name = records[0].name
    records = [record.only(~np.isnan(record.values)) for record in records]
    records = sorted((record for record in records if record.values.size), key=_precedence)
    if name == "f107":
        by_source = groupby(records, key=lambda record: record.source)
        records = [record for _, group in by_source for record in _without_bursts(list(group))]
    values, hours = np.full(len(times), np.nan, np.float32), np.zeros(len(times), np.int8)
    for record in records:
        rows = (record.starts - times[0]).astype(np.int64)[:, None] + np.arange(record.hours)
        values[rows], hours[rows] = record.values[:, None], record.hours
    attrs = {"sources": ", ".join(dict.fromkeys(record.source.value for record in records[::-1]))}
    if driver := CATALOGUE.get(name):
        attrs |= {"units": driver.unit, "long_name": driver.description}
    return xr.Variable("time", values, attrs), hours


def _precedence(record: Record) -> tuple[int, int, int]:
    """Worst first: means over longer than the driver's cadence, then by source, then by age.

    Of two issues from one source, the one that reaches later is the newer.
    """
    coarseness = max(record.hours, _cadence(record.name))
    return -coarseness, -list(Source).index(record.source), record.starts.max().astype(np.int64)


def _without_bursts(records: list[Record]) -> list[Record]:
    """Drops each F10.7 that is far above the median of the days before it in one source.

    A flare during the measurement can multiply the flux without ionising the rest of the day.
    Later days are not consulted, since a forecaster would not have them.
    """
    days = [record.starts.astype(np.int64) // 24 for record in records]
    first, last = min(day.min() for day in days), max(day.max() for day in days)
    daily = np.full(BURST_DAYS + last - first + 1, np.nan, np.float32)
    for record, day in zip(records, days, strict=True):
        daily[BURST_DAYS + day - first] = record.values
    before = np.sort(sliding_window_view(daily, BURST_DAYS))  # NaN sorts last
    limit = BURST_RATIO * before[:, BURST_DAYS // 2]
    kept = []
    for record, day in zip(records, days, strict=True):
        burst = record.values > limit[day - first]
        if record.source is Source.TABLE and burst.any():
            log.warning(
                "A table's F10.7 is left out as a radio burst on %d days, first on %s.",
                len(set(day[burst])),
                record.starts[burst][0].astype("M8[D]"),
            )
        kept.append(record.only(~burst))
    return kept
