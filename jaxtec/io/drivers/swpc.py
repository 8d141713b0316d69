"""NOAA SWPC's daily solar data."""

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import Record, Source, dates, read_numbers
from jaxtec.io.drivers.units import adjust_f107, true_xray, xray_class_flux

_COLUMNS = {
    "f107": 3,
    "ssn_swpc": 4,
    "sunspot_area": 5,
    "new_regions": 6,
    "xray": 8,
    "c_flares": 9,
    "m_flares": 10,
    "x_flares": 11,
}


def read_daily_solar_data(lines: list[str]) -> list[Record]:
    data = [line for line in lines if line.strip()[:1] not in ":#"]
    rows = read_numbers(map(_all_numbers, data), (16,))
    days = dates(*rows[:, :3].T)
    columns = {name: rows[:, column] for name, column in _COLUMNS.items()}
    columns["f107"] = adjust_f107(columns["f107"], days)
    columns["xray"] = true_xray(columns["xray"], days)
    return [Record(name, Source.SWPC_DAILY, days, values, 24) for name, values in columns.items()]


def _all_numbers(line: str) -> str:
    words = ["nan" if word in ("*", "Unk") else word for word in line.split()]
    if len(words) != 16:
        raise JaxtecError(f"the row {line[:80]!r} has {len(words)} columns, not 16")
    if words[8] not in ("nan", "-1", "-999"):
        words[8] = str(xray_class_flux(words[8]))
    return " ".join(words)
