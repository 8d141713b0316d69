"""The UT time of each row of a sheet."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import dates, in_range, whole
from jaxtec.io.drivers.sheets import DATE_LIKE, TIME_WORD, Column, Sheet

_PARTS = {
    "year": re.compile(r"year|yr|yyyy"),
    "month": re.compile(r"month|mon?|mm"),
    "day": re.compile(r"day|dd|doy|dayofyear"),
    "hour": re.compile(r"(hours?|hr|hh|time)(utc?|gmt)?|utc?"),
    "minute": re.compile(r"minutes?|min"),
    "zone": re.compile(r"(time)?zone|tz|(utc)?offset"),
}
_ONLY_TIME = re.compile(r"(date|time|stamp|tag|epoch|start|local|utc?|gmt)+")
_PLAIN = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_COMPACT = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d):?(\d\d)?:?(\d\d)?)?(?!\d)")
_STAMP = re.compile(
    r"((?:\d+|[A-Z]{3,9})[-/. ]+(?:\d+|[A-Z]{3,9})[-/., ]+\d+|\d{4}-\d{3})"
    r"\.?(?:[T ,_]+(?=\d)|(?![\d.]) *)(.*)",
    re.ASCII,
)
_CLOCK = re.compile(
    r"(?:(\d\d?)(?::([0-5]\d)(?::([0-5]\d)(?:[.,]\d+)?)?)? *([AP]M)?)? *(.*)", re.ASCII
)
_OFFSET = re.compile(r"(?:Z|UTC?|GMT)? ?(?:([-+])(0?\d|1[0-4])(?::?([0-5]\d))?)?(?: UTC)?")
_ZONE_NAME = re.compile(
    r"(?<![A-Z])((UTC?|GMT) ?[-+][\d:]+|LOCAL|LT|[CEW]ES?T|MES?Z|MSK|[ECMP][SD]?T|A[ECW][SD]T"
    r"|[BIJKH]ST|BJT|BRT|SGT|NZ[SD]T|(AFRICA|AMERICA|ASIA|AUSTRALIA|EUROPE|US)/\w+)(?![A-Z])"
)
_CLEAR_DATES = ("%Y %m %d", "%Y %j", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y")
_RIVAL_DATES = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d")
_NOT_A_TIME = (
    "{cell} is not a date. Write times as 2023-04-23 18:00, not as serial numbers, "
    "and delete rows of units or totals."
)


class Stamps(NamedTuple):
    times: np.ndarray  # datetime64[s], UT
    columns: list[Column]  # those that describe the time, and so are not drivers


def read_stamps(sheet: Sheet) -> Stamps:
    """From a column of dates or times, or of years and days, with any of hours and zones."""
    dated = [column for column in sheet.columns if _holds_dates(column)]
    clocks = [column for column in sheet.columns if re.match(r"\d\d?:\d\d", column.cells[0])]
    others = [column for column in sheet.columns if not any(column is c for c in dated + clocks)]
    named = [(part, c) for c in others for part, key in _PARTS.items() if key.fullmatch(c.key)]
    parts = dict(reversed(named))
    if dated:
        main = max(dated, key=_preference)
        local, offsets = _written(main)
    elif "year" in parts and "day" in parts:
        main, offsets = parts["day"], np.full(len(parts["day"].rows), np.nan)
        year, day = parts["year"].parse(sheet.number), main.parse(sheet.number)
        month = parts["month"].parse(sheet.number) if "month" in parts else None
        local = dates(year, month, day).astype("M8[s]")
    else:
        if column := next((c for c in others if TIME_WORD.search(c.key)), None):
            raise column.error(column.codes == 0, _NOT_A_TIME)
        raise JaxtecError("it has no column of times. Add one headed time: 2023-04-23 18:00.")

    zoned = [main]
    if _at_midnight(local) and (clocks or "hour" in parts):
        zoned.append(clock := max(clocks, key=_preference) if clocks else parts["hour"])
        seconds, offsets = clock.parse(_clock).T if clocks else (_hours(parts, sheet), offsets)
        local = local + seconds.astype("m8[s]")
    if "zone" in parts:
        offsets = np.where(np.isnan(offsets), parts["zone"].parse(_offset), offsets)
    times = local - _completed(offsets, zoned, sheet.title).astype("m8[s]")
    # Daily rows at local midnight are about the date written, not the UT day before it.
    return Stamps(local if _at_midnight(local) else times, dated + clocks + [c for _, c in named])


def _holds_dates(column: Column) -> bool:
    compact = TIME_WORD.search(column.key) and _COMPACT.match(column.cells[0])
    return bool(compact) or any(map(DATE_LIKE.fullmatch, column.cells[:3]))


def _preference(column: Column) -> tuple[bool, ...]:
    """Among several columns of times: "date" before "updated", then UT, then with hours."""
    in_ut = not _ZONE_NAME.search(column.heading.upper())
    return (
        bool(_ONLY_TIME.fullmatch(column.key[:30])),
        in_ut,
        ":" in column.cells[0],
        "ut" in column.key,
    )


def _at_midnight(times: np.ndarray) -> bool:
    return bool((times == times.astype("M8[D]")).all())


def _hours(parts: dict[str, Column], sheet: Sheet) -> np.ndarray:
    """Seconds from columns of hours, which may have a fraction, and minutes."""
    hours = parts["hour"].parse(sheet.number)
    if (wrong := ~((hours >= 0) & (hours < 24))).any():
        raise parts["hour"].error(wrong, "{cell} is no hour. Give each one's start, 0 to 23.")
    minutes = parts["minute"].parse(sheet.number) if "minute" in parts else np.zeros(1)
    return np.round(3600 * hours) + 60 * whole(minutes, "minute", 0, 59)


def _written(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The times on the writer's clock, and its lead on UT in seconds, NaN where not stated."""
    if all(map(_PLAIN.fullmatch, column.cells)):
        times = pd.to_datetime(column.cells, format="ISO8601", errors="coerce").to_numpy("M8[s]")
        if not np.isnat(times).any():
            return in_range(times[column.codes]), np.full(len(column.rows), np.nan)
    days, clocks = column.parse(_date_and_clock).T
    codes, distinct = pd.factorize(days)
    midnights = _dates(replace(column, cells=distinct.tolist(), codes=codes))
    codes, distinct = pd.factorize(clocks)
    seconds, offsets = replace(column, cells=distinct.tolist(), codes=codes).parse(_clock).T
    return in_range(midnights + seconds.astype("m8[s]")), offsets


