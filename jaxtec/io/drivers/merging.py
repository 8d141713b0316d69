"""Records from any number of files to one hourly Dataset."""

from collections import defaultdict

import numpy as np
import xarray as xr

from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.records import Record, Source
from jaxtec.times import HOUR


def merge(records: list[Record]) -> xr.Dataset:
    """Each hour of each driver comes from the best source that has a value for it."""
    first = min(record.starts.min() for record in records)
    end = max(record.starts.max() + record.hours * HOUR for record in records)
    times = np.arange(first, end, HOUR)
    by_name = defaultdict(list)
    for record in records:
        by_name[record.name].append(record)
    names = [name for name in CATALOGUE if name in by_name] + sorted(by_name.keys() - CATALOGUE)
    return xr.Dataset(
        {name: _variable(by_name[name], times) for name in names},
        coords={"time": times.astype("datetime64[ns]")},
    )


def _variable(records: list[Record], times: np.ndarray) -> xr.Variable:
    hourly = np.full(len(times), np.nan, np.float32)
    records = sorted(map(_without_gaps, records), key=_precedence)
    for record in records:
        rows = (record.starts - times[0]).astype(np.int64)
        hourly[rows[:, None] + np.arange(record.hours)] = record.values[:, None]
    sources = dict.fromkeys(record.source.value for record in records[::-1] if record.values.size)
    attrs: dict[str, str | int] = {"sources": ", ".join(sources)}
    if driver := CATALOGUE.get(records[0].name):
        attrs |= {"units": driver.unit, "long_name": driver.description}
        attrs["cadence_hours"] = driver.cadence_hours
    else:
        attrs["cadence_hours"] = int(np.lcm.reduce([record.hours for record in records]))
    return xr.Variable("time", hourly, attrs)


def _without_gaps(record: Record) -> Record:
    present = np.isfinite(record.values)
    return record._replace(starts=record.starts[present], values=record.values[present])


def _precedence(record: Record) -> tuple[int, int]:
    """Worst first. Of two issues from one source, the one that reaches later is the newer."""
    reach = record.starts.astype(np.int64).max(initial=np.iinfo(np.int64).min)
    return -list(Source).index(record.source), int(reach)
