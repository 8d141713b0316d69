"""GFZ's files of Kp, ap, sunspot number and F10.7."""

import numpy as np

from jaxtec.io.drivers.records import Record, Source, dates, read_numbers, three_hourly, whole
from jaxtec.io.drivers.units import kp_in_thirds


def read_gfz(lines: list[str]) -> list[Record]:
    """Reads the files with a row for each day, and those with a row for each three hours."""
    rows = read_numbers((line for line in lines if not line.startswith("#")), (28, 10))
    definitive = whole(rows[:, -1], "status", 0, 2) > 0
    read = _days if rows.shape[1] == 28 else _blocks
    return read(rows[definitive], Source.GFZ) + read(rows[~definitive], Source.GFZ_NOWCAST)


def _days(rows: np.ndarray, source: Source) -> list[Record]:
    days = dates(*rows[:, :3].T)
    return [
        three_hourly("kp", source, days, kp_in_thirds(rows[:, 7:15])),
        three_hourly("ap", source, days, rows[:, 15:23]),
        Record("ssn", source, days, rows[:, 24], 24),
        Record("f107", source, days, rows[:, 26], 24),  # the observed flux comes before it
    ]


def _blocks(rows: np.ndarray, source: Source) -> list[Record]:
    hours = 3 * whole(rows[:, 3] / 3, "3-hour block", 0, 7)
    starts = dates(*rows[:, :3].T) + hours.astype("m8[h]")
    return [
        Record("kp", source, starts, kp_in_thirds(rows[:, 7]), 3),
        Record("ap", source, starts, rows[:, 8], 3),
    ]
