"""Times jaxtec beside its peers, on the CPU or GPU that JAX finds, and prints Markdown tables."""

import argparse
import json
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

import jax

from benchmarks import machine
from benchmarks.tables import cell, table
from benchmarks.timing import Case, Options, Row, measure
from jaxtec import sharding
from jaxtec.heap import restart_on_huge_pages
from jaxtec.io.paths import replacing

# Each is a module of this package with `cases(options: Options) -> Iterable[Case]`.
# The first line of its docstring heads its table.
GROUPS = [
    "pmgc",
    "operations",
    "efficiency",
    "training",
    "commands",
    "reading",
    "study",
    "scoring",
]
_BUDGET_S, _QUICK_BUDGET_S = 5.0, 1.0  # for the timed rounds of one case


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    rows: dict[str, Row] = {}
    budget_s = _QUICK_BUDGET_S if arguments.quick else _BUDGET_S
    failures = []
    with tempfile.TemporaryDirectory(prefix="jaxtec-speed-") as scratch:
        _isolate(Path(scratch))
        # A mistaken choice is refused before the first minute is spent.
        for group, case in list(_chosen(arguments, Path(scratch), rows)):
            if arguments.list:
                print(f"{group}: {case.name}")
                continue
            try:
                rows[case.name] = _row(group, case, budget_s)
            except Exception:  # the other rows are still worth their minutes
                traceback.print_exc()
                failures.append(case.name)
            if arguments.json:
                with replacing(arguments.json) as partial:
                    partial.write_text(json.dumps(list(rows.values()), indent=1) + "\n")
    if rows:
        print(report(list(rows.values())))
    if failures:
        print(f"These cases failed: {'; '.join(failures)}", file=sys.stderr)
    return int(bool(failures))


def report(rows: list[Row]) -> str:
    parts = [machine.description()]
    for group in dict.fromkeys(row["group"] for row in rows):
        title = import_module(f"benchmarks.{group}").__doc__.splitlines()[0].rstrip(".")
        parts += [f"### {title}", table([row for row in rows if row["group"] == group])]
    return "\n\n".join(parts)


def _isolate(scratch: Path) -> None:
    """Starts JAX as the commands do, but with nothing compiled yet."""
    os.environ["JAXTEC_CACHE"] = str(scratch / "cache")
    # PyTorch and the timed commands need their share of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax.config.update("jax_cuda_visible_devices", "0")  # the peers use one GPU too
    sharding.configure()


def _row(group: str, case: Case, budget_s: float) -> Row:
    contest = case.prepare()
    row = {"case": case.name, "group": group} | measure(contest, budget_s)
    if contest.macs:
        limit_s = contest.macs / machine.matrix_rate()
        row |= {"macs": contest.macs, "direct_limit_share": limit_s / row["ours_s"]}
    peer = f", {row['peer']} {cell('_s', row['peer_s'])}" if row["peer"] else ""
    print(f"{case.name}: {cell('_s', row['ours_s'])}{peer}", file=sys.stderr, flush=True)
    return row


def _chosen(
    arguments: argparse.Namespace, scratch: Path, rows: dict[str, Row]
) -> Iterator[tuple[str, Case]]:
    choices = arguments.only or [(group, re.compile("")) for group in GROUPS]
    for group in dict(choices):
        patterns = [pattern for name, pattern in choices if name == group]
        (scratch / group).mkdir()
        options = Options(arguments.quick, scratch / group, arguments.data, rows)
        cases = import_module(f"benchmarks.{group}").cases(options)
        chosen = [case for case in cases if any(p.search(case.name) for p in patterns)]
        if arguments.only and not chosen:
            raise SystemExit(f"No case of {group} matches --only. See --list --only {group}.")
        yield from ((group, case) for case in chosen)


def _choice(text: str) -> tuple[str, re.Pattern[str]]:
    group, _, pattern = text.partition(":")
    if group not in GROUPS:
        raise argparse.ArgumentTypeError(f"{group!r} is not one of {', '.join(GROUPS)}")
    try:
        return group, re.compile(pattern)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{pattern!r} is not a regular expression") from error


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--quick", action="store_true", help="fewer and smaller cases, within five minutes")
    add("--json", type=Path, metavar="FILE", help="write the rows here, each as it is measured")
    add(
        "--only",
        type=_choice,
        action="append",
        metavar="GROUP[:REGEX]",
        help=f"a group ({', '.join(GROUPS)}) or its matching cases; may be repeated",
    )
    add("--list", action="store_true", help="name the cases without running them")
    add("--data", type=Path, metavar="DIR", help="real maps and drivers (default: generated)")
    return parser


if __name__ == "__main__":
    restart_on_huge_pages("benchmarks")  # as `jaxtec train` does; the peers gain too
    sys.exit(main())
