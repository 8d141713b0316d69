"""Time and peak memory of whole commands on 2 to 20 years of simulated hourly IONEX files.

Twenty years need 7 GB of temporary disk space.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.generated import FIRST_DAY, write_days

_DAYS_A_YEAR = 365.25


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--years", type=float, nargs="+", default=[2, 6, 20])
    years = parser.parse_args(argv).years
    with tempfile.TemporaryDirectory(prefix="jaxtec-scale-") as scratch:
        files = write_days(Path(scratch, "all"), round(max(years) * _DAYS_A_YEAR))
        print(
            "| Years | Maps | Command | Time | CPU time | Peak memory |\n|---|---|---|---|---|---|"
        )
        for span in years:
            days = round(span * _DAYS_A_YEAR)
            for name, wall, cpu, peak in _measurements(files[:days], Path(scratch)):
                figures = f"{wall:.1f} s | {cpu:.1f} s | {peak / 1e6:,.0f} MB"
                print(f"| {span:g} | {24 * days + 1:,} | {name} | {figures} |", flush=True)


def _measurements(files: list[Path], scratch: Path) -> Iterator[tuple[str, float, float, int]]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        Path(folder, "maps").mkdir()
        for file in files:
            Path(folder, "maps", file.name).symlink_to(file)
        # A week of test data keeps the network's own cost the same at every size.
        settings = {
            "data.maps": "maps",
            "data.test": f"{FIRST_DAY}..{FIRST_DAY.replace(day=7)}",
            "train.steps": 20,
            "train.validation_windows": 32,
        }
        training = [f"--config.{key}={value}" for key, value in settings.items()]
        commands = {
            "info, first time": ["info", "maps"],
            "info, next time": ["info", "maps"],
            "train, 20 steps": ["train", "--config=pmgc", "--workdir=run", *training],
            "evaluate, a forecast a day": [
                *("evaluate", "maps", "--model=recent-mean", "--as-issued", "--out=scores")
            ],
        }
        for name, words in commands.items():
            yield name, *_run(words, Path(folder))


def _run(words: list[str], folder: Path) -> tuple[float, float, int]:
    start, log = time.perf_counter(), folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "jaxtec", *words],
            cwd=folder,
            env=os.environ | {"JAXTEC_CACHE": str(folder / "cache")},
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"jaxtec {' '.join(words)} failed:\n{log.read_text()}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


if __name__ == "__main__":
    main()
