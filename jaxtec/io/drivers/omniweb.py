"""Listings of chosen OMNI2 variables from OMNIWeb."""

import re
from itertools import takewhile
from pathlib import Path

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.headings import driver_name, heading_key, is_bookkeeping
from jaxtec.io.drivers.omni import WORDS, omni_records
from jaxtec.io.drivers.records import Record, Source, read_numbers, refuse_cut_row
from jaxtec.io.packing import read_unpacked

_FORMAT_ITEM = re.compile(r"^ *\d+ (.{1,80}?) [IF]\d+(?:\.\d+)?[ \r]*$", re.MULTILINE)
_PAGE_ITEM = re.compile(r" *\d+ (.+)")
PAGE_HEADER = re.compile(r"^YEAR +DOY +HR( +\d+)+ *$", re.MULTILINE)


def read_listing(lines: list[str], path: Path) -> list[Record]:
    """Reads a .lst file, whose columns are named in the .fmt file beside it."""
    stem = path.with_suffix("") if path.suffix in (".gz", ".Z") else path
    described = stem.with_suffix(".fmt")
    if not described.is_file():
        raise JaxtecError(
            "its rows do not have OMNI2's 55 or 57 columns. Download it again or, if it is an "
            f"OMNIWeb listing, put its format file beside it as {described.name}."
        )
    headings = _FORMAT_ITEM.findall(read_unpacked(described)[: 2**16].decode(errors="replace"))
    keys = [heading_key(heading) for heading in headings]
    if keys[:3] != ["year", "doy", "hour"] or "minute" in keys:
        raise JaxtecError(
            f"{described.name} does not list YEAR, DOY and Hour, then the variables. "
            "Ask OMNIWeb for hourly or daily OMNI2 data."
        )
    refuse_cut_row(lines)
    return _records(lines, headings[3:])


def read_page(lines: list[str]) -> list[Record]:
    """Reads a listing saved from the browser, which names its columns at the top."""
    header = next(row for row, line in enumerate(lines) if PAGE_HEADER.match(line))
    headings = [item[1] for line in lines[:header] if (item := _PAGE_ITEM.fullmatch(line))]
    refuse_cut_row(data := list(takewhile(lambda line: "<" not in line, lines[header + 1 :])))
    return _records(data, headings)


def _records(lines: list[str], headings: list[str]) -> list[Record]:
    rows = read_numbers(lines, (3 + len(headings),))
    columns = {}
    for column, heading in enumerate(headings, 3):
        if (name := driver_name(heading)) in WORDS:
            columns[name] = column
        elif not is_bookkeeping(heading):
            raise JaxtecError(
                f"{heading.strip()!r} is not a variable of OMNI2. List the data without it."
            )
    daily = len(rows) > 1 and not rows[:, 2].any()
    if daily and (rows[1:, 1] - rows[:-1, 1] == 27).any():
        raise JaxtecError("it holds 27-day means. Ask OMNIWeb for hourly or daily data.")
    return omni_records(Source.OMNIWEB, rows, columns, 24 if daily else 1)
