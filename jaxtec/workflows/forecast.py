"""`jaxtec forecast`: from map files to NetCDF, IONEX and pictures."""

import logging
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.io.drivers import open_drivers
from jaxtec.io.maps import MapArchive, open_archive
from jaxtec.io.netcdf import write_netcdf
from jaxtec.io.paths import PathLike, Paths
from jaxtec.series.drivers import known_at
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, HOUR, TimeLike, parse_time
from jaxtec.workflows.day_files import whole_days, write_days

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Issued:
    """A forecast and what was written of it."""

    forecast: xr.Dataset
    files: list[Path]
    kept: list[Path]  # day files left alone, because they come from a newer origin
    days: list[np.datetime64]  # the whole UT days that it covers
    complete: bool  # whether those reach as far as was asked
    missing_drivers: list[str]
    error: JaxtecError | None = None  # why it is older than it should be

    @property
    def origin(self) -> np.datetime64:
        return parse_time(self.forecast.attrs["origin"])


def forecast_files(
    maps: Paths,
    out: PathLike,
    model: PathLike | None = None,
    drivers: Paths = (),
    origin: TimeLike | None = None,
    hours: int | None = None,
    *,
    pictures: bool = True,
) -> Issued:
    """Forecasts `hours` (by default 24) from the maps as they were issued at `origin`."""
    known = open_drivers(drivers) if drivers else None
    forecaster = load(model)
    if forecaster.predictor.fields:
        from jaxtec.workflows.fields import forecast_field_files

        forecast, path = forecast_field_files(
            maps, Path(out).expanduser(), forecaster, known, origin, hours
        )
        return Issued(forecast, [path], [], [], True, [])
    archive = open_archive(maps)
    start = _newest_origin(archive) if origin is None else parse_time(origin)
    horizon = forecaster.shape.horizon
    if hours is None:
        hours = min(24, horizon)
    elif not 1 <= hours <= horizon:
        raise JaxtecError(f"Give --hours 1 to {horizon}: the model {forecaster.name} stops there.")
    return issue(forecaster, archive, known, start, hours, Path(out).expanduser(), pictures)


def issue(
    model: Forecaster,
    archive: MapArchive,
    drivers: xr.Dataset | None,
    origin: np.datetime64,
    hours: int,
    out: Path,
    pictures: bool,
) -> Issued:
    """Writes `hours` of forecast, and its days through the next midnight, as far as the model
    reaches. The data files come first, so that nobody waits for the pictures."""
    if out.exists() and not out.is_dir():
        raise JaxtecError(f"{out} is a file. Give --out a folder.")
    if not (product := archive.files[-1].contents.product).observed:
        log.warning(f"The {product} maps are not observations: expect a poor forecast.")
    if model.predictor.fields:
        raise JaxtecError(f"{model.name} was not trained on TEC maps. Choose another --model.")
    sharding.configure()
    midnight = (origin + (hours + 23) * HOUR).astype("datetime64[D]")
    reach = min(int((midnight - origin) // HOUR), model.shape.horizon)
    running_on = model.forecast(archive.as_issued(origin), drivers, origin, reach)
    forecast = running_on.isel(time=slice(hours))
    days = whole_days(running_on, archive)
    complete = bool(days and days[-1].time.values[-1] == midnight)
    if not complete:
        log.warning(
            f"The model {model.name} reaches {model.shape.horizon} h and so cannot reach midnight "
            f"at the end of {str(midnight - DAY)[:10]}: a partly covered day gets no IONEX file. "
            "Use a model that reaches further."
        )

    label = "simulated" if forecast.attrs["simulated"] else "forecast"
    stem = out / f"{label}_{parse_time(origin).item():%Y%m%dT%H%M}"
    write_netcdf(forecast, stem.with_suffix(".nc"))
    try:
        written, kept = write_days(days, out)
    except JaxtecError as error:
        log.warning(f"No IONEX files were written: {error}")
        written, kept, days, complete = [], [], [], False
    files = [stem.with_suffix(".nc"), *written]
    if pictures:
        from jaxtec.report.forecast import write_pictures

        files += write_pictures(forecast, stem)
    names = model.shape.drivers
    missing = list(compress(names, np.isnan(known_at(drivers, names, np.array([origin]))[0])))
    dates = [day.time.values[0].astype("datetime64[D]") for day in days]
    return Issued(forecast, files, kept, dates, complete, missing)


def _newest_origin(archive: MapArchive) -> np.datetime64:
    maps = archive.as_issued()
    last = maps.time.values[-1]
    usable = MapSeries.of(maps.sel(time=slice(last - DAY, last))).times
    return parse_time(usable[-1] if len(usable) else last)
