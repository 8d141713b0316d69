"""A forecast as the daily IONEX files that GNSS software reads."""

import logging
import re
from pathlib import Path

import numpy as np
import xarray as xr
from filelock import FileLock

from jaxtec.errors import JaxtecError
from jaxtec.grid import resample
from jaxtec.io.ionex.writing import format_ionex
from jaxtec.io.maps import MapArchive
from jaxtec.io.maps.products import OWN_CENTRE
from jaxtec.io.maps.sources import opened
from jaxtec.io.paths import replacing
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, HOUR, parse_time, show

log = logging.getLogger(__name__)


def whole_days(forecast: xr.Dataset, archive: MapArchive) -> list[xr.Dataset]:
    """Each UT day that has all 25 maps, with observed ones up to the origin."""
    hourly = xr.concat([_observed_hours(forecast, archive), forecast], "time")
    times = hourly.time.values
    midnights = np.flatnonzero(times == times.astype("datetime64[D]"))
    return [hourly.isel(time=slice(first, first + 25)) for first in midnights[:-1]]


def write_days(days: list[xr.Dataset], out: Path) -> tuple[list[Path], list[Path]]:
    """The files written, and those kept because they come from a newer origin."""
    written, kept = [], []
    # Without the lock, an older run could pass the check just before a newer one writes.
    with FileLock(out / ".jaxtec.lock"):
        for day in days:
            content = format_ionex(day, _comments(day))
            for path in _paths(day, out):
                if (held := _origin_of(path)) and held > parse_time(day.attrs["origin"]):
                    log.warning(f"Kept {path}, which is from a newer origin: {show(held)} UT.")
                    kept.append(path)
                else:
                    with replacing(path) as partial:
                        partial.write_bytes(content)
                    written.append(path)
    return written, kept


def _observed_hours(forecast: xr.Dataset, archive: MapArchive) -> xr.Dataset:
    """The origin's day so far, filled as the model's input is."""
    origin = parse_time(forecast.attrs["origin"])
    times = np.arange(origin.astype("datetime64[D]"), origin + HOUR, HOUR).astype("datetime64[ns]")
    maps, rms = (
        archive.as_issued(origin, field).sel(time=slice(times[0] - DAY / 4, None))
        for field in ("tec", "rms")
    )
    series = MapSeries.of(maps)
    tec, present = series.history(origin, len(times))
    tec = resample(tec, (series.grid.lat, series.grid.lon), (maps.lat.values, maps.lon.values))
    # Readers take a missing RMS for a perfect map. A filled hour is like the first one ahead.
    stated = rms.where(maps.notnull()).reindex(time=times).values
    spread = np.where(np.isfinite(stated), stated, forecast.rms.values[0])
    observed = xr.Dataset(
        {"tec": (maps.dims, tec), "rms": (maps.dims, spread)},
        {"time": times, "lat": maps.lat, "lon": maps.lon},
        maps.attrs | forecast.attrs,
    )
    return observed.isel(time=present)


def _paths(day: xr.Dataset, out: Path) -> tuple[Path, Path]:
    """The long IGS name, and the short one that RTKLIB needs. Simulated days have their own."""
    start = parse_time(day.time.values[0]).item()
    project, short = ("TST", "sim") if day.attrs["simulated"] else ("OPS", OWN_CENTRE.lower())
    return (
        out / f"{OWN_CENTRE}0{project}PRD_{start:%Y%j}0000_01D_01H_GIM.INX",
        out / f"{short}g{start:%j}0.{start:%y}i",
    )


def _origin_of(path: Path) -> np.datetime64 | None:
    try:
        with opened(path) as (contents, _):
            return contents.provenance.origin if contents.provenance else None
    except (FileNotFoundError, JaxtecError):
        return None


def _comments(day: xr.Dataset) -> list[str]:
    hour = int((parse_time(day.attrs["origin"]) - day.time.values[0]) // HOUR)
    source = f"Input maps: {day.attrs['product']}."
    if hour < 0:
        return [f"All maps are forecasts, {-hour} to {24 - hour} h ahead.", source]
    kind = "observed" if re.search("final|rapid", day.attrs["product"]) else "the input"
    return [
        f"Maps from {hour + 1:02d}:00 to 24:00 UT are forecasts.",
        f"Maps up to {hour:02d}:00 UT are {kind}, with any gaps filled.",
        source,
    ]
