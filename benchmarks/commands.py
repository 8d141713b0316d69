"""Whole commands on 24 days of generated IONEX files: with an empty cache, then once more."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.generated import write_days
from benchmarks.timing import Case, Contest, Options, seconds

_DAYS = 24
_TRAIN = "train --config=pmgc --config.data.maps=maps --config.train.steps=20 --workdir={out}"
_QUICK = {
    "--help": "--help",
    "info": "info maps",
    "delay": "delay maps --time 2001-01-10T12 --lat 45 --lon 10",
    "forecast": "forecast maps --out {out}",
    "forecast --no-pictures": "forecast maps --out {out} --no-pictures",
}
_SLOW = {
    "describe, paper size": "describe --config=pmgc:paper",
    "evaluate": "evaluate maps --out {out} --start 2001-01-20",
    "train, 20 steps and the report": _TRAIN,
    "forecast, default PMGC": "forecast maps --out {out} --no-pictures --model {trained}",
}


def cases(options: Options) -> Iterator[Case]:
    for name, command in (_QUICK if options.quick else _QUICK | _SLOW).items():
        yield Case(f"jaxtec {name}", partial(_contest, command, options.scratch))


def _contest(command: str, folder: Path) -> Contest:
    if not (folder / "maps").exists():
        write_days(folder / "maps", _DAYS)
    if "{trained}" in command:
        if not any(folder.glob("*/model.safetensors")):
            _run(_TRAIN, folder, folder / "cache")
        trained = next(folder.glob("*/model.safetensors")).relative_to(folder)
        command = command.replace("{trained}", trained.as_posix())
    own_cache = Path(tempfile.mkdtemp(dir=folder))
    run = partial(_run, command, folder, own_cache)
    first_s = seconds(run)
    programs = _programs(own_cache)
    return Contest(
        run,
        facts={"first_run_s": first_s, "programs_compiled": programs},
        derive=lambda _: {"compiled_again": _programs(own_cache) - programs},
        once=True,
    )


def _run(command: str, folder: Path, cache_folder: Path) -> None:
    """Each run writes to a new folder, so that none finds its work done."""
    out = Path(tempfile.mkdtemp(dir=folder)).name
    result = subprocess.run(
        [sys.executable, "-m", "jaxtec", *command.format(out=out).split()],
        cwd=folder,
        env=_users_environment() | {"JAXTEC_CACHE": str(cache_folder)},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise RuntimeError(f"jaxtec {command} failed:\n{result.stderr}")


def _users_environment() -> dict[str, str]:
    """Without the setting that the suite has restarted itself with."""
    return {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}


def _programs(cache_folder: Path) -> int:
    return len(list(cache_folder.glob("compiled/*-cache")))
