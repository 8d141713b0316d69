"""`jaxtec evaluate` and `jaxtec forecast` for models of other fields than hourly TEC."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError, unknown_choice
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

_NO_CHECKSUMS = (
    "A model file has no checksums of its frames, so it knows them only in an array that starts "
    "as its own did. Train it again to have them left out of any array."
)


def evaluate_fields(
    paths: Paths,
    out: Path,
    models: Sequence[Forecaster],
    drivers: xr.Dataset | None,
    period: Period,
    leads: int | None,
    reference: str = PERSISTENCE,
    batch_size: int | None = None,
) -> dict[str, Any]:
    first = next(model for model in models if model.predictor.fields)
    if leads is not None:
        min(models, key=lambda model: model.shape.horizon).require_reach(leads)
    fields = open_fields(paths, first.config["data"]["variables"])
    if fields.attrs["dated"]:  # only the frames that origins in `period` can reach
        margin = max(model.shape.history + model.shape.horizon for model in models)
        start, stop = fields.time.values.searchsorted([period.start, period.end])
        fields = fields[max(0, start - margin) : stop + margin]
    fields = fields.compute()
    series, *others = (series_for(model, fields) for model in models)
    if not all(_read_alike(series, other) for other in others):
        raise JaxtecError(
            "These models come from versions of jaxtec that read these frames differently. "
            "Score each in a run of its own, or train the older one again."
        )
    series.require_dates_for(drivers)
    return compare_fields(models, series, drivers, out, period, leads, reference, batch_size)


def _read_alike(one: FieldSeries, other: FieldSeries) -> bool:
    return np.array_equal(one.times, other.times) and np.array_equal(one.prints, other.prints)


def compare_fields(
    models: Sequence[Forecaster],
    series: FieldSeries,
    drivers: xr.Dataset | None,
    out: Path,
    period: Period | None = None,
    leads: int | None = None,
    reference: str = PERSISTENCE,
    batch_size: int | None = None,
) -> dict[str, Any]:
    """Scores the models and the last frame on the same windows, and writes the results."""
    from jaxtec.report.curves import field_lead_figure
    from jaxtec.report.html import write_page

    names = [contender.name for contender in lineup(models)]
    if reference not in names:
        raise unknown_choice("model to use as --reference", reference, names)
    runs = [run for model in models for run in model.seen_frames]
    unseen = series.unseen(runs)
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
    named = zip(names, [*models, Forecaster(PERSISTENCE, last_frame)], strict=True)
    sums = {}
    for name, model in named:
        shape = replace(model.shape, horizon=leads)
        examples = Examples(unseen, drivers, shape, origins, np.zeros(len(origins), bool))
        sums[name] = error_sums(model, examples, batch_size)
    left_out = len(series) - len(unseen)
    unsure = any(
        run.prints is None and run.first_frame and not series.has_times_of(run) for run in runs
    )
    metrics: dict = summarise_fields(sums, examples, reference) | {
        "notes": [
            *(["The frames are SIMULATED."] if series.source.attrs.get("simulated") else []),
            "Persistence repeats the last frame. Frame scores are sums over cells and channels.",
            *([f"Left out {left_out} frames that a model has seen."] if left_out else []),
            *([_NO_CHECKSUMS] if unsure else []),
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
        f"{'model':<{width}}"
        + "".join(f"{key:>11}" for key in (*keys, "skill"))
        + f"  rmse minus {metrics['reference']}'s",
    ]
    for name, model in metrics["models"].items():
        scores = model["overall"]
        skill = "-" if scores["skill"] is None else f"{100 * scores['skill']:z.1f} %"
        cells = "".join(f"{scores[key]:>11.5g}" for key in keys)
        lead = "" if name == metrics["reference"] else f"{scores['rmse_difference']:>+13.5g}"
        lines.append(f"{name:<{width}}{cells}{skill:>11}{lead}")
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
