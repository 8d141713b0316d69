"""The PMGC paper's case study of April 2023, and the same for May 2024."""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from experiments.pmgc_setting import OUT, SIZES, VARIANTS
from experiments.results import Results, beside, table
from experiments.runner import Experiment, main
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.loading import load
from jaxtec.report.curves import storm_figure
from jaxtec.report.error_maps import forecast_figure, shown_lead
from jaxtec.times import Period, show


class Storm(NamedTuple):
    origins: Period
    published: str


STORMS = {
    "2023-04-23": Storm(
        Period.parse("2023-04-22..2023-04-24"),
        "Published: a lowest Dst of -213 nT, and an advantage that fades late in the storm, from "
        "hour 67 of the case, as the dual baseline returns to a normal day. No table is given.",
    ),
    "2024-05-10": Storm(Period.parse("2024-05-09..2024-05-12"), "The paper has no such case."),
}


def run(experiment: Experiment) -> None:
    """Follows PMGC-SimVP through the storms of 23-24 April 2023 and 10-11 May 2024, whose weeks
    are kept out of training and validation whatever the split."""
    origins = experiment.dataset.split["test"].origins(experiment.config().data.history, 24)
    present = [name for name, storm in STORMS.items() if storm.origins.holds(origins).any()]
    if not present:
        raise JaxtecError(
            "The maps hold neither storm. Give --maps that cover 20-25 April 2023 or 7-13 May "
            "2024, beside those to train on."
        )
    variants = {
        name: experiment.train(name, VARIANTS[name]) for name in ("full", "no-conditioning")
    }
    spectral = {"model.network": "none", "model.prior": "spectral"}
    variants["spectral-prior"] = replace(experiment, seeds=[0]).train("spectral-prior", spectral)
    variants["dual-baseline"] = [load("dual-baseline")]

    paragraphs = []
    for name, storm in STORMS.items():
        if name not in present:
            paragraphs.append(f"Storm of {name}: no data.")
            continue
        results = experiment.score(variants, storm.origins)
        case = results.averaged(results.scores.case)
        lowest = f"{case.dst.min():.0f} nT at {show(case.centre)} UT"
        paragraphs += [
            f"Storm of {name}: {results.counts()}. Lowest Dst: "
            f"{lowest if case.dst.notnull().any() else 'no data'}. {storm.published}",
            "RMSE in TECU (skill) on each day to 60 h past the lowest Dst, each hour once:",
            _by_day(results, case),
        ]
        experiment.save(f"storm-{name}.png", storm_figure(case))
        # One seed's maps: a mean over seeds would be an ensemble, and better than any of them.
        first = [runs[0] for runs in results.runs.values()]
        maps = forecast_figure(results.scores.case.sel(model=[*first, "persistence"]))
        experiment.save(f"storm-{name}-maps-at-{shown_lead(case)}h.png", maps)
    experiment.publish("storms", *paragraphs)


def _by_day(results: Results, case: xr.Dataset) -> str:
    squares = case.rmse.dropna("time") ** 2
    # A day's last hour is its 24:00.
    days = (squares.time - np.timedelta64(1, "h")).dt.strftime("%d %b").rename("day")
    columns = {day: squares.sel(time=days == day).mean("time") ** 0.5 for day in days.values}
    rows = []
    for name in case.model.values:
        pairs = [(by.sel(model=name), 1 - by.sel(model=name) / by[-1]) for by in columns.values()]
        pairs.append((results.mean(name, "rmse"), results.mean(name, "skill")))
        cells = [
            f"{beside(float(rmse), digits=2)} ({100 * skill:+z.0f} %)" for rmse, skill in pairs
        ]
        rows.append([name, *cells])
    return table(["Model", *columns, "All samples"], rows)


if __name__ == "__main__":
    sys.exit(main(run, SIZES, OUT))
