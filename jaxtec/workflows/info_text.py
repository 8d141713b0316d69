"""A survey of files, laid out for a terminal."""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxtec.io.maps.finding import listed
from jaxtec.workflows.info import Facts

_MOST_GAPS = 20
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a file's text must not steer the terminal


def survey_text(survey: Facts) -> str:
    blocks = [list(_maps(facts, "Maps")) for facts in survey["maps"]]
    if survey["together"]:
        blocks.append(list(_maps(survey["together"], "All these maps together")))
    blocks += [["These maps cannot be used together.", why] for why in survey["conflicts"]]
    if drivers := survey["drivers"]:
        table = [f"  {line}" for line in drivers["summary"]]
        blocks.append([f"Drivers: {_count(len(drivers['files']), 'file')}", *table])
    if survey["other_files"] and blocks:
        blocks.append([f"Neither maps nor drivers: {_names(survey['other_files'])}"])
    return "\n\n".join("\n".join(_CONTROLS.sub("?", line) for line in block) for block in blocks)


def _maps(facts: Facts, title: str) -> Iterator[str]:
    products = ", ".join(f"{name} ({_count(n, 'map')})" for name, n in facts["products"].items())
    yield f"{title}: {_count(len(facts['files']), 'file')}{', SIMULATED' * facts['simulated']}"
    yield _row("product", products + ", not observations" * (not facts["observed"]))
    if forecasts := [f"{each['model']} from {each['origin']}" for each in facts["forecasts"]]:
        yield _row("forecast by", listed(forecasts[::-1]))
    yield _row("dates", f"{facts['start']} to {facts['end']} UT")
    steps = [f"{m / 60:g} h" if m % 60 == 0 else f"{m:g} min" for m in facts["cadence_minutes"]]
    yield _row("cadence", ", ".join(steps) or "one map")
    yield _row(
        "grid",
        "{} x {}, latitude {:g} to {:g}, longitude {:g} to {:g}, shell at {} km".format(
            *facts["shape"],
            *facts["lat"],
            *facts["lon"],
            " and ".join(f"{height:g}" for height in facts["heights_km"]),
        ),
    )
    for grid in facts["regridded_from"]:
        yield _row("regridded", f"from {grid}")
    missing = f"{facts['missing_cells']:,} in {_count(facts['maps_with_missing_cells'], 'map')}"
    if facts["unusable_maps"]:
        missing += f"; {facts['unusable_maps']:,} lack most cells and count as gaps"
    yield _row("missing cells", missing if facts["missing_cells"] else "none")
    if facts["unused_files"]:
        yield _row("superseded", _names(facts["unused_files"]))
    yield from _gaps(facts["gaps"])


def _gaps(gaps: list[Facts]) -> Iterator[str]:
    filled = sum(gap["filled"] for gap in gaps)
    yield _row("gaps", f"{filled:,} short, {len(gaps) - filled:,} long" if gaps else "none")
    longest = sorted(gaps, key=lambda gap: -gap["hours_apart"])[:_MOST_GAPS]
    for gap in sorted(longest, key=lambda gap: gap["after"]):
        effect = "filled in a model's input" if gap["filled"] else "splits the series"
        yield _row("", f"{gap['after']} to {gap['before']} ({gap['hours_apart']:g} h): {effect}")
    if len(gaps) > _MOST_GAPS:
        yield _row("", f"and {len(gaps) - _MOST_GAPS:,} more, which --json lists")


def _row(title: str, text: str) -> str:
    return f"  {title:15}{text}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _names(paths: list[str]) -> str:
    return listed([Path(path).name for path in paths])
