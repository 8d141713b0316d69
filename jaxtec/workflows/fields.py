"""`jaxtec evaluate` and `jaxtec forecast` for models of other fields than hourly TEC."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.fields import series_for
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.io.fields import open_fields
from jaxtec.io.paths import Paths, replacing
from jaxtec.models.priors.fields import LastFrame
from jaxtec.series.examples import Examples
from jaxtec.series.fields import FieldSeries
from jaxtec.times import Period, TimeLike, parse_time
from jaxtec.verification.contenders import PERSISTENCE, lineup
from jaxtec.verification.fields import error_sums, summarise_fields


def evaluate_fields(
    paths: Paths,
    out: Path,
    models: Sequence[Forecaster],
    drivers: xr.Dataset | None,
    period: Period,
    leads: int | None,
) -> dict[str, Any]:
    first = next(model for model in models if model.predictor.fields)
    fields = open_fields(paths, first.config["data"]["variables"])
    series = [series_for(model, fields) for model in models][-1]
    return compare_fields(models, series, drivers, out, period, leads)


def compare_fields(
    models: Sequence[Forecaster],
    series: FieldSeries,
    drivers: xr.Dataset | None,
    out: Path,
    period: Period | None = None,
    leads: int | None = None,
) -> dict[str, Any]:
    """Scores the models and the last frame on the same windows, and writes the results."""
    from jaxtec.report.curves import field_lead_figure
    from jaxtec.report.html import write_page

    # Made-up times mean the same frames only in the same array.
    seen = [p for model in models if model.predictor.fields == series.layout for p in model.seen]
    unseen = series.without(seen)
    history = max(model.shape.history for model in models)
    leads = min(model.shape.horizon for model in models) if leads is None else leads
    origins = unseen.origins(history, leads)
    origins = origins[period.holds(origins)] if period else origins
    if not len(origins):
        raise JaxtecError(
            f"Nothing is left to score: it takes {history + leads} frames without a gap, between "
            "--start and --end, that no model has seen in training. Give other frames."
        )
    last_frame = replace(models[0].predictor, prior=LastFrame(), network=None)
    named = zip(lineup(models), [*models, Forecaster(PERSISTENCE, last_frame)], strict=True)
    sums = {}
    for contender, model in named:
        shape = replace(model.shape, horizon=leads)
        examples = Examples(unseen, drivers, shape, origins, np.zeros(len(origins), bool))
        sums[contender.name] = error_sums(model, examples)
    left_out = len(series) - len(unseen)
    metrics: dict = summarise_fields(sums, examples) | {
        "notes": [
            *(["The frames are SIMULATED."] if series.source.attrs.get("simulated") else []),
            "Persistence repeats the last frame. Frame scores are sums over cells and channels.",
            *([f"Left out {left_out} frames that a model has seen."] if left_out else []),
        ]
    }
    if sharding.is_main_host():
        by_lead = {name: list(own["by_lead"].values()) for name, own in metrics["models"].items()}
        write_page(
            "fields.html.jinja",
            out / "report.html",
            {"lead": field_lead_figure(by_lead)},
            **metrics,
        )
        with replacing(out / "metrics.json") as partial:
            partial.write_text(json.dumps(metrics, indent=1))
    return metrics


def field_table(metrics: Mapping[str, Any]) -> str:
    keys, width = ("mae", "rmse", "mse", "frame_mae", "frame_mse"), max(map(len, metrics["models"]))
    lines = [
        "{origins} origins; leads to {leads} frames".format(**metrics["samples"]),
        f"{'model':<{width}}" + "".join(f"{key:>11}" for key in (*keys, "skill")),
    ]
    for name, model in metrics["models"].items():
        scores = model["overall"]
        skill = "-" if scores["skill"] is None else f"{100 * scores['skill']:z.1f} %"
        cells = "".join(f"{scores[key]:>11.5g}" for key in keys)
        lines.append(f"{name:<{width}}{cells}{skill:>11}")
    return "\n".join([*lines, *metrics["notes"]])


def forecast_field_files(
    paths: Paths,
    out: Path,
    model: Forecaster,
    drivers: xr.Dataset | None,
    origin: TimeLike | None,
    leads: int | None,
) -> tuple[xr.Dataset, Path]:
    sharding.configure()
    fields = open_fields(paths, model.config["data"]["variables"])
    forecast = model.forecast(fields, drivers, origin, leads)
    path = out / f"forecast_{parse_time(forecast.attrs['origin']).item():%Y%m%dT%H%M%S}.nc"
    with replacing(path) as partial:
        partial.write_bytes(forecast.to_netcdf(engine="h5netcdf"))
    return forecast, path
