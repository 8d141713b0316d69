"""The user's own table: known drivers into the catalogue's units, other numbers as extras."""

import logging
import re
from pathlib import Path

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.headings import driver_name, extra_name, is_bookkeeping
from jaxtec.io.drivers.omni import WORDS
from jaxtec.io.drivers.records import LARGEST_VALUE, Record, Source, block_means
from jaxtec.io.drivers.sheets import Column, Sheet
from jaxtec.io.drivers.stamps import read_stamps
from jaxtec.io.drivers.units import adjust_f107, kp_in_thirds, true_xray, xray_class_flux
from jaxtec.times import show

log = logging.getLogger(__name__)

_CONVERTED = {"f107_observed": "f107", "kp_tenths": "kp"}
_NINES = [float("9" * digits + tail) for digits in range(3, 8) for tail in ("", ".9", ".99")]
_KP_STEPS = {"-": -1 / 3, "o": 0, "+": 1 / 3}


def read_table(sheet: Sheet, path: Path) -> list[Record]:
    times, about_time = read_stamps(sheet)
    columns = _named([c for c in sheet.columns if not any(c is other for other in about_time)])
    source = Source.TABLE
    if {"f107_observed", "new_regions"} <= columns.keys():  # a copy of SWPC's daily solar data
        source = Source.SWPC_DAILY
        columns = {"ssn_swpc" if name == "ssn" else name: c for name, c in columns.items()}
    order = np.argsort(times, kind="stable")
    step = _step(times)
    records = []
    for kind, column in columns.items():
        name = _CONVERTED.get(kind, kind)
        if name not in CATALOGUE and _is_text(column, sheet):
            log.warning("The column %r of %s holds text and is left out.", column.heading, path)
            continue
        values = _values(kind, column, sheet, times)
        rows = _distinct_rows(column, times, values, order)
        records.append(_record(name, source, times[rows], values[rows], step))
    if not records:
        raise JaxtecError("it has no column of numbers. Add one, headed by the driver's name.")
    return records


def _named(columns: list[Column]) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for column in columns:
        if not is_bookkeeping(column.heading):
            name = driver_name(column.heading) or extra_name(column.heading)
            if (first := named.setdefault(name, column)) is not column:
                raise JaxtecError(
                    f"the columns {first.heading!r} and {column.heading!r} both give {name}. "
                    "Rename or delete one."
                )
    return {name: column for name, column in named.items() if _CONVERTED.get(name) not in named}


def _step(times: np.ndarray) -> int:
    """How many hours a row stands for: the spacing of the rows, up to a day."""
    hours = times.astype("M8[h]").astype(np.int64)
    spacings = hours - hours[0] if np.ptp(hours) else hours[:1] % 24 != 0
    return int(np.gcd.reduce(spacings.astype(np.int64), initial=24))


def _is_text(column: Column, sheet: Sheet) -> bool:
    """Whether most distinct cells are words. A few among numbers are mistakes to report."""
    cells = [cell for cell in column.cells[:100] if cell]
    words = 0
    for cell in cells:
        try:
            sheet.number(cell)
        except JaxtecError:
            words += not re.fullmatch(r"[-+(]?[\d., ]+[-)]?", cell)
    return 2 * words > len(cells)


def _values(kind: str, column: Column, sheet: Sheet, times: np.ndarray) -> np.ndarray:
    def number(cell: str) -> float:
        if kind == "kp" and re.fullmatch(r"[0-9][-o+]", cell):
            return int(cell[0]) + _KP_STEPS[cell[1]]
        return xray_class_flux(cell) if kind == "xray" and _is_class(cell) else sheet.number(cell)

    values = _without_fills(_CONVERTED.get(kind, kind), column.parse(number))
    if kind == "xray":
        return np.where(column.parse(_is_class), true_xray(values, times), values)
    if kind == "f107_observed":
        return adjust_f107(values, times)
    if kind in ("kp", "kp_tenths"):
        in_tenths = kind == "kp_tenths" or _is_kp_in_tenths(column, values)
        return kp_in_thirds(values / 10 if in_tenths else values)
    return values


def _is_class(cell: str) -> bool:
    return bool(re.match(r"[ABCMX] ?\d", cell, re.IGNORECASE))


def _without_fills(name: str, values: np.ndarray) -> np.ndarray:
    """Masks OMNI2's fill for this driver, and any row of nines far beyond the other values."""
    size = np.abs(values)
    fill = ~(size < LARGEST_VALUE)
    if name in WORDS:
        fill |= values == WORDS[name].fill
    if name in CATALOGUE and not CATALOGUE[name].signed:
        fill |= values < 0
    nines = np.isin(size, _NINES)
    fill |= nines & (size > 2 * size[~fill & ~nines].max(initial=0))
    return np.where(fill, np.nan, values)


def _is_kp_in_tenths(column: Column, values: np.ndarray) -> bool:
    """OMNI2 and CelesTrak write 3+ as 33, so their values end in 0, 3 or 7."""
    like_tenths = np.isin(values[~np.isnan(values)] % 10, (0, 3, 7)).all()
    above_nine = (values > 9).any()
    if like_tenths and above_nine:
        return True
    telling = len({"3", "7"} & set(column.cells)) + (column.key == "kpindex")  # OMNIWeb's heading
    if above_nine or (like_tenths and telling > 1):
        raise column.error(
            values == np.nanmax(values),
            "{cell} is ambiguous: the column may hold Kp or Kp times 10. "
            "Head it Kp*10, or write Kp from 0.0 to 9.0.",
        )
    return False


def _distinct_rows(
    column: Column, times: np.ndarray, values: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """The rows in time order, without repeats. Repeats must agree."""
    present = order[~np.isnan(values[order])]
    earlier, later = present[:-1], present[1:]
    repeated = times[earlier] == times[later]
    if (clash := repeated & (values[earlier] != values[later])).any():
        one, other = earlier[clash][0], later[clash][0]
        raise JaxtecError(
            f"rows {column.rows[one]} and {column.rows[other]} give different values of "
            f"{column.heading!r} for {show(times[one])} UT. Delete one; if the times are local, "
            "add their offsets."
        )
    return order[~np.isin(order, later[repeated])]


def _record(name: str, source: Source, times: np.ndarray, values: np.ndarray, step: int) -> Record:
    record = block_means(name, source, times, values, step)
    cadence = CATALOGUE[name].cadence_hours if name in CATALOGUE else step
    blocks = record.starts[~np.isnan(record.values)].astype(np.int64) // cadence
    # A daily value may be written once a day, and 2-hourly rows would straddle Kp's blocks.
    if step < cadence and (np.diff(blocks).all() or cadence % step):
        return block_means(name, source, times, values, cadence)
    return record
