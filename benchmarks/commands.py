"""Whole commands on 24 days of generated IONEX files: with an empty cache, then once more."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import xarray as xr

from benchmarks.timing import Case, Contest, Options, seconds
from jaxtec.io.ionex.writing import write_ionex
from jaxtec.series.simulation import simulate

_DAYS = 24
_TRAIN = "train --config=pmgc --config.data.maps=maps --config.train.steps=20 --workdir={out}"
_QUICK = {
    "--help": "--help",
    "info": "info maps",
    "delay": "delay maps --time 2001-03-10T12 --lat 45 --lon 10",
    "forecast": "forecast maps --out {out}",
    "forecast --no-pictures": "forecast maps --out {out} --no-pictures",
}
_SLOW = {
    "describe, paper size": "describe --config=pmgc:paper",
    "evaluate": "evaluate maps --out {out} --start 2001-03-20",
    "train, 20 steps and the report": _TRAIN,
    "forecast, default PMGC": "forecast maps --out {out} --no-pictures --model {trained}",
}


def cases(options: Options) -> Iterator[Case]:
    for name, command in (_QUICK if options.quick else _QUICK | _SLOW).items():
        yield Case(f"jaxtec {name}", partial(_contest, command, options.scratch))


def _contest(command: str, folder: Path) -> Contest:
    _write_maps(folder / "maps")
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
        env=os.environ | {"JAXTEC_CACHE": str(cache_folder)},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise RuntimeError(f"jaxtec {command} failed:\n{result.stderr}")


def _programs(cache_folder: Path) -> int:
    return len(list(cache_folder.glob("compiled/*-cache")))


@cache
def _write_maps(folder: Path) -> None:
    tec, _ = simulate(_DAYS + 1)
    for day in range(_DAYS):
        maps = tec[24 * day : 24 * day + 25]
        name = f"simg{int(maps.time.dt.dayofyear[0]):03d}0.01i"
        write_ionex(xr.Dataset({"tec": maps, "rms": 0.1 * maps}), folder / name)
