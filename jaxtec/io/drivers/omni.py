"""NASA's hourly OMNI2 files: the layout, the fill values and the reader."""

from typing import NamedTuple

import numpy as np

from jaxtec.io.drivers.records import Record, Source, dates, read_numbers, refuse_cut_row, whole
from jaxtec.io.drivers.units import kp_in_thirds


class Word(NamedTuple):
    number: int  # in an OMNI2 row, from 1
    fill: float
    heading: str  # in OMNIWeb


WORDS = {
    "b": Word(9, 999.9, "Scalar B, nT"),
    "b_vector": Word(10, 999.9, "Vector B Magnitude, nT"),
    "b_latitude": Word(11, 999.9, "Lat. Angle of B (GSE)"),
    "b_longitude": Word(12, 999.9, "Long. Angle of B (GSE)"),
    "bx": Word(13, 999.9, "BX, nT (GSE, GSM)"),
    "by_gse": Word(14, 999.9, "BY, nT (GSE)"),
    "bz_gse": Word(15, 999.9, "BZ, nT (GSE)"),
    "by": Word(16, 999.9, "BY, nT (GSM)"),
    "bz": Word(17, 999.9, "BZ, nT (GSM)"),
    "sigma_b": Word(18, 999.9, "RMS_magnitude, nT"),
    "sigma_b_vector": Word(19, 999.9, "RMS_field_vector, nT"),
    "sigma_bx": Word(20, 999.9, "RMS_BX_GSE, nT"),
    "sigma_by_gse": Word(21, 999.9, "RMS_BY_GSE, nT"),
    "sigma_bz_gse": Word(22, 999.9, "RMS_BZ_GSE, nT"),
    "temperature": Word(23, 9999999, "SW Plasma Temperature, K"),
    "density": Word(24, 999.9, "SW Proton Density, N/cm^3"),
    "speed": Word(25, 9999, "SW Plasma Speed, km/s"),
    "flow_longitude": Word(26, 999.9, "SW Plasma flow long. angle"),
    "flow_latitude": Word(27, 999.9, "SW Plasma flow lat. angle"),
    "alpha_ratio": Word(28, 9.999, "Alpha/Prot. ratio"),
    "pressure": Word(29, 99.99, "Flow pressure"),
    "sigma_temperature": Word(30, 9999999, "sigma-T, K"),
    "sigma_density": Word(31, 999.9, "sigma-n, N/cm^3"),
    "sigma_speed": Word(32, 9999, "sigma-V, km/s"),
    "sigma_flow_longitude": Word(33, 999.9, "sigma-phi V, degrees"),
    "sigma_flow_latitude": Word(34, 999.9, "sigma-theta V, degrees"),
    "sigma_alpha_ratio": Word(35, 9.999, "sigma-ratio"),
    "electric_field": Word(36, 999.99, "E electric field"),
    "beta": Word(37, 999.99, "Plasma Beta"),
    "alfven_mach": Word(38, 999.9, "Alfen mach number"),
    "kp": Word(39, 99, "Kp index"),
    "ssn": Word(40, 999, "R (Sunspot No.)"),
    "dst": Word(41, 99999, "Dst-index, nT"),
    "ae": Word(42, 9999, "AE-index, nT"),
    "protons_1mev": Word(43, 999999.99, "Proton flux (>1 Mev)"),
    "protons_2mev": Word(44, 99999.99, "Proton flux (>2 Mev)"),
    "protons_4mev": Word(45, 99999.99, "Proton flux (>4 Mev)"),
    "protons_10mev": Word(46, 99999.99, "Proton flux (>10 Mev)"),
    "protons_30mev": Word(47, 99999.99, "Proton flux (>30 Mev)"),
    "protons_60mev": Word(48, 99999.99, "Proton flux (>60 Mev)"),
    "ap": Word(50, 999, "ap_index, nT"),
    "f107": Word(51, 999.9, "f10.7_index"),
    "pc": Word(52, 999.9, "pc-index"),
    "al": Word(53, 99999, "AL-index, nT"),
    "au": Word(54, 99999, "AU-index, nT"),
    "magnetosonic_mach": Word(55, 99.9, "Magnetosonic Mach number"),
    "lyman_alpha": Word(56, 0.999999, "Lyman_alpha"),
    "quasi_invariant": Word(57, 9.9999, "Quasy-Invariant"),
}


def read_omni2(lines: list[str]) -> list[Record]:
    refuse_cut_row(lines)
    rows = read_numbers(lines, (55, 57))
    columns = {name: word.number - 1 for name, word in WORDS.items() if word.number <= len(rows[0])}
    return omni_records(Source.OMNI2, rows, columns)


def omni_records(
    source: Source, rows: np.ndarray, columns: dict[str, int], hours: int = 1
) -> list[Record]:
    """From rows that start with the year, the day of the year and the hour."""
    starts = dates(rows[:, 0], None, rows[:, 1]) + whole(rows[:, 2], "hour", 0, 23).astype("m8[h]")
    records = []
    for name, column in columns.items():
        values = rows[:, column].copy()
        values[values == WORDS[name].fill] = np.nan  # column by column: 99 is a real value of AE
        if name == "kp":
            values = kp_in_thirds(values / 10)
        records.append(Record(name, source, starts, values, hours))
    return records
