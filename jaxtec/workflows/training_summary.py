"""What a training run tells its user at the start and at the end."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxtec import sharding
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.forecasting.model_file import FILE_NAME
from jaxtec.io.paths import replacing
from jaxtec.models.priors.simple import TrainingMean
from jaxtec.series.examples import Examples
from jaxtec.series.fields import FieldSeries
from jaxtec.times import show
from jaxtec.workflows.datasets import Dataset

log = logging.getLogger(__name__)

_REAL_DATA = (
    "For real data, add --config.data.maps=IONEX_FOLDER --config.data.drivers=OMNI2_FOLDER; "
    "`jaxtec download` fetches both."
)


def announce(
    model: Forecaster, dataset: Dataset, examples: dict[str, Examples], drivers: Sequence[str]
) -> None:
    log.info(f"Training {model.name} on {sharding.describe_devices()}.")
    if dataset.simulated:
        log.warning(f"The maps and drivers are SIMULATED. {_REAL_DATA}")
    fields, grid = model.predictor.fields, dataset.split["train"].grid
    if fields:
        padding = "Earth" if grid.wraps else "plain"
        log.info(f"Frames: {fields}, {grid.shape[0]} x {grid.shape[1]}, {padding} padding")
    else:
        log.info(f"Grid: {grid}")
        times = dataset.split["train"].source.time.values
        if skipped := np.count_nonzero(times != times.astype("datetime64[h]")):
            log.warning(
                f"Leaving out {skipped} maps that are not on a whole hour. To train on every "
                "frame, add --config.data.kind=fields."
            )
    log.info(f"Prior: {model.config['model']['prior']}")
    for part, series in dataset.split.items():
        span = f", {show(series.times[0])} to {show(series.times[-1])}" if series else ""
        log.info(f"{part:<11}{len(examples[part]):>6} windows from {len(series)} maps{span}")
    if drivers and dataset.drivers is None:
        log.warning("No driver files were given (data.drivers): training without drivers.")
    elif drivers:
        log.info(_coverage(dataset, drivers))
        if unused := [name for name in drivers if name not in model.shape.drivers]:
            log.warning(f"Training without {', '.join(unused)}: no values in the train split.")


def test_report(model: Forecaster, dataset: Dataset, workdir: Path) -> str:
    """Scores the model beside persistence and the priors, and writes metrics and the report."""
    from jaxtec.workflows.evaluate import compare, score_table
    from jaxtec.workflows.fields import compare_fields

    lines = [""]
    if "best_step" in model.provenance:
        best, steps = model.provenance["best_step"], model.provenance["steps"]
        why = " No later step beat it on the validation split." if steps and not best else ""
        lines.append(f"Best checkpoint: step {best} of {steps}.{why}")
    test, report = dataset.split["test"], f"Report: {workdir / 'report.html'}"
    unseen = test.unseen(model.seen_frames) if isinstance(test, FieldSeries) else None
    if not Examples.of(test.without(model.seen) if unseen is None else unseen, None, model.shape):
        note = "No test scores: train.init_from or the driver list has seen the test split's maps."
        with replacing(workdir / "metrics.json") as partial:
            partial.write_text(json.dumps({"models": {}, "notes": [note]}))
        lines.append(note)
    elif isinstance(test, FieldSeries):
        own = [model.prior_only()] if model.predictor.network else []
        metrics = compare_fields([model, *own], test, dataset.drivers, workdir)
        lines += ["Test scores:", score_table(metrics), report]
    else:
        curves = workdir / "log.jsonl"
        rows = curves.read_text().splitlines() if curves.exists() else []
        metrics = compare(
            [model, *_rivals(model)],
            test,
            dataset.drivers,
            workdir,
            simulated=dataset.simulated,
            curves={model.name: list(map(json.loads, rows))} if rows else None,
        )
        lines += ["Test scores:", score_table(metrics), report]
    lines.append(f"Model: {workdir / FILE_NAME}")
    if dataset.simulated:
        lines.append(f"All of this is from SIMULATED data. {_REAL_DATA}")
    return "\n".join(lines)


def _rivals(model: Forecaster) -> list[Forecaster]:
    learned = model.variables.get("prior") and not isinstance(model.predictor.prior, TrainingMean)
    own = [model.prior_only()] if learned and model.predictor.network else []
    baselines = map(load, ("persistence", "recent-mean", "dual-baseline"))
    return own + list(baselines)


def _coverage(dataset: Dataset, names: Sequence[str]) -> str:
    width = max(map(len, [*names, "driver"]))
    lines = [
        "Driver coverage (share of maps at which it is known) and median:",
        f"{'driver':<{width}}" + "".join(f"{part:>18}" for part in dataset.split),
    ]
    known = [dataset.known(part, names) for part in dataset.split]
    for column, name in enumerate(names):
        cells = (_share_and_median(values[:, column]) for values in known)
        lines.append(f"{name:<{width}}" + "".join(cells))
    return "\n".join(lines)


def _share_and_median(values: np.ndarray) -> str:
    present = values[np.isfinite(values)]
    median = f"{np.median(present):.4g}" if present.size else "-"
    return f"{100 * present.size / max(values.size, 1):>6.0f} %{median:>10}"
