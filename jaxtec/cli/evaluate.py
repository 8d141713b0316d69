"""`jaxtec evaluate`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxtec.cli.hosts import add_host_flags, join_hosts


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("maps", nargs="+", metavar="MAPS", help="observed maps: files, folders, globs or cache:..")
    add("--out", required=True, metavar="DIR", help="the folder to write to")
    add(
        "--model",
        action="append",
        default=[],
        dest="models",
        metavar="M",
        help="a work directory, model file, built-in name or folder of predicted IONEX files; "
        "may be repeated (default: shipped). Persistence is always scored",
    )
    add("--drivers", action="append", default=[], metavar="PATH", help="may be repeated")
    add("--start", metavar="DATE", help="the first origin; its history may be earlier")
    add("--end", metavar="DATE", help="the last origin; a date alone includes that whole day")
    add("--hours", type=int, metavar="N", help="the longest lead (default: 24; fields: all)")
    add("--as-issued", action="store_true", help="one origin a day, from the ending day's last map")
    add("--area-weighted", action="store_true", dest="by_area", help="weight cells by their area")
    add(
        "--dst-at",
        choices=("target", "origin", "minimum"),
        default="target",
        help="which Dst sets a sample's level (default: that of the target hour)",
    )
    add(
        "--reference",
        default="persistence",
        metavar="NAME",
        help="the model that differences are taken from (default: persistence)",
    )
    add("--batch-size", type=int, metavar="N", help="origins at a time; it changes no score")
    add_host_flags(parser)


def run(arguments: Namespace) -> None:
    talks = join_hosts(arguments)
    from jaxtec.workflows.evaluate import evaluate, score_table

    options = {name: value for name, value in vars(arguments).items() if name != "command"}
    metrics = evaluate(**options)
    if talks:
        print(score_table(metrics))
        print(f"Report: {Path(arguments.out) / 'report.html'}")
