"""Shows where a config's time goes on the CPU, by part of the network and kind of work."""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

import jax

from benchmarks.subjects import Program, Subject
from benchmarks.tables import table
from benchmarks.timing import Contest, measure, seconds
from jaxtec import sharding
from jaxtec.grid import Grid
from jaxtec.heap import restart_on_huge_pages

_CALLS = 5
_KINDS = ("matrix_products", "reductions", "other_loops")
# An instruction's name, its operation and the modules that it came from.
_INSTRUCTION = re.compile(r'%(\S+) = .*?\s([a-z][\w-]*)\((?:.*op_name="([^"]*)")?')
_CONTAINERS = {"while", "call", "conditional"}  # their time is that of what they hold


def shares(program: Program, parts: list[str]) -> Counter[tuple[str, str]]:
    """The share of all operations' time that each (part, kind) takes."""
    times = _operation_times(program)
    found: Counter[tuple[str, str]] = Counter()
    for name, operation, scope in _INSTRUCTION.findall(program.compiled.as_text()):
        if operation not in _CONTAINERS:
            part = next((word for word in re.findall(r"\w+", scope) if word in parts), "other")
            found[re.sub(r"_\d+$", "s", part), _kind(name, scope)] += times[name]
    return Counter({key: time / found.total() for key, time in found.items()})


def _kind(name: str, scope: str) -> str:
    # XLA hands products and reductions to its YNNPACK library, and compiles other loops itself.
    if name.startswith(("dot", "conv.")) or (name.startswith("ynn") and "reduce" not in scope):
        return "matrix_products"
    return "reductions" if re.search("ynn|reduce", name) else "other_loops"


def _operation_times(program: Program) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            seconds(program, _CALLS)
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    times: Counter[str] = Counter()
    for line in (line for plane in profile.planes for line in plane.lines):
        for event in line.events:
            times[event.name] += event.duration_ns
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profiling", description=__doc__)
    parser.add_argument("config", help="such as pmgc:paper")
    parser.add_argument("--training", action="store_true", help="a training step, not inference")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--one-degree", action="store_true", help="on a grid of 179 x 360")
    arguments = parser.parse_args()
    sharding.configure()
    grid = Grid.regular(1, 1) if arguments.one_degree else None
    subject = Subject.of(arguments.config, arguments.batch, grid)
    program = subject.training_step() if arguments.training else subject.network()
    total_s = measure(Contest(program), budget_s=4)["ours_s"]
    found = shares(program, list(subject.size.parts))
    totals = Counter()
    for (part, _), share in found.items():
        totals[part] += share
    rows = [
        {"part": part, "time_s": share * total_s}
        | {f"{kind}_s": found[part, kind] * total_s for kind in _KINDS}
        for part, share in totals.most_common()
    ]
    whole = {key: sum(row[key] for row in rows) for key in rows[0] if key != "part"}
    print(table([*rows, {"part": "all"} | whole]))


if __name__ == "__main__":
    restart_on_huge_pages("benchmarks")
    main()
