"""Times our code and its peers in turn, so that both meet the same machine."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

Call = Callable[[], object]
Row = dict[str, Any]

_MOST_ROUNDS = 15
_SHORTEST_TURN_S = 0.05
_LONG_CALL_S = 2.5
_HOPELESS = 1.3  # a form this much slower than the peer's best is timed no further


@dataclass(frozen=True)
class Options:
    """What a group's `cases(options)` is told about the run."""

    quick: bool  # the whole suite ends in five minutes: smaller inputs, no `torch.compile`
    scratch: Path  # an empty folder, removed afterwards
    data: Path | None = None  # real maps and drivers; without them a group generates its files
    measured: Mapping[str, Row] = field(default_factory=dict)  # the rows so far, by case


@dataclass(frozen=True)
class Contest:
    """Calls that do the same work. JAX results are awaited; other peers must wait themselves."""

    ours: Call
    peers: Mapping[str, Call] = field(default_factory=dict)  # the fastest is reported
    macs: int | None = None  # of the plain form, for the share of the direct-convolution limit
    facts: Mapping[str, Any] = field(default_factory=dict)  # copied into the row and its table
    derive: Callable[[float], Mapping[str, Any]] | None = None  # more facts, from our seconds
    once: bool = False  # the first call is the measurement, as for a cold start
    least_rounds: int = 1  # however long they take; more than one are always warmed up


@dataclass(frozen=True)
class Case:
    """A row of the table. `prepare` does the set-up, and runs only if the case is chosen."""

    name: str
    prepare: Callable[[], Contest]


def seconds(call: Call, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        jax.block_until_ready(call())
    return (time.perf_counter() - start) / repeats


def measure(contest: Contest, budget_s: float) -> Row:
    """Median times after a warm-up, and the median of each round's peer-to-ours ratio."""
    calls = {"": contest.ours, **contest.peers}
    first = {name: seconds(call) for name, call in calls.items()}
    times = {name: [first[name]] for name in calls}
    if not contest.once:
        warm_up = first[""] < _LONG_CALL_S or contest.least_rounds > 1
        times = _rounds(calls, budget_s, warm_up, contest.least_rounds)
    medians = {name: statistics.median(values) for name, values in times.items()}
    row = {"ours_s": medians.pop(""), "peer": None, "peer_s": None, "rounds": len(times[""])}
    if medians:
        peer = min(medians, key=medians.__getitem__)
        ratios = (theirs / ours for theirs, ours in zip(times[peer], times[""], strict=False))
        row |= {
            "peer": peer,
            "peer_s": medians[peer],
            "ratio": statistics.median(ratios),
            "peers_s": medians,
            "peer_first_s": first[peer],
        }
    derived = contest.derive(row["ours_s"]) if contest.derive else {}
    return {**row, "first_s": first[""], **contest.facts, **derived}


def _rounds(
    calls: dict[str, Call], budget_s: float, warm_up: bool, least: int
) -> dict[str, list[float]]:
    """Rounds until the budget is spent, and three where each fits into it."""

    def turn(call: Call, repeats: int = 1) -> float:
        # During another side's turn, a virtual machine hands freed memory back to its host.
        if warm_up:
            seconds(call)
        return seconds(call, repeats)

    start = time.perf_counter()
    times = {name: [turn(call)] for name, call in calls.items()}
    fewest = max(least, 3 if time.perf_counter() - start < budget_s else 1)
    for done in range(1, _MOST_ROUNDS):
        if done >= fewest and time.perf_counter() - start > budget_s:
            break
        best_peer = min((min(values) for name, values in times.items() if name), default=0)
        for name, values in times.items():
            if not name or done < 2 or min(values) <= _HOPELESS * best_peer:
                values.append(turn(calls[name], int(_SHORTEST_TURN_S / min(values)) + 1))
    return times
