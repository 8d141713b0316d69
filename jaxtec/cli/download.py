"""`jaxtec download`."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter

from jaxtec.errors import JaxtecError
from jaxtec.io.download.addresses import DEFAULT_ADDRESSES
from jaxtec.io.download.products import PRODUCT_NAMES, downloads_folder
from jaxtec.io.download.transfer import Connection


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--start", required=True, metavar="DATE", help="the first day, year first")
    parser.add_argument("--end", required=True, metavar="DATE", help="the last day")
    parser.add_argument(
        "--product",
        action="append",
        default=[],
        metavar="NAME",
        help=f"fetch only this; may be repeated. One of {', '.join(PRODUCT_NAMES)} "
        "(default: the best observed map of each day, and the drivers)",
    )
    parser.add_argument("--json", action="store_true", help="list files and problems as JSON")
    add_network_arguments(parser)


def add_network_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("downloads (kept in $JAXTEC_CACHE, or the user's cache)")
    group.add_argument(
        "--address",
        action="append",
        default=[],
        metavar="ARCHIVE=URL",
        help=f"another base address for one of {', '.join(DEFAULT_ADDRESSES)}; "
        "may be repeated (default: $JAXTEC_CODE_URL and so on)",
    )
    group.add_argument(
        "--mirror",
        metavar="URL",
        help="one server with all archives under their usual paths (default: $JAXTEC_MIRROR_URL)",
    )
    group.add_argument(
        "--timeout",
        type=float,
        default=Connection.timeout,
        metavar="SECONDS",
        help="how long a server may be silent (default: %(default)g)",
    )
    group.add_argument(
        "--retries",
        type=int,
        default=Connection.retries,
        metavar="N",
        help="further tries of a failed transfer (default: %(default)s)",
    )
    group.add_argument("--now", metavar="TIME", help="act as if the clock showed this time")


def connection_of(arguments: Namespace) -> Connection:
    addresses = {}
    for text in arguments.address:
        archive, equals, url = text.partition("=")
        if not (equals and archive.strip().isalnum()):
            raise JaxtecError(
                f"Write --address ARCHIVE=URL, with one of: {', '.join(DEFAULT_ADDRESSES)}."
            )
        addresses[archive.strip().lower()] = url
    return Connection(addresses, arguments.mirror, arguments.timeout, arguments.retries)


def run(arguments: Namespace) -> None:
    from jaxtec.workflows.download import download

    products = [name.strip().lower() for text in arguments.product for name in text.split(",")]
    result = download(
        arguments.start, arguments.end, products, connection_of(arguments), arguments.now
    )
    folder = downloads_folder()
    if arguments.json:
        lists = {"files": result.files, "new": result.fresh, "problems": result.problems}
        print(json.dumps({"cache": folder, **lists}, default=str, indent=2))
    elif result.files:
        kinds = Counter(file.relative_to(folder).parts[0] for file in result.files)
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
        dates = f"{str(result.period.start)[:10]}..{str(result.period.end)[:10]}"
        print(f"Files in {folder}: {counts} ({len(result.fresh)} new or changed).")
        print(f"Other commands take cache:{dates} in place of a path to maps or drivers.")
    if result.error:
        raise result.error
