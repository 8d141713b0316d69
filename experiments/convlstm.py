"""The ConvLSTM study's six experiments: its Tables 1 to 4 and Figures 2 to 5."""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from experiments.convlstm_published import MODELS, published
from experiments.results import Results, beside, table
from experiments.runner import Experiment, Size, Variants, main
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.loading import load
from jaxtec.report.curves import lead_figure
from jaxtec.report.error_maps import Panel, Scale, sheet
from jaxtec.times import HOUR, Period, show
from jaxtec.verification.bootstrap import LEAST_BLOCKS, student
from jaxtec.verification.groups import MAGNETIC, Group

SIZES = {
    # The study's protocol, without a prior, on a narrower network and a sixteenth of the cells.
    "small": Size(
        "convlstm",
        {
            "model.prior": "none",
            "data.history": 24,
            "network.hidden": (16, 16),
            "network.stride": 1,
            "network.zero_head": False,
            "train.steps": 600,
            "train.learning_rate": 4e-3,
            "train.validate_every": 150,
        },
        stride=4,
        held_out=[Period.parse("2015-03-14..2015-03-19"), Period.parse("2023-04-20..2023-04-25")],
    ),
    "paper": Size("convlstm:paper"),
}
_DRIVERS = ("none", "f107", "dst", "f107,dst", "dst,au", "f107,dst,au,speed,alpha_ratio")
_BASE, _FULL = MODELS[0], MODELS[-1]
_LEVELS = ("quiet", "minor", "moderate", "severe")
_METRICS = {"rmse": "RMSE", "mae": "MAE", "r2": "R²"}
# The hours of Figure 4: the study's, or else those around the lowest Dst of April 2023.
_STORMS = ("2015-03-17T19..2015-03-17T23", "2023-04-24T02..2023-04-24T06")


def run(experiment: Experiment) -> None:
    """Trains the ConvLSTM with no drivers, F10.7, Dst, F10.7 + Dst, Dst + AU and all five, and
    scores them with SARIMA and Holt-Winters on the same test samples."""
    known = np.isfinite(experiment.dataset.known("train", five := _DRIVERS[-1].split(","))).any(0)
    if not known.all():
        missing = ", ".join(np.array(five)[~known])
        raise JaxtecError(f"The train split has no {missing}. Give --maps and OMNI2 as --drivers.")
    networks = {
        name: experiment.train(drivers.replace(",", "+"), {"data.driver_names": drivers})
        for name, drivers in zip(MODELS, _DRIVERS, strict=True)
    }
    baselines = {"SARIMA": [load("sarima")], "Holt-Winters": [load("holt-winters")]}
    results = experiment.score(networks | baselines)

    for number, metric in (2, "rmse"), (3, "mae"):
        experiment.save(f"figure-{number}.png", sheet(_gain_panels(results, metric)))
    storm = _storm_figure(experiment, networks)
    curves = results.averaged(results.scores.table).sel(model=[*MODELS, "persistence"])
    experiment.save("figure-5.png", lead_figure(curves))
    experiment.publish(
        "tables",
        f"Test set: {results.counts()}. Errors are in TECU and are means over seeds. "
        "Published values are in brackets.",
        "Table 1: the six models.",
        _overall(results, MODELS, _BASE),
        "Table 2: the statistical baselines.",
        _overall(results, [*baselines, _BASE, _FULL, "persistence"], "persistence"),
        "Table 3: by Dst at the target hour.",
        _grouped(results, {level: Group(level=level) for level in _LEVELS}, ("rmse", "mae"), 2),
        "Table 4: by magnetic latitude.",
        _grouped(results, {zone: Group(zone=zone) for zone in MAGNETIC}, tuple(_METRICS), 3),
        "Figures 2 and 3: RMSE and MAE of each cell. Published: errors peak at the equatorial "
        "anomaly, where F10.7 alone adds to them.",
        storm,
        "Figure 5: error by lead. Published: an MAE of 0.8 to 0.9 TECU at 1 h, and of about 1.9 "
        "at 6 h without drivers.",
    )


def _overall(results: Results, names: Sequence[str], reference: str) -> str:
    by_their_rules = results.scores.all_hours()["rmse"]
    rows = []
    for name in names:
        runs = [results.scores.names.index(run) for run in results.runs.get(name, [name])]
        rows.append(
            [
                name,
                *(beside(results.mean(name, m), published(name, m)) for m in _METRICS),
                _skill(results, name, Group()),
                beside(by_their_rules[runs].mean()),
                "" if name == reference else _change(results, name, reference, "rmse", Group()),
            ]
        )
    extra = "Skill", "RMSE, all hours and columns", f"RMSE minus {reference} (95 % interval)"
    return table(["Model", *_METRICS.values(), *extra], rows)


