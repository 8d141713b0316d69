"""Time and peak memory of whole commands on 2 to 20 years of simulated hourly IONEX files.

The shortest span shows what the commands need whatever the data. Twenty years need
7 GB of temporary disk space.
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
# A child's peak memory starts at its parent's, so a small process stands in between.
_METER = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--years", type=float, nargs="+", default=[0.1, 2, 20])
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
            yield name, *run_metered(words, Path(folder))


def run_metered(words: list[str], folder: Path) -> tuple[float, float, int]:
    """The seconds, processor seconds and peak bytes of one `jaxtec` command."""
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", _METER, sys.executable, "-m", "jaxtec", *words],
        cwd=folder,
        env=os.environ | {"JAXTEC_CACHE": str(folder / "cache")},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(f"jaxtec {' '.join(words)} failed:\n{result.stderr}")
    cpu, peak = result.stdout.split()[-2:]
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, float(cpu), int(peak) * bytes_per_unit


if __name__ == "__main__":
    main()
