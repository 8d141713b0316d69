"""`jaxtec download`: maps and drivers for a period, into the cache."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jaxtec.errors import JaxtecError, NetworkError
from jaxtec.io.download.fetching import Outcome, fetch
from jaxtec.io.download.products import PRODUCTS, current_time, items_of, usual_items
from jaxtec.io.download.transfer import Connection
from jaxtec.times import DAY, Period, TimeLike, parse_end, parse_time

log = logging.getLogger(__name__)

_SHOWN = 8  # problems listed in full
_FURTHEST_PREDICTION = 6 * DAY


@dataclass(frozen=True)
class Downloaded:
    period: Period
    files: list[Path]  # all that the cache holds of what was asked for
    fresh: list[Path]  # those that are new or changed
    problems: list[str]  # what should have come and did not, each with its address

    @property
    def error(self) -> NetworkError | None:
        if not self.problems:
            return None
        return NetworkError(
            f"Could not download:{listed(self.problems)}\n"
            "Run the same command again to fetch the rest; if an archive has moved, give --address."
        )


def download(
    start: TimeLike,
    end: TimeLike,
    products: Sequence[str] = (),
    connection: Connection | None = None,
    now: TimeLike | None = None,
) -> Downloaded:
    """Fetches the named products, or else the usual ones. A failed file does not stop the rest."""
    clock = current_time() if now is None else parse_time(now)
    period = Period(parse_time(start), parse_end(end))
    if period.end < period.start:
        raise JaxtecError(f"--end {end} is before --start {start}. Swap them.")
    possible = Period(period.start, min(period.end, clock + _FURTHEST_PREDICTION))
    items = items_of(tuple(products), possible) if products else usual_items(possible, clock)
    items = [item for item in items if item.can_exist(clock)]
    if not items or possible.end < possible.start:
        raise JaxtecError(
            f"The archives have nothing from {start} to {end}. CODE's maps start on "
            f"{PRODUCTS[0].since}, and a day's map appears after it has ended. Choose other dates."
        )

    outcomes = fetch(items, connection or Connection())
    problems: list[str] = []
    gaps: list[str] = []
    pending: list[str] = []
    for outcome in outcomes:
        item = outcome.item
        if outcome.failure:
            problems.append(outcome.problem)
        elif outcome.file:
            continue
        elif item.is_due(clock):
            (problems if products or item.product.essential else gaps).append(outcome.problem)
        elif item.product.due is not None:
            pending.append(outcome.problem)
    if gaps:
        log.warning(f"Not in the archives:{listed(gaps)}")
    if pending:
        log.info(f"Not published yet:{listed(pending)}")
    files = _files(outcomes)
    if not files and not problems:
        problems = [outcome.problem for outcome in outcomes]
    return Downloaded(period, files, _files([each for each in outcomes if each.fresh]), problems)


def listed(problems: Sequence[str]) -> str:
    more = [f"and {len(problems) - _SHOWN} more"] if len(problems) > _SHOWN else []
    return "".join(f"\n  {line}" for line in [*problems[:_SHOWN], *more])


def _files(outcomes: list[Outcome]) -> list[Path]:
    return list(dict.fromkeys(outcome.file for outcome in outcomes if outcome.file))
