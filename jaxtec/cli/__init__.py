"""Argument parsing. Each command's module has `add_arguments(parser)` and `run(arguments)`."""

import argparse
import gc
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from jaxtec import __version__
from jaxtec.errors import JaxtecError

COMMANDS = {
    "forecast": "write tomorrow's maps as IONEX, NetCDF and pictures",
    "delay": "TEC, its RMS and the slant delay at a place, time and direction",
    "download": "fetch CODE maps and drivers into the cache",
    "info": "show what map and driver files hold",
    "train": "train a model, or resume its training",
    "evaluate": "score models on the same samples and write a report",
    "select-drivers": "choose solar and geomagnetic drivers in four steps",
    "describe": "list a model's layers, parameters and arithmetic",
}


def program() -> None:
    """The command as a process of its own."""
    if sys.argv[1:2] in (["train"], ["evaluate"]):  # the others end too soon to gain
        from jaxtec.heap import restart_on_huge_pages

        restart_on_huge_pages("jaxtec")
    # Importing JAX and xarray, and leaving again, otherwise spends 0.4 s looking for garbage.
    gc.set_threshold(100_000)
    code = main()
    gc.freeze()
    raise SystemExit(code)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="jaxtec", description="Day-ahead forecasts of global ionospheric TEC maps."
    )
    parser.add_argument("--version", action="version", version=f"jaxtec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if words[:1] == [name]:  # importing only this one keeps every command's start quick
            module = import_module(f"jaxtec.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
    arguments, extra = parser.parse_known_args(words)
    if "settings" in arguments:
        arguments.settings = extra
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")

    # On the root logger, or Abseil adds a handler there and every note is printed twice.
    handler = logging.StreamHandler(sys.stderr)
    logging.root.addHandler(handler)
    logging.getLogger("jaxtec").setLevel(logging.INFO)
    try:
        module.run(arguments)
    except Exception as error:
        if (message := _explained(error)) is None:
            raise
        print(f"jaxtec: error: {message}", file=sys.stderr)
        return getattr(error, "exit_code", 1)
    except KeyboardInterrupt:
        print("jaxtec: interrupted", file=sys.stderr)
        return 130
    finally:
        logging.root.removeHandler(handler)
    return 0


def _explained(error: Exception) -> str | None:
    """The cause and the remedy, or None for a fault of our own, which keeps its traceback."""
    if isinstance(error, JaxtecError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return (
            f"{place}{error.strerror or error}. "
            "Check the path, its permissions and the free space, then run the command again."
        )
    if isinstance(error, MemoryError) or str(error).startswith("RESOURCE_EXHAUSTED"):  # XLA's
        return (
            "Out of memory. In training, lower --config.train.micro_batch (not below 4 samples "
            "with BatchNorm) and run the command again; otherwise use a smaller model or grid."
        )
    return None
