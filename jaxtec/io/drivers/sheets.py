"""CSV as people save it, cut into columns of text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.headings import driver_name, heading_key
from jaxtec.io.drivers.records import UnknownFormError

MOST_COLUMNS, MOST_CELLS = 500, 50_000_000  # all of OMNI2 has 57 columns and 32 million cells
_MOST_TITLE_LINES = 200
_MISSING = {"", "*", "-", "--", "---", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unk"}
_DATE = r"\d{1,4}[-/. ]+(\d\d?|[a-z]{3,9})[-/., ]+\d{1,4}|[a-z]{3,9}\.? \d\d?,? \d{4}"
DATE_LIKE = re.compile(rf"({_DATE}|(19|20)\d\d-\d\d\d\b)(?![\d;|\t])[^;|\t]*", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
TIME_WORD = re.compile(r"date|time|epoch|^(utc?|year|doy|month|day|hour)$")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d{4,},\d+|[\d.]*,(\d\d?|\d{4,}))([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[., ])\d{3}((?P=mark)\d{3})*(?P<rest>[.,]\d+)?")


@dataclass(frozen=True)
class Column:
    """Each distinct cell is kept, and so parsed, only once."""

    heading: str
    cells: list[str]
    codes: np.ndarray  # for each row, its index in `cells`
    rows: np.ndarray  # as a spreadsheet numbers them

    @property
    def key(self) -> str:
        return heading_key(self.heading)

    def parse(self, convert: Callable[[str], Any]) -> np.ndarray:
        """The converted cell of each row. The converter's errors get the cell's place."""
        values = []
        try:
            for cell in self.cells:
                values.append(convert(cell))
        except JaxtecError as error:
            raise self.error(self.codes == len(values), str(error)) from None
        return np.array(values)[self.codes]

    def error(self, wrong: np.ndarray, problem: str) -> JaxtecError:
        """The error for the first wrong row. `{cell}` in the problem stands for its text."""
        row = wrong.argmax()
        problem = problem.replace("{cell}", repr(self.cells[self.codes[row]][:40]))
        return JaxtecError(f"in row {self.rows[row]} under {self.heading[:40]!r}, {problem}")


@dataclass(frozen=True)
class Sheet:
    title: list[str]  # the lines above the header
    columns: list[Column]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        cells = (cell for column in self.columns for cell in column.cells if "," in cell)
        return any(map(_DECIMAL_COMMA.fullmatch, cells))

    def number(self, cell: str) -> float:
        """The number in a cell, or NaN for the usual ways to write that there is none."""
        text = cell
        if self._has_decimal_commas or not (cell.isascii() and "," not in cell and " " not in cell):
            text = self._with_decimal_point(unicodedata.normalize("NFKC", cell))
        try:
            return float(text.replace("_", "?"))
        except ValueError:
            if text.lower() in _MISSING:
                return np.nan
            raise JaxtecError("{cell} is not a number. Correct or empty it.") from None

    def _with_decimal_point(self, text: str) -> str:
        text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
        if grouped := _THOUSANDS.fullmatch(text):
            mark = grouped["mark"]
            if grouped["rest"] or mark == " " or text.count(mark) > 1:
                text = text.replace(mark, "")
            elif (mark == ",") != self._has_decimal_commas:
                raise JaxtecError(
                    f"{text!r} is ambiguous: {mark!r} may mark decimals or thousands. "
                    "Write the numbers with a decimal point and no thousands separator."
                )
        return text.replace(",", ".")


def read_sheet(lines: list[str]) -> Sheet:
    """Finds the separator and the header, and drops titles, comments and empty rows."""
    found = [header for mark in ",;\t|" for header in _headers(lines[:_MOST_TITLE_LINES], mark)]
    if not found:
        raise UnknownFormError(
            "it is not a driver file: neither OMNI2, OMNIWeb, CelesTrak, GFZ, Kyoto, SWPC or GOES "
            "data, nor a CSV table with a row of headings above rows of times and numbers."
        )
    _, top, separator, headings = max(found, key=lambda header: header[0])
    if len(headings) > MOST_COLUMNS or len(headings) * len(lines) > MOST_CELLS:
        raise JaxtecError(
            f"it is past the limit of {MOST_COLUMNS} columns or {MOST_CELLS:,} cells. Split it."
        )
    body = [lines[top], *("" if line.startswith("#") else line for line in lines[top + 1 :])]
    try:
        _check_widths(body, separator, len(headings), top)
        frame = pd.read_csv(
            io.BytesIO("\n".join(body).encode()),
            sep=separator,
            header=None,
            usecols=range(len(headings)),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise JaxtecError(f"it is not valid CSV ({error}). Check its quotation marks.") from None
    return Sheet(lines[:top], _columns(frame, headings, top))


def _headers(lines: list[str], separator: str) -> Iterator[tuple[tuple, int, str, list[str]]]:
    """Each line of words that has data below it, with how much it looks like the header."""
    data_below = False
    for number, line in reversed(list(enumerate(lines))):
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in row[: MOST_COLUMNS + 1]]
        while cells and not cells[-1]:
            cells.pop()
        if any(_NUMBER_LIKE.fullmatch(cell) or DATE_LIKE.fullmatch(cell) for cell in cells):
            data_below |= len(row) > 1
        elif data_below and len(cells) > 1:
            known = sum(bool(driver_name(c) or TIME_WORD.search(heading_key(c))) for c in cells)
            if known or any(map(DATE_LIKE.match, lines[number + 1 : number + 3])):
                yield (known, sum(map(bool, cells)), -number), number, separator, cells


def _check_widths(lines: list[str], separator: str, width: int, top: int) -> None:
    if all(line.count(separator) == width - 1 and '"' not in line for line in lines if line):
        return
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for number, row in enumerate(rows, top + 1):
        if "".join(row[width:] if len(row) >= width else row).strip():
            raise JaxtecError(
                f"row {number} has {len(row)} cells under {width} headings. Complete or delete "
                "it; if numbers have decimal commas, separate the cells with semicolons."
            )


def _columns(frame: pd.DataFrame, headings: list[str], top: int) -> list[Column]:
    cells = [np.array([c.strip() for c in frame[n].cat.categories.tolist()], object) for n in frame]
    codes = [frame[number].cat.codes.to_numpy() for number in frame]
    empty = np.all([(text == "")[code] for text, code in zip(cells, codes, strict=True)], axis=0)
    header = np.all([code == code[0] for code in codes], axis=0)  # joined files repeat it
    (kept,) = np.nonzero(~empty & ~header)
    if not kept.size:
        raise JaxtecError("it has no rows of data. Save it again.")
    columns = []
    for heading, text, code in zip(headings, cells, codes, strict=True):
        renumbered, used = pd.factorize(code[kept])
        columns.append(Column(heading, text[used].tolist(), renumbered, kept + top + 1))
    return columns
