"""The contents of `metrics.json`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from jaxtec.series.drivers import known_at
from jaxtec.times import show
from jaxtec.verification.bootstrap import Difference
from jaxtec.verification.contenders import Contender, Samples, describe_seen
from jaxtec.verification.groups import ALL, DST_AT, OVERALL, Group
from jaxtec.verification.scores import COUNTS, Scores
from jaxtec.verification.statistics import UNITS
from jaxtec.verification.verdict import answer, verdict_on

FORMAT_VERSION = 1


def summarise(scores: Scores, simulated: bool) -> dict[str, Any]:
    """JSON values: what is undefined is None. Crossed groups are left to the CSV and NetCDF."""
    samples, verdict, all_hours = scores.samples, verdict_on(scores), scores.all_hours()
    overall = scores.at()
    breakdowns = {
        f"by_{axis}": {
            str(label): scores.at(OVERALL._replace(**{axis: label}))
            for label in scores.table[axis].values.tolist()
            if label not in (ALL, 0)
        }
        for axis in Group._fields
    }
    models = {
        contender.name: {
            "overall": _entry(overall, index),
            "all_hours_73_columns": {name: values[index] for name, values in all_hours.items()},
            "source": contender.source or None,
            "hindcast": bool(contender.hindcast),
            "simulated": contender.simulated,
        }
        | {
            axis: {label: _entry(group, index) for label, group in groups.items()}
            for axis, groups in breakdowns.items()
        }
        for index, contender in enumerate(scores.contenders)
    }
    differences = [
        {"model": model, "reference": reference, "metric": metric}
        | judged(scores, scores.difference(model, reference, metric))
        for model, reference in combinations(scores.names, 2)
        for metric in ("rmse", "mae")
    ]
    summary = {
        "version": FORMAT_VERSION,
        "simulated": simulated,
        "answer": answer(scores, verdict),
        "notes": _notes(scores, simulated),
        "verdict": {
            "outcome": verdict.outcome,
            "winner": verdict.winner,
            "lowest_rmse": verdict.lowest,
            "next": verdict.next,
            "margin": verdict.margin._asdict(),
        },
        "samples": {
            "origins": len(samples.origins),
            "first_origin": show(samples.origins[0]),
            "last_origin": show(samples.origins[-1]),
            "hours": samples.hours,
            **{name: overall[name] for name in COUNTS},
            "grid": samples.series.grid.shape,
            "as_issued": samples.as_issued,
            "area_weighted": scores.by_area,
            "dst_at": scores.dst_at,
            "left_out": [{"model": name, "period": str(span)} for name, span in samples.left_out],
        },
        "models": models,
        "differences": differences,
    }
    return _plain(summary)


def judged(scores: Scores, difference: Difference) -> dict[str, Any]:
    """A difference with its verdict, which is withheld if any model's row is a hindcast."""
    fair = not any(contender.hindcast for contender in scores.contenders)
    return difference._asdict() | {"significant": difference.significant if fair else None}


def _entry(group: dict[str, np.ndarray], model: int) -> dict[str, Any]:
    return {name: group[name][model] for name in UNITS} | {name: group[name] for name in COUNTS}


def _notes(scores: Scores, simulated: bool) -> list[str]:
    samples, notes = scores.samples, []
    if simulated:
        notes.append("The maps are SIMULATED: these scores say nothing of the real ionosphere.")
    elif trained := [contender.name for contender in scores.contenders if contender.simulated]:
        notes.append(f"Trained on SIMULATED data: {', '.join(trained)}.")
    if samples.left_out:
        notes.append(f"Left out for all models: the maps that {describe_seen(samples.left_out)}.")
    names_by_remark = defaultdict(list)
    for contender in scores.contenders:
        for remark in _remarks(contender, samples):
            names_by_remark[remark].append(contender.name)
    notes += [f"{', '.join(names)}: {remark}" for remark, names in names_by_remark.items()]
    if samples.as_issued:
        notes.append("As issued: one origin a day, from the last map of the day that is ending.")
    unknown, total = (scores.at(Group(level=level))["samples"] for level in ("unknown", ALL))
    if 0 < unknown < total:
        notes.append(f"Dst {DST_AT[scores.dst_at]} is unknown for {unknown} of {total} samples.")
    return notes


def _remarks(contender: Contender, samples: Samples) -> Iterator[str]:
    if contender.source not in ("", contender.name):
        yield f"read from {contender.source}."
    if contender.hindcast:
        yield f"a hindcast, because {contender.hindcast}"
    if contender.issued and contender.shape.horizon > samples.hours:
        yield f"leads of {samples.hours + 1} to {contender.shape.horizon} h are not scored."
    if contender.grid not in (None, samples.series.grid):
        yield f"resampled from its own grid, {contender.grid}."
    names = contender.shape.drivers
    shares = np.isnan(known_at(samples.drivers, names, samples.origins)).mean(0)
    if names and samples.drivers is None:
        yield f"run without its drivers ({', '.join(names)}). Give them with --drivers."
    elif shares.any():
        missing = (f"{n} {math.ceil(100 * s)} %" for n, s in zip(names, shares, strict=True) if s)
        yield f"drivers count as missing at this share of origins: {', '.join(missing)}."


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.ndarray | np.generic) else value
    return None if isinstance(value, float) and not np.isfinite(value) else value