def _date_and_clock(cell: str) -> tuple[str, str]:
    text = " ".join(cell.upper().split())
    if compact := _COMPACT.match(text):
        clock = ":".join(filter(None, compact.groups()[3:]))
        text = f"{compact[1]}-{compact[2]}-{compact[3]} {clock}{text[compact.end() :]}"
    if len(text) > 60 or not (match := _STAMP.fullmatch(text)):
        raise JaxtecError(_NOT_A_TIME)
    return match[1], match[2]


def _dates(column: Column) -> np.ndarray:
    """Day and month may come in either order, provided that the whole column settles which."""
    words = [" ".join(re.findall(r"\d+|(?<![A-Z])[A-Z]{3}", cell)) for cell in column.cells]

    def read(form: str) -> np.ndarray:
        return pd.to_datetime(words, format=form, errors="coerce").to_numpy("M8[s]")[column.codes]

    days = np.full(len(column.rows), np.datetime64("NaT", "s"))
    for form in _CLEAR_DATES:
        days = np.where(np.isnat(days), read(form), days)
    dotted = all("." in cell for cell in column.cells)  # nobody writes 04.23.2023
    forms = [form for form in _RIVAL_DATES if form.startswith("%d") or not dotted]
    readings = [np.where(np.isnat(days), read(form), days) for form in forms]
    best, *rivals = sorted(readings, key=lambda reading: np.isnat(reading).sum())
    if np.isnat(best).any():
        raise column.error(np.isnat(best), _NOT_A_TIME)
    for rival in rivals:
        if not np.isnat(rival).any() and (rival != best).any():
            one, other = (reading[rival != best][0].astype("M8[D]") for reading in (best, rival))
            problem = f"{{cell}} is ambiguous: {one} or {other}. Write dates as YYYY-MM-DD."
            raise column.error(rival != best, problem)
    return best


def _clock(cell: str) -> tuple[int, float]:
    """Seconds since midnight, and the zone's offset."""
    match = _CLOCK.fullmatch(" ".join(cell.upper().split()))
    assert match  # the zone takes whatever is left
    hour, minute, second = (int(part or 0) for part in match.groups()[:3])
    seconds = 3600 * (hour % 12 + 12 * (match[4] == "PM") if match[4] else hour)
    seconds += 60 * minute + second
    if seconds > 86400 or (match[4] and hour > 12) or re.match(r"[\d:.]", match[5]):
        raise JaxtecError("{cell} is not a time of day. Write it as 18:00.")
    return seconds, _offset(match[5])


def _offset(zone: str) -> float:
    if not (match := _OFFSET.fullmatch(zone.upper())):
        raise JaxtecError(
            f"the time zone {zone[:40]!r} is ambiguous. Give UT, or an offset such as +02:00."
        )
    seconds = 3600 * int(match[2] or 0) + 60 * int(match[3] or 0)
    return (-seconds if match[1] == "-" else seconds) if zone else np.nan


def _completed(offsets: np.ndarray, columns: list[Column], title: list[str]) -> np.ndarray:
    """Rows that state no zone are in the heading's, or else in UT."""
    unstated = np.isnan(offsets)
    if not unstated.any():
        return offsets
    heading = " ".join(column.heading for column in columns).upper()
    if zone := _ZONE_NAME.search(heading):
        return np.where(unstated, _offset(zone[0]), offsets)
    if offsets[~unstated].any():
        raise columns[-1].error(unstated, "{cell} has no time zone, unlike other rows. Add it.")
    for line in title if unstated.all() and not re.search(r"UT|GMT", heading) else []:
        if "TIME" in line.upper() and (zone := _ZONE_NAME.search(line.upper())):
            raise JaxtecError(
                f"its title mentions the time zone {zone[0]}, so the rows' times are ambiguous. "
                "Put their offset in the heading: time (UTC) or time (UTC+2)."
            )
    return np.zeros(len(offsets))
