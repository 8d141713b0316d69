"""Ways to divide a series into training, validation and test parts that share no map."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, Period, show

PARTS = ("train", "validation", "test")
Split = dict[str, MapSeries]


def chronological(series: MapSeries, shares: Sequence[float]) -> Split:
    """The oldest share of the maps trains, the next validates and the newest tests."""
    edges = (np.cumsum([0, *shares]) / sum(shares) * len(series) + 1e-6).astype(int)
    spans = [series.times[start:stop] for start, stop in pairwise(edges)]
    return {
        part: series.within([Period(times[0], times[-1])] if len(times) else [])
        for part, times in zip(PARTS, spans, strict=True)
    }


def blocks(series: MapSeries, days: Sequence[int]) -> Split:
    """Repeating blocks of so many days for each part, from the first day; whole blocks only."""
    edges = np.cumsum([0, *days]) * DAY
    first = series.times[0].astype("datetime64[D]")
    # A 2-hourly product's last map of the day is at 22:00 or 23:00.
    count = (series.times[-1] + np.timedelta64(2, "h") - first) // edges[-1]
    if not count:
        raise JaxtecError(
            f"The maps, {show(series.times[0])} to {show(series.times[-1])}, do not fill one "
            f"block of {sum(days)} days. Shorten data.block_days or use data.split=chronological."
        )
    starts = first + np.arange(count) * edges[-1]
    second = np.timedelta64(1, "s")
    return {
        part: series.within(Period(start + low, start + high - second) for start in starts)
        for part, (low, high) in zip(PARTS, pairwise(edges), strict=True)
    }


def by_periods(series: MapSeries, periods: Mapping[str, Sequence[Period]]) -> Split:
    """The given periods for each part. Where one ends on the epoch at which another starts,
    as two daily files do at midnight, that map goes to the later one."""
    second = np.timedelta64(1, "s")
    split = {}
    for part in PARTS:
        starts = [period.start for other in PARTS if other != part for period in periods[other]]
        split[part] = series.within(
            Period(period.start, period.end - second) if period.end in starts else period
            for period in periods[part]
        )
    for one, other in combinations(PARTS, 2):
        shared = np.intersect1d(split[one].times, split[other].times)
        if len(shared):
            raise JaxtecError(
                f"data.{one} and data.{other} share {len(shared)} maps, the first at "
                f"{show(shared[0])}. Give each part its own days."
            )
    return split
