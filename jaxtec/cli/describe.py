import argparse
import json

from jaxtec.cli.config_flags import add_config_flags, config_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: argparse.Namespace) -> None:
    from jaxtec.workflows.describe import describe, layer_table

    description = describe(config_from(arguments))
    print(json.dumps(description, indent=1) if arguments.json else layer_table(description))
