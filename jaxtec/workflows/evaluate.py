"""`jaxtec evaluate`: models on the same samples, and the files that show how they did."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.io.drivers import open_drivers
from jaxtec.io.maps import MapArchive, open_archive
from jaxtec.io.paths import PathLike, Paths, replacing
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, HOUR, Period, TimeLike, parse_end, parse_time, show
from jaxtec.verification.contenders import PERSISTENCE, Contender, common_samples, lineup
from jaxtec.verification.scores import Scores
from jaxtec.verification.scoring import score
from jaxtec.verification.summary import summarise

log = logging.getLogger(__name__)

Logs = Mapping[str, Sequence[Mapping[str, float]]]


def compare(
    models: Iterable[Forecaster | Contender],
    series: MapSeries,
    drivers: xr.Dataset | None,
    out: PathLike,
    *,
    simulated: bool = False,
    curves: Logs | None = None,
) -> dict[str, Any]:
    """Scores models that are already loaded, and persistence, and writes the results to `out`.

    `curves` holds the rows of each trained model's `log.jsonl`, by its name.
    """
    contenders = lineup(models)
    hours = min(24, *(contender.shape.horizon for contender in contenders))
    scores = score(contenders, common_samples(contenders, series, drivers, hours))
    return write_results(scores, out, simulated=simulated, curves=curves)


def write_results(
    scores: Scores,
    out: PathLike,
    *,
    simulated: bool = False,
    curves: Logs | None = None,
    reference: str = PERSISTENCE,
) -> dict[str, Any]:
    """Writes the report, the CSV and NetCDF tables and `metrics.json`, which it returns."""
    from jaxtec.report import exports, page

    folder, summary = Path(out).expanduser(), summarise(scores, simulated)
    page.write_report(scores, summary, reference, curves or {}, folder / "report.html")
    exports.write_scores_csv(scores, folder / "scores.csv", simulated)
    exports.write_differences_csv(scores, reference, folder / "differences.csv", simulated)
    exports.write_scores_netcdf(scores, folder / "scores.nc", simulated)
    with replacing(folder / "metrics.json") as partial:
        partial.write_text(json.dumps(summary, indent=1, allow_nan=False))
    return summary


def score_table(metrics: Mapping[str, Any]) -> str:
    """The overall scores, the answer and the notes, for a terminal."""
    samples = metrics["samples"]
    labels = {
        name: f"{name} (hindcast)" if model["hindcast"] else name
        for name, model in metrics["models"].items()
    }
    width = max(map(len, labels.values()))
    weighting = "weighted by area" if samples["area_weighted"] else "unweighted"
    lines = [
        f"{samples['origins']} origins, {samples['first_origin']} to {samples['last_origin']} UT; "
        f"leads to {samples['hours']} h; TECU, {weighting}",
        f"{'':<{width}}{'':>27}   all hours, 73 columns (ConvLSTM study)",
        f"{'model':<{width}}" + f"{'MAE':>8}{'RMSE':>8}{'skill':>11}" * 2,
    ]
    for name, model in metrics["models"].items():
        cells = (
            f"{scores['mae']:8.3f}{scores['rmse']:8.3f}"
            + (f"{'-':>11}" if scores["skill"] is None else f"{100 * scores['skill']:z9.1f} %")
            for scores in (model["overall"], model["all_hours_73_columns"])
        )
        lines.append(f"{labels[name]:<{width}}" + "".join(cells))
    return "\n".join([*lines, " ".join(metrics["answer"]), *metrics["notes"]])
