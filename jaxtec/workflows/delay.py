"""Slant delays for a list of times, as a table or as rows for JSON."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.times import Period, parse_time

log = logging.getLogger(__name__)

MOST_TIMES = 1_000_000
_COLUMNS = {
    "tec": ("TEC/TECU", 2),
    "rms": ("RMS/TECU", 2),
    "slant_tec": ("slant/TECU", 2),
    "delay": ("delay/m", 3),
    "delay_rms": ("RMS/m", 3),
    "pierce_lat": ("pierce lat", 2),
    "pierce_lon": ("pierce lon", 2),
}


def times_of(texts: Sequence[str], step_minutes: float) -> np.ndarray:
    """Single times, and the steps through each `START..END`."""
    if not 1 / 60 <= step_minutes <= 1e6:
        raise JaxtecError(
            f"The step of {step_minutes:g} minutes is unusable. Give a second or more."
        )
    step = np.timedelta64(round(60 * step_minutes), "s")
    parts: list[np.ndarray] = []
    for text in texts:
        period = Period.parse(text) if ".." in text else Period(*[parse_time(text)] * 2)
        count = (period.end - period.start) // step + 1
        if count + sum(part.size for part in parts) > MOST_TIMES:
            raise JaxtecError(f"{text} is past the limit of {MOST_TIMES:,} times. Raise --step.")
        parts.append(period.start + np.arange(count) * step)
    return np.concatenate(parts)


def delay_rows(delays: xr.Dataset) -> list[dict[str, Any]]:
    """For each time, the request and the results, with None for what is unknown."""
    _note_unknown(delays)
    columns = {"time": [f"{time}Z" for time in _stamps(delays)]} | {
        str(name): np.ma.masked_invalid(column.values.round(6)).tolist()
        for name, column in (dict(delays.coords) | dict(delays.data_vars)).items()
        if name != "time"
    }
    source = {"product": delays.attrs["product"], "simulated": bool(delays.attrs.get("simulated"))}
    return [
        dict(zip(columns, row, strict=True)) | source for row in zip(*columns.values(), strict=True)
    ]


def delay_table(delays: xr.Dataset) -> str:
    _note_unknown(delays)
    lat, lon, azimuth, elevation, hertz = (
        delays[name].values[0] for name in ("lat", "lon", "azimuth", "elevation", "frequency")
    )
    columns = [
        [f"{value:12.{decimals}f}" for value in delays[name].values.tolist()]
        for name, (_, decimals) in _COLUMNS.items()
    ]
    return "\n".join(
        [
            f"{'SIMULATED ' * bool(delays.attrs.get('simulated'))}{delays.attrs['product']} maps, "
            f"latitude {lat:g}, longitude {lon:g}, azimuth {azimuth:g}, elevation {elevation:g}, "
            f"{hertz / 1e6:.7g} MHz",
            f"{'time (UT)':19}" + "".join(f"{title:>12}" for title, _ in _COLUMNS.values()),
            *map("".join, zip(_stamps(delays), *columns, strict=True)),
        ]
    )


def _stamps(delays: xr.Dataset) -> list[str]:
    return np.datetime_as_string(delays.time.values, "s").tolist()


def _note_unknown(delays: xr.Dataset) -> None:
    if delays.tec.isnull().any():
        log.warning(
            "The maps have missing cells on this line of sight, so some delays are unknown."
        )
    elif delays.rms.isnull().any():
        log.warning("The files give no RMS for some of these times.")
