"""Years of simulated IONEX files, the size and layout of CODE's, made in seconds."""

import re
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import xarray as xr
from isal import igzip

from jaxtec.io.ionex.writing import format_ionex
from jaxtec.series.simulation import simulate

FIRST_DAY = date(2001, 1, 1)
_DISTINCT_DAYS = 9  # these repeat, under new dates
_DATE = re.compile(rb"^[ \d]{18}(?=[ \d]{18} {24}EPOCH OF )", re.MULTILINE)


def write_days(folder: Path, days: int) -> list[Path]:
    """A .gz file of 25 TEC and 25 RMS maps for each day, in a folder for each year."""
    maps, _ = simulate(_DISTINCT_DAYS + 1)
    templates = [_template(maps[24 * n : 24 * n + 25]) for n in range(min(days, _DISTINCT_DAYS))]
    paths = []
    for number in range(days):
        day = FIRST_DAY + timedelta(number)
        pieces, offsets = templates[number % _DISTINCT_DAYS]
        dates = [b"%6d%6d%6d" % (day + timedelta(offset)).timetuple()[:3] for offset in offsets]
        text = b"".join(part for pair in zip(pieces, [*dates, b""], strict=True) for part in pair)
        path = folder / f"{day:%Y}" / f"SIM0TSTFIN_{day:%Y%j}0000_01D_01H_GIM.INX.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(igzip.compress(text, 1))
        paths.append(path)
    return paths


def _template(tec: xr.DataArray) -> tuple[list[bytes], list[int]]:
    """A day's text between its dates, and which of those dates are the next day's."""
    text = format_ionex(xr.Dataset({"tec": tec, "rms": np.sqrt(tec) / 2}, attrs={"simulated": 1}))
    dates = _DATE.findall(text)
    return _DATE.split(text), [int(each != dates[0]) for each in dates]
