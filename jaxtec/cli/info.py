"""`jaxtec info`."""

import json
from argparse import ArgumentParser, Namespace

from jaxtec.errors import JaxtecError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="map or driver files or folders")
    parser.add_argument("--json", action="store_true", help="print JSON, with every gap and file")


def run(arguments: Namespace) -> None:
    from jaxtec.workflows.info import survey
    from jaxtec.workflows.info_text import survey_text

    found = survey(arguments.paths)
    if text := json.dumps(found, indent=2) if arguments.json else survey_text(found):
        print(text)
    if errors := found["errors"]:
        raise JaxtecError("\n".join(errors))
