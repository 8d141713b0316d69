"""`jaxtec forecast`."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

import numpy as np

from jaxtec.cli.download import add_network_arguments, connection_of
from jaxtec.errors import JaxtecError
from jaxtec.io.download.products import current_time
from jaxtec.times import HOUR, parse_time, show

if TYPE_CHECKING:
    from jaxtec.workflows.forecast import Issued


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("maps", nargs="*", metavar="MAPS", help="files, folders, globs or cache:START..END")
    add("--latest", action="store_true", help="download the newest maps; forecast through tomorrow")
    add("--out", required=True, metavar="DIR", help="the folder to write to")
    add("--model", metavar="M", help="a work directory, model file or name (default: shipped)")
    add("--drivers", action="append", default=[], metavar="PATH", help="may be repeated")
    add("--origin", metavar="TIME", help="the epoch of the last map to use (default: the newest)")
    add(
        "--hours",
        type=int,
        metavar="N",
        help="leads (default: 24; fields: all); IONEX runs on to midnight",
    )
    add("--no-pictures", action="store_false", dest="pictures", help="write no PNG and no GIF")
    add("--json", action="store_true", help="print the files, origin and data age as JSON")
    add_network_arguments(parser)


def run(arguments: Namespace) -> None:
    try:
        clock = parse_time(arguments.now) if arguments.now else current_time()
        issued = _forecast(arguments, clock)
    except (JaxtecError, OSError) as error:
        if arguments.json:
            print(json.dumps({"files": [], **_status(error)}, indent=2))
        raise
    if arguments.json:
        report = {
            "files": issued.files,
            "kept": issued.kept,
            "origin": f"{issued.origin}Z",
            "data_age_hours": round((clock - issued.origin) / HOUR, 2),
            "hours": issued.forecast.sizes["time"],
            "days": issued.days,
            "complete": issued.complete and not issued.error,
            "model": issued.forecast.attrs["model"],
            "simulated": bool(issued.forecast.attrs["simulated"]),
            "missing_drivers": issued.missing_drivers,
        }
        print(json.dumps(report | _status(issued.error), default=str, indent=2))
    else:
        attrs = issued.forecast.attrs
        kind = "SIMULATED forecast" if attrs["simulated"] else "Forecast"
        span = f"{issued.forecast.sizes['time']} {'h' if 'tec' in issued.forecast else 'frames'}"
        print(f"{kind} of {span} from {show(issued.origin)} UT (model: {attrs['model']}):")
        print(*issued.files, sep="\n")
    if issued.error:
        raise issued.error


def _forecast(arguments: Namespace, clock: np.datetime64) -> "Issued":
    if bool(arguments.maps) == arguments.latest:
        raise JaxtecError("Give either map files, or --latest to download the newest maps.")
    common = {name: getattr(arguments, name) for name in ("out", "model", "drivers", "pictures")}
    if not arguments.latest:
        from jaxtec.workflows.forecast import forecast_files

        return forecast_files(
            arguments.maps, origin=arguments.origin, hours=arguments.hours, **common
        )
    if arguments.origin is not None or arguments.hours is not None:
        raise JaxtecError(
            "--latest runs from the newest map to the end of tomorrow. Leave out --origin and "
            "--hours, or give map files (cache:START..END names downloaded ones)."
        )
    from jaxtec.workflows.latest import forecast_latest

    return forecast_latest(connection=connection_of(arguments), now=clock, **common)


def _status(error: Exception | None) -> dict[str, object]:
    return {
        "error": error and str(error),
        "exit_code": getattr(error, "exit_code", 1) if error else 0,
    }
