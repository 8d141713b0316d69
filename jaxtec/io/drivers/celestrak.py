"""CelesTrak's space weather files, as text and as CSV. Both end in predictions, left out here."""

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import Record, Source, dates, read_numbers, three_hourly
from jaxtec.io.drivers.sheets import Sheet
from jaxtec.io.drivers.stamps import read_stamps
from jaxtec.io.drivers.units import kp_in_thirds

_NUMBERS = [*(f"{index}{n}" for index in ("kp", "ap") for n in range(1, 9)), "isn", "f107adj"]
CSV_KEYS = {*_NUMBERS, "f107datatype"}


def read_celestrak_text(lines: list[str]) -> list[Record]:
    lines = [line.strip() for line in lines]
    try:
        observed = lines[lines.index("BEGIN OBSERVED") + 1 : lines.index("END OBSERVED")]
    except ValueError:
        raise JaxtecError("it lacks the line BEGIN OBSERVED or END OBSERVED") from None
    rows = read_numbers(observed, (33,))
    return _records(dates(*rows[:, :3].T), rows[:, np.r_[5:13, 14:22, 25, 26]])


def read_celestrak_sheet(sheet: Sheet) -> list[Record]:
    columns = {column.key: column for column in sheet.columns}
    kinds = columns["f107datatype"].parse(_kind)
    numbers = np.stack([columns[key].parse(sheet.number) for key in _NUMBERS], axis=1)
    numbers[kinds == "INT", -1] = np.nan  # interpolated, and so made from later days
    past = (kinds == "OBS") | (kinds == "INT")
    return _records(read_stamps(sheet).times.astype("M8[D]").astype("M8[h]")[past], numbers[past])


def _kind(cell: str) -> str:
    if cell.upper() not in ("OBS", "INT", "PRD", "PRM"):
        raise JaxtecError(f"{cell[:40]!r} is not OBS, INT, PRD or PRM")
    return cell.upper()


def _records(days: np.ndarray, numbers: np.ndarray) -> list[Record]:
    return [
        three_hourly("kp", Source.CELESTRAK, days, kp_in_thirds(numbers[:, :8] / 10)),
        three_hourly("ap", Source.CELESTRAK, days, numbers[:, 8:16]),
        Record("ssn", Source.CELESTRAK, days, numbers[:, 16], 24),
        Record("f107", Source.CELESTRAK, days, numbers[:, 17], 24),
    ]
