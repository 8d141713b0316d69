"""Paired bootstrap intervals over blocks of days."""

import math
from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxtec.times import DAY

CONFIDENCE = 0.95
# Five blocks all favour one of two equal models once in 16 times, which is more than 5 %.
LEAST_BLOCKS = 6
_MOST_BLOCKS = 200  # longer periods get longer blocks, so memory stays level
_RESAMPLES = 4000


class Difference(NamedTuple):
    """One score minus another. The interval is NaN if there is too little to judge by."""

    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def significant(self) -> bool | None:
        return None if np.isnan(self.low) else bool(self.low > 0 or self.high < 0)


def blocks_of(origins: np.ndarray, hours: int) -> np.ndarray:
    """The block of each origin. A block lasts two days longer than a forecast, so 3 or more.

    Each run of origins is cut into equal parts; a run too short for that is one block.
    """
    length = (2 + math.ceil(hours / 24)) * DAY
    step = np.diff(origins, append=origins[-1] + DAY).min()
    runs = np.split(origins, np.flatnonzero(np.diff(origins) >= length) + 1)
    spans = [run[-1] - run[0] + step for run in runs]
    length = max(length, np.sum(spans) // _MOST_BLOCKS)
    labels, first = [], 0
    for run, span in zip(runs, spans, strict=True):
        count = max(1, span // length)
        labels.append(first + (run - run[0]) * count // span)
        first += count
    return np.concatenate(labels)


def resampled(sums: np.ndarray) -> np.ndarray:
    """Totals of (block, ...) sums over each draw of blocks: the same draws for every model."""
    return np.tensordot(_draws(len(sums)), sums, 1)


def difference_of(sums: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray]) -> Difference:
    """`statistic` of the totals of (block, ...) sums, with its interval."""
    count, value = len(sums), float(statistic(sums.sum(0)))
    if count < LEAST_BLOCKS:
        return Difference(value)
    # Plain percentiles are too narrow for few blocks; this widens them as Student's t would.
    tail = NormalDist().cdf(-student(count) * np.sqrt(count / (count - 1)))
    return Difference(value, *np.quantile(statistic(resampled(sums)), [tail, 1 - tail]).tolist())


def student(count: int) -> float:
    """How many standard errors of the mean of `count` values reach the confidence level."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))


@lru_cache(16)
def _draws(count: int) -> np.ndarray:
    chosen = np.random.default_rng(count).integers(count, size=(_RESAMPLES, count))
    chosen += count * np.arange(_RESAMPLES)[:, None]
    return np.bincount(chosen.ravel(), minlength=chosen.size).reshape(chosen.shape).astype(float)
