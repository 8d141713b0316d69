"""A selection as JSON values, and as a list of drivers for a config."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.selection.steps import Candidate, Selection
from jaxtec.selection.validation import Trial
from jaxtec.times import Period

FORMAT_VERSION = 1


def summarise(selection: Selection, test: Sequence[Period], simulated: bool) -> dict[str, Any]:
    """The contents of `selection.json`."""
    examples = selection.examples
    return {
        "version": FORMAT_VERSION,
        "simulated": simulated,
        "chosen": [candidate.name for candidate in selection.chosen],
        "not_in_real_time": [c.name for c in selection.chosen if c.real_time is False],
        "settings": asdict(selection.settings),
        "origins": len(examples),
        "grid": examples.series.grid.shape,
        "selected_on": list(map(str, examples.series.periods())),
        "test_left_out": list(map(str, test)),
        "held_out_r2": selection.explained,
        "above_the_cut": selection.screened,
        "candidates": list(map(_candidate, selection.candidates)),
        "dependence": [
            {"drivers": pair, **link._asdict()} for pair, link in selection.dependences.items()
        ],
    }


def driver_list(summary: dict[str, Any]) -> str:
    """The text that `data.driver_names` reads."""
    maps = "SIMULATED maps" if summary["simulated"] else "maps"
    lines = [
        f"# Chosen by jaxtec select-drivers. Do not test a model on these {maps}:",
        *(f"#   {period}" for period in summary["selected_on"]),
        *(
            name + "  # not available in real time" * (name in summary["not_in_real_time"])
            for name in summary["chosen"] or ["none"]
        ),
    ]
    return "\n".join(lines) + "\n"


def real_time_note(summary: dict[str, Any]) -> str:
    late = ", ".join(summary["not_in_real_time"])
    return late and (
        f"Not available in real time: {late}. A live forecast would have to go without, "
        "so take this out of the list for a model that is to run live."
    )


def _candidate(candidate: Candidate) -> dict[str, Any]:
    known = CATALOGUE.get(candidate.name)
    return vars(candidate) | {
        "description": known.description if known else "From a table of your own",
        "gain": candidate.gain,
        "trial": candidate.trial and _trial(candidate.trial),
    }


def _trial(trial: Trial) -> dict[str, Any]:
    change, *interval = trial.change
    return vars(trial) | {
        "change": change,
        "interval": None if math.isnan(interval[0]) else interval,
    }
