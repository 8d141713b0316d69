"""CelesTrak's space weather files, as text and as CSV. Both end in predictions, left out here."""

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import Record, Source, dates, read_numbers, three_hourly
from jaxtec.io.drivers.sheets import Sheet
from jaxtec.io.drivers.stamps import read_stamps
from jaxtec.io.drivers.units import adjust_f107, kp_in_thirds

_EIGHTHS = {index: [f"{index}{eighth}" for eighth in range(1, 9)] for index in ("kp", "ap")}
_KIND = "f107datatype"


def read_celestrak_text(lines: list[str]) -> list[Record]:
    lines = [line.strip() for line in lines]
    try:
        observed = lines[lines.index("BEGIN OBSERVED") + 1 : lines.index("END OBSERVED")]
    except ValueError:
        raise JaxtecError("it lacks the line BEGIN OBSERVED or END OBSERVED") from None
    rows = read_numbers(observed, (33,))
    flux = np.where(rows[:, 27] == 4, np.nan, rows[:, 26])  # 4 marks an interpolated flux
    values = {"kp": rows[:, 5:13], "ap": rows[:, 14:22], "ssn": rows[:, 25], "f107": flux}
    return [_record(name, dates(*rows[:, :3].T), each) for name, each in values.items()]


def is_celestrak(sheet: Sheet) -> bool:
    return any(column.key in (_KIND, "f107obscenter81") for column in sheet.columns)


def read_celestrak_sheet(sheet: Sheet) -> list[Record]:
    """Reads whichever drivers the user has left in the table."""
    columns = {column.key: column for column in sheet.columns}
    if _KIND not in columns:
        raise JaxtecError("it lacks F10.7_DATA_TYPE, the column that marks CelesTrak's predictions")
    days = read_stamps(sheet).times.astype("M8[D]").astype("M8[h]")
    kinds = columns[_KIND].parse(_kind)
    values = {
        name: np.stack([columns[key].parse(sheet.number) for key in keys], axis=1)
        for name, keys in _EIGHTHS.items()
        if columns.keys() >= set(keys)
    }
    if "isn" in columns:
        values["ssn"] = columns["isn"].parse(sheet.number)
    if column := columns.get("f107adj") or columns.get("f107obs"):
        # An interpolated flux is made from later days.
        flux = np.where(kinds == "INT", np.nan, column.parse(sheet.number))
        values["f107"] = flux if column.key == "f107adj" else adjust_f107(flux, days)
    past = (kinds == "OBS") | (kinds == "INT")
    return [_record(name, days[past], each[past]) for name, each in values.items()]


def _kind(cell: str) -> str:
    if cell.upper() not in ("OBS", "INT", "PRD", "PRM"):
        raise JaxtecError("{cell} is not OBS, INT, PRD or PRM")
    return cell.upper()


def _record(name: str, days: np.ndarray, values: np.ndarray) -> Record:
    if name == "kp":
        values = kp_in_thirds(values / 10)
    if name in _EIGHTHS:
        return three_hourly(name, Source.CELESTRAK, days, values)
    return Record(name, Source.CELESTRAK, days, values, 24)
