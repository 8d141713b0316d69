"""Dst from WDC Kyoto, a day on each line."""

import re

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import Record, Source, dates

_DAY = re.compile(
    r"DST(?P<year>\d\d)(?P<month>[ \d]\d)\*(?P<day>[ \d]\d)...(?P<version>[ \d])"
    r"(?P<century>\d\d|  )(?P<numbers>(?:   \d|  [-\d]\d| [-\d]\d\d|[-\d]\d\d\d){25}).{0,4}\s*"
)
_VERSIONS = {"0": Source.KYOTO_QUICK_LOOK, "1": Source.KYOTO_PROVISIONAL}  # later ones are final
_FILL = 9999


def read_kyoto(lines: list[str]) -> list[Record]:
    by_source: dict[Source, list[list[int]]] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith(("[", "#")):
            continue
        if not (day := _DAY.fullmatch(line)):
            raise JaxtecError(f"line {number} is not a whole day of Dst in WDC format")
        year = 100 * int(day["century"].strip() or 19) + int(day["year"])
        numbers = [int(day["numbers"][at : at + 4]) for at in range(0, 100, 4)]  # they can touch
        rows = by_source.setdefault(_VERSIONS.get(day["version"], Source.KYOTO_FINAL), [])
        rows.append([year, int(day["month"]), int(day["day"]), *numbers])
    return [_record(source, np.array(rows)) for source, rows in by_source.items()]


def _record(source: Source, rows: np.ndarray) -> Record:
    starts = dates(*rows[:, :3].T)[:, None] + np.arange(24).astype("m8[h]")
    base, hourly = 100 * rows[:, 3:4], rows[:, 4:]
    values = np.where(hourly == _FILL, np.nan, base + hourly)
    return Record("dst", source, starts.ravel(), values.ravel(), 1)
