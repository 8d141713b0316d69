"""`jaxtec forecast --latest`: from the archives to the end of tomorrow, with nobody watching."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError, NetworkError, StaleMapsError
from jaxtec.forecasting.loading import load
from jaxtec.io.download.cache import resolve
from jaxtec.io.download.fetching import Outcome, fetch
from jaxtec.io.download.products import DRIVER_PRODUCTS, current_time, items_of
from jaxtec.io.download.transfer import Connection
from jaxtec.io.drivers import open_drivers
from jaxtec.io.maps import open_archive
from jaxtec.io.paths import PathLike, Paths, find_files
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, HOUR, Period, TimeLike, parse_time, show
from jaxtec.workflows.download import listed
from jaxtec.workflows.forecast import Issued, issue

log = logging.getLogger(__name__)

_LONGEST_LEAD = 72  # hours from the oldest origin of normal operation to the end of tomorrow
_SPARE_DAYS = 3  # searched beyond the model's history, in case the archive is late


def forecast_latest(
    out: PathLike,
    model: PathLike | None = None,
    drivers: Paths = (),
    *,
    pictures: bool = True,
    connection: Connection | None = None,
    now: TimeLike | None = None,
) -> Issued:
    """Downloads what the model needs, and writes every whole day through tomorrow UT.

    Late maps or a failing server may still leave a useful forecast. It is then written, and the
    result's `error` says what was wrong. If not even today can be forecast, that error is raised.
    """
    clock = current_time() if now is None else parse_time(now)
    today = clock.astype("datetime64[D]")
    forecaster, folder = load(model), Path(out).expanduser()
    shape, connection = forecaster.shape, connection or Connection()
    own_drivers = find_files(resolve(drivers, "drivers"))

    searched = Period(today - shape.context * HOUR - _SPARE_DAYS * DAY, today - HOUR)
    days = fetch(items_of(("observed",), searched), connection)
    files = [day.file for day in days if day.file]
    archive = open_archive(files) if files else None
    origins = (
        MapSeries.of(archive.maps).origins(shape.history, 0)
        if archive
        else np.empty(0, "datetime64[h]")
    )
    if archive is None or not len(origins):
        lack = f"no {shape.history} h of maps in a row since {show(searched.start)} UT"
        raise _fault(days, f"There are {lack}.")

    origin = origins[-1]
    age = f"The newest usable maps end at {show(origin)} UT, {(clock - origin) // HOUR} h ago."
    wanted = int((today + 2 * DAY - origin) // HOUR)
    later = [day for day in days if day.item.period and day.item.period.start >= origin]
    unseen = [day for day in later if not day.file]
    broken = any(day.failure for day in unseen)
    error = _fault(unseen, age) if broken or wanted > _LONGEST_LEAD else None
    if error and wanted - 24 > min(shape.horizon, _LONGEST_LEAD):
        raise error
    if not error:
        log.info(age)
    if failed := [day.problem for day in days if day.failure and not (error and day in unseen)]:
        log.warning(f"Carrying on without these downloads:{listed(failed)}")

    known = _live_drivers(shape.drivers, own_drivers, Period(searched.start, clock), connection)
    hours = min(wanted, _LONGEST_LEAD)
    issued = issue(forecaster, archive, known, origin, hours, folder, pictures)
    return replace(issued, error=error)


def _fault(days: list[Outcome], finding: str) -> JaxtecError:
    """Maps count as stale only if the server was there to say that it has no newer ones."""
    if failures := [day.problem for day in days[::-1] if day.failure]:
        return NetworkError(
            f"{finding} Could not download:{listed(failures)}\n"
            "Try again later; if the archive has moved, give --address code=URL."
        )
    absent = [day.problem for day in days[::-1] if not day.file]
    return StaleMapsError(
        f"{finding} That is too stale to forecast tomorrow. The archive lacks:{listed(absent)}\n"
        "Try again later, give --address code=URL of a mirror, or forecast from your own files."
    )


def _live_drivers(
    names: tuple[str, ...], own: list[Path], period: Period, connection: Connection
) -> xr.Dataset | None:
    """The model's drivers from every live source that answers, and from the user's files."""
    items = [item for item in items_of(DRIVER_PRODUCTS, period) if set(item.drivers) & set(names)]
    outcomes = fetch(items, connection)
    if failed := [each.problem for each in outcomes if each.failure or not each.file]:
        log.warning(f"Carrying on without these driver downloads:{listed(failed)}")
    files = own + [each.file for each in outcomes if each.file]
    return open_drivers(files) if files else None
