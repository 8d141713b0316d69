"""UT times and periods, as users type and read them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self

import numpy as np

from jaxtec.errors import JaxtecError

HOUR = np.timedelta64(1, "h")
DAY = np.timedelta64(24, "h")
TimeLike = str | date | np.datetime64


def parse_time(value: TimeLike) -> np.datetime64:
    """A year-first date or time as UT. A time zone is honoured; without one it is UT."""
    if (stamp := np.asarray(value)).dtype.kind == "M" and not stamp.ndim:  # or xarray's scalar
        return stamp.astype("datetime64[s]").flat[0]
    text = re.sub(r"\s*UTC?$", "", str(value).strip().upper())
    text = re.sub(
        r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text
    )
    text = re.sub(r"(?<=[T ])(?=\d:)", "0", text)
    try:
        # Python takes any character for the T, and so 20230120-20230201 for one time.
        if not re.match(r"\d{4}-?\d\d-?\d\d($|[T _])", text):
            raise ValueError
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise JaxtecError(
            f"{str(value)!r} is not a time. Put the year first: 2023-04-23 or 2023-04-23T18:00."
        ) from None
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(moment, "s")


def parse_end(value: TimeLike) -> np.datetime64:
    """Like `parse_time`, but a date without a time means the last second of that day."""
    whole_day = re.fullmatch(r"\d{4}[-/.]?\d\d?[-/.]?\d\d?", str(value).strip())
    return parse_time(value) + np.timedelta64(86_399 if whole_day else 0, "s")


def show(time: np.datetime64) -> str:
    return str(time.astype("datetime64[m]")).replace("T", " ")


@dataclass(frozen=True, order=True)
class Period:
    """The times from `start` to `end`, both included."""

    start: np.datetime64
    end: np.datetime64

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `START..END`, or one date for that whole day."""
        start, dots, end = text.partition("..")
        if dots and not (start.strip() and end.strip()):
            raise JaxtecError(f"The period {text!r} lacks an end. Write START..END.")
        period = cls(parse_time(start), parse_end(end or start))
        if period.end < period.start:
            raise JaxtecError(f"The period {text!r} ends before it starts. Write START..END.")
        return period

    def holds(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.start) & (times <= self.end)

    def __str__(self) -> str:
        ends = (str(time.astype("datetime64[s]")) for time in (self.start, self.end))
        return "..".join(end.removesuffix(":00") for end in ends)


def inside(periods: Iterable[Period], times: np.ndarray) -> np.ndarray:
    """Which of the rising `times` any of the periods holds."""
    ends = np.array([(period.start, period.end) for period in periods], "datetime64[s]")
    starts, stops = ends.reshape(-1, 2).T
    first, stop = np.searchsorted(times, starts), np.searchsorted(times, stops, "right")
    bounds = np.stack([first, stop])[:, first < stop]
    opened, closed = (np.bincount(at, minlength=len(times)) for at in bounds)
    return np.cumsum(opened[: len(times)] - closed[: len(times)]) > 0
