"""The JSON feeds of NOAA SWPC, in their old and new layouts, and of GFZ."""

import json
from typing import Any

import numpy as np
import pandas as pd

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.goes import xray_background
from jaxtec.io.drivers.records import Record, Source, UnknownFormError, block_means, in_range
from jaxtec.io.drivers.units import adjust_f107, kp_in_thirds, true_xray

LARGEST_FEED = 32 * 2**20  # a week of X-rays, the largest, takes 5 MiB
_FIELDS = {
    "kp": "kp",
    "ap": "ap",
    "a_running": "ap",
    "dst": "dst",
    "sn": "ssn",
    "flux": "f107",
    "fobs": "f107",
    "fadj": "f107",
    "bt": "b",
    "bx_gsm": "bx",
    "by_gsm": "by",
    "bz_gsm": "bz",
    **{name: name for name in ("speed", "density", "temperature")},
    **{f"proton_{name}": name for name in ("speed", "density", "temperature")},
}
# A row that has one of these fields counts only with one of these values.
_WANTED = {
    "active": (True,),  # the spacecraft in use
    "observed": ("observed", "estimated"),
    "energy": ("0.1-0.8nm",),
    "reporting_schedule": ("Noon",),
}
_FILL = -9999  # and anything below


def read_feed(text: str) -> list[Record]:
    if len(text) > LARGEST_FEED:
        raise JaxtecError(f"it is past the limit of {LARGEST_FEED >> 20} MiB for JSON. Split it.")
    try:
        content = json.loads(text)
        rows = _rows(content)
    except (ValueError, RecursionError) as error:
        raise JaxtecError(f"its JSON is cut short or damaged ({error})") from None
    fields = [field for field in _FIELDS if rows and field in rows[0] and "time_tag" in rows[0]]
    if not fields:
        raise UnknownFormError("it is not a driver file: its JSON has no times with known values.")
    for field, wanted in _WANTED.items():
        rows = [row for row in rows if row.get(field, wanted[0]) in wanted]
    source = Source.SWPC_FEED if isinstance(content, list) else Source.GFZ_NOWCAST
    times = _times([row.get("time_tag") for row in rows])
    return [_record(field, source, times, rows) for field in fields] if rows else []


def _rows(content: Any) -> list[dict[str, Any]]:
    """Each row as a mapping with lower-case keys, whichever layout the feed has."""
    if isinstance(content, dict):  # GFZ: a list for each field
        lists = {key: value for key, value in content.items() if isinstance(value, list)}
        header = ["time_tag" if key == "datetime" else key for key in lists]
        content = [header, *zip(*lists.values(), strict=True)] if "datetime" in lists else []
    if content and all(isinstance(row, list | tuple) for row in content):
        content = [dict(zip(map(str, content[0]), row, strict=True)) for row in content[1:]]
    if not all(isinstance(row, dict) for row in content):
        return []
    return [{key.lower(): value for key, value in row.items()} for row in content]


def _times(tags: list[Any]) -> np.ndarray:
    texts = [tag if isinstance(tag, str) and tag[:1].isdigit() else "" for tag in tags]
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if times.hasnans:
        raise JaxtecError(f"{str(tags[times.isna().argmax()])[:40]!r} is not a time")
    return in_range(times.tz_localize(None).to_numpy("M8[s]"))


def _record(field: str, source: Source, times: np.ndarray, rows: list[dict[str, Any]]) -> Record:
    try:
        values = np.array([np.nan if row[field] is None else float(row[field]) for row in rows])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise JaxtecError(f"not every row has a number for {field!r}") from None
    if "energy" in rows[0]:
        return xray_background(source, times, true_xray(values, times))
    driver = CATALOGUE[_FIELDS[field]]
    values[(values <= _FILL) if driver.signed else (values < 0)] = np.nan
    if field in ("flux", "fobs"):
        values = adjust_f107(values, times)
    elif field == "kp":
        values = kp_in_thirds(values)
    return block_means(driver.name, source, times, values, driver.cadence_hours)
