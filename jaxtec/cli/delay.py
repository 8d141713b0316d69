"""`jaxtec delay`."""

import json
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("maps", nargs="+", metavar="MAPS", help="a forecast's folder, or any map files")
    add("--time", required=True, action="append", help="UT, or START..END; may be repeated")
    add("--step", type=float, default=60, metavar="MINUTES", help="in a period (default: 60)")
    add("--lat", required=True, type=float, help="the receiver's, in degrees north")
    add("--lon", required=True, type=float, help="the receiver's, in degrees east")
    add("--azimuth", type=float, default=0, help="degrees clockwise from north (default: 0)")
    add("--elevation", type=float, default=90, help="degrees above the horizon (default: 90)")
    add("--frequency", default="L1", help="a band, Hz, or 150MHz and the like (default: L1)")
    add("--mapping", choices=("single-layer", "modified"), default="single-layer")
    add("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: Namespace) -> None:
    from jaxtec.line_of_sight import slant_delay
    from jaxtec.workflows.delay import delay_rows, delay_table, times_of

    names = ("lat", "lon", "azimuth", "elevation", "frequency", "mapping")
    delays = slant_delay(
        arguments.maps,
        times_of(arguments.time, arguments.step),
        **{name: getattr(arguments, name) for name in names},
    )
    print(json.dumps(delay_rows(delays), indent=2) if arguments.json else delay_table(delays))