def _grouped(
    results: Results, groups: dict[str, Group], metrics: Sequence[str], digits: int
) -> str:
    def rows() -> Iterator[list[str]]:
        for label, group in groups.items():
            for metric in metrics:
                values = [
                    beside(
                        results.mean(name, metric, group), published(name, metric, label), digits
                    )
                    for name in MODELS
                ]
                change = "" if metric == "r2" else _change(results, _FULL, _BASE, metric, group)
                yield [label if metric == metrics[0] else "", _METRICS[metric], *values, change]
            skills = [_skill(results, name, group) for name in MODELS]
            yield ["", "Skill", *skills, results.counts(group)]

    return table(["Group", "Score", *MODELS, f"{_FULL} minus {_BASE} (95 % interval)"], rows())


def _change(results: Results, name: str, reference: str, metric: str, group: Group) -> str:
    """With too few days for an interval, the seeds still show how wide it would be at least."""
    text = results.change(name, reference, metric, group)
    changes = results.by_seed(name, metric, group) - results.by_seed(reference, metric, group)
    if (
        len(changes) == 1
        or np.isnan(changes).any()
        or results.scores.at(group)["blocks"] >= LEAST_BLOCKS
    ):
        return text
    reach = student(len(changes)) * changes.std(ddof=1) / np.sqrt(len(changes))
    return (
        f"{text}; over seeds alone {changes.mean() - reach:+z.3f} to {changes.mean() + reach:+z.3f}"
    )


def _skill(results: Results, name: str, group: Group) -> str:
    skill = results.mean(name, "skill", group)
    return "no data" if np.isnan(skill) else f"{100 * skill:z.1f} %"


def _gain_panels(results: Results, metric: str) -> list[Panel]:
    maps = results.averaged(results.scores.maps()[metric]).sel(model=list(MODELS))
    base, label = maps.sel(model=_BASE, drop=True), _METRICS[metric]
    gains = -(maps.drop_sel(model=_BASE) - base)
    errors = Scale.of(f"{label} (TECU)", "magma_r", maps)
    changes = Scale.of(f"Fall in {label} (TECU): blue is better", "RdBu", gains)
    panels = [Panel(name, gains.sel(model=name), changes) for name in MODELS[1:]]
    return [Panel(_BASE, base, errors), *panels]


def _storm_figure(experiment: Experiment, networks: Variants) -> str:
    """Draws each model's error in each storm hour, from one origin, and returns the caption."""
    origins = experiment.dataset.split["test"].origins(48, 24)
    for hours in map(Period.parse, _STORMS):
        reaching = origins[(origins < hours.start) & (origins + 24 * HOUR >= hours.end)]
        if len(reaching):
            break
    else:
        return "Figure 4: no data. The test split holds neither 17 March 2015 nor 24 April 2023."
    origin = reaching[0]
    # One seed: a mean over seeds would be an ensemble, and better than any of them.
    first = {name: models[:1] for name, models in networks.items()}
    case = experiment.score(first, Period(origin, origin)).scores.case
    errors = (case.tec - case.truth).sel(model=list(MODELS))
    errors = errors.sel(lead=hours.holds(origin + errors.lead.values * HOUR)).dropna(
        "lead", how="all"
    )
    scale = Scale.of("Forecast minus observed (TECU)", "RdBu_r", errors)
    panels = [
        Panel(
            f"{name}, {show(origin + lead * HOUR)[11:]}", errors.sel(model=name, lead=lead), scale
        )
        for name in MODELS
        for lead in errors.lead.values
    ]
    figure = sheet(panels, errors.sizes["lead"])
    for axes in figure.axes[: len(panels)]:
        axes.set_xticks([-90, 0, 90])  # the usual five would overlap
    experiment.save("figure-4.png", figure)
    rmse = ", ".join(f"{n} {(errors.sel(model=n) ** 2).mean() ** 0.5:.1f}" for n in MODELS)
    return (
        f"Figure 4: errors from {show(hours.start)} to {show(hours.end)} UT, forecast from "
        f"{show(origin)} with the first seed. RMSE: {rmse}. Published, for 17 March 2015: the "
        "models with Dst have smaller errors at high latitudes."
    )


if __name__ == "__main__":
    sys.exit(main(run, SIZES, "runs/convlstm-experiments"))
