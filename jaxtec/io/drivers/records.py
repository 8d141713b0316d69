"""What every reader returns, and the steps that the readers share."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

import numpy as np

from jaxtec.errors import JaxtecError

FIRST_YEAR, LAST_YEAR = 1930, 2100  # Kp starts in 1932
LARGEST_VALUE = 1e30  # CDF and HAPI files mark gaps with -1e31


class Source(Enum):
    """Where two sources give the same driver for the same hour, the one listed first wins."""

    TABLE = "table"
    KYOTO_FINAL = "Kyoto final"
    OMNI2 = "OMNI2"
    OMNIWEB = "OMNIWeb listing"
    KYOTO_PROVISIONAL = "Kyoto provisional"
    GFZ = "GFZ definitive"
    CELESTRAK = "CelesTrak"
    GFZ_NOWCAST = "GFZ nowcast"
    KYOTO_QUICK_LOOK = "Kyoto quick-look"
    GOES = "GOES"
    SWPC_DAILY = "SWPC daily solar data"
    GOES_FLARES = "GOES flare summary"
    SWPC_FEED = "SWPC feed"


class Record(NamedTuple):
    """Values of one driver from one file, in the catalogue's unit, NaN where missing."""

    name: str
    source: Source
    starts: np.ndarray  # datetime64[h]
    values: np.ndarray
    hours: int  # how long each value lasts

    def only(self, rows: np.ndarray) -> "Record":
        return self._replace(starts=self.starts[rows], values=self.values[rows])


class UnknownFormError(JaxtecError):
    """The file is not a driver file at all, as opposed to a damaged one."""


def read_numbers(lines: Iterable[str], widths: tuple[int, ...]) -> np.ndarray:
    """Rows of blank-separated numbers, each as long as one of `widths`."""
    rows = [line for line in lines if line.strip()]
    if not rows:
        raise JaxtecError("it has no rows of data")
    try:
        numbers = np.loadtxt(rows, ndmin=2, comments=None)
    except ValueError as error:
        raise JaxtecError(str(error).partition(";")[0].rstrip(".")) from None
    if numbers.shape[1] not in widths:
        expected = " or ".join(map(str, widths))
        raise JaxtecError(f"its rows have {numbers.shape[1]} columns, not {expected}")
    return numbers


def refuse_cut_row(lines: list[str]) -> None:
    """In aligned columns, a short last row without a line end may have lost its last digits."""
    if len(lines) > 1 and 0 < len(lines[-1].rstrip()) < len(lines[-2].rstrip()):
        raise JaxtecError("its last row is cut short")


def whole(values: np.ndarray, what: str, lowest: int, highest: int) -> np.ndarray:
    """The values as integers, which must lie in the range."""
    wrong = ~((values >= lowest) & (values <= highest) & (values == np.round(values)))
    if wrong.any():
        raise JaxtecError(f"the {what} {values[wrong][0]:g} is outside {lowest} to {highest}")
    return values.astype(np.int64)


def dates(year: np.ndarray, month: np.ndarray | None, day: np.ndarray) -> np.ndarray:
    """Midnight of each date. Without months, `day` is the day of the year."""
    period = (whole(year, "year", FIRST_YEAR, LAST_YEAR) - 1970).astype("datetime64[Y]")
    if month is not None:
        period = period.astype("datetime64[M]") + (whole(month, "month", 1, 12) - 1).astype("m8[M]")
    days = period.astype("datetime64[D]") + (whole(day, "day", 1, 366) - 1).astype("m8[D]")
    if (overrun := days.astype(period.dtype) != period).any():
        raise JaxtecError(f"{period[overrun][0]} has no day {day[overrun][0]:g}")
    return days.astype("datetime64[h]")


def in_range(times: np.ndarray) -> np.ndarray:
    """The times, which must lie within the years that drivers can have."""
    whole(times.astype("M8[Y]").astype(np.int64) + 1970.0, "year", FIRST_YEAR, LAST_YEAR)
    return times


def three_hourly(name: str, source: Source, days: np.ndarray, values: np.ndarray) -> Record:
    """From a row of eight values for each day."""
    starts = days[:, None] + np.arange(0, 24, 3).astype("m8[h]")
    return Record(name, source, starts.ravel(), values.ravel(), 3)


def block_means(
    name: str, source: Source, times: np.ndarray, values: np.ndarray, hours: int
) -> Record:
    """The mean of the samples in each UT block of so many hours, in any order."""
    blocks, index = np.unique(times.astype("M8[h]").astype(np.int64) // hours, return_inverse=True)
    present = np.abs(values) < LARGEST_VALUE
    counts = np.bincount(index[present], minlength=len(blocks))
    sums = np.bincount(index[present], values[present], len(blocks))
    means = np.where(counts, sums / np.maximum(counts, 1), np.nan)
    return Record(name, source, (blocks * hours).astype("M8[h]"), means, hours)
