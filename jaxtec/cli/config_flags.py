"""`--config=NAME` and `--config.SECTION.KEY=VALUE`, for the commands that take a config."""

import argparse
import logging
from typing import TYPE_CHECKING

from jaxtec.errors import JaxtecError

if TYPE_CHECKING:
    from ml_collections import ConfigDict

log = logging.getLogger(__name__)

_PREFIX = "--config."


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME[:VARIANT]",
        help="a built-in config such as pmgc or pmgc:paper, or a config file",
    )
    parser.epilog = (
        "Change any setting with --config.SECTION.KEY=VALUE, for example "
        "--config.data.maps=PATH[,PATH...], --config.data.drivers=PATH or --config.train.steps=N."
    )
    parser.set_defaults(settings=[])


def config_from(arguments: argparse.Namespace) -> "ConfigDict":
    from jaxtec.config import load_config

    return load_config(arguments.config, overrides(arguments.settings))


def overrides(words: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    rest = list(words)
    while rest:
        word = rest.pop(0)
        if not word.startswith(_PREFIX):
            raise JaxtecError(
                f"{word!r} is not an option. Write settings as --config.SECTION.KEY=VALUE, with "
                "commas between paths and quotes around a glob."
            )
        key, equals, value = word.removeprefix(_PREFIX).partition("=")
        if not equals:  # the value is the next word, and a switch needs none
            value = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        if found.get(key, value) != value:
            log.warning(f"{_PREFIX}{key}={value} replaces {found[key]}. A list takes commas.")
        found[key] = value
    return found
