"""`jaxtec evaluate`: models on the same samples, and the files that show how they did."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import BASELINES, load
from jaxtec.io.drivers import open_drivers
from jaxtec.io.maps import MapArchive, open_archive
from jaxtec.io.paths import PathLike, Paths, replacing
from jaxtec.series.maps import MapSeries
from jaxtec.times import DAY, HOUR, Period, TimeLike, parse_end, parse_time, show
from jaxtec.verification.contenders import PERSISTENCE, Contender, common_samples, lineup
from jaxtec.verification.external import holds_predictions, label_hindcasts, open_predictions
from jaxtec.verification.scores import Scores
from jaxtec.verification.scoring import score
from jaxtec.verification.summary import summarise
from jaxtec.workflows.fields import evaluate_fields, field_table

Logs = Mapping[str, Sequence[Mapping[str, float]]]
_BUILT_IN = (*BASELINES, "shipped")
_LARGEST_BATCH = 1024


def evaluate(
    maps: Paths,
    out: PathLike,
    models: Sequence[PathLike] = (),
    drivers: Paths = (),
    *,
    start: TimeLike | None = None,
    end: TimeLike | None = None,
    hours: int | None = None,
    as_issued: bool = False,
    by_area: bool = False,
    dst_at: str = "target",
    reference: str = PERSISTENCE,
    batch_size: int | None = None,
) -> dict[str, Any]:
    """Scores `models`, by default the shipped one, and persistence from every origin between
    `start` and `end`. Writes the results to `out` and returns the contents of `metrics.json`."""
    sharding.configure()
    period = _period(start, end)
    if batch_size is not None and not 1 <= batch_size <= _LARGEST_BATCH:
        raise JaxtecError(f"The batch size must be from 1 to {_LARGEST_BATCH}, not {batch_size}.")
    specs = dict.fromkeys(map(str, models or ["shipped"]))
    opened = {spec: _open_model(spec) for spec in specs if spec != PERSISTENCE}
    known = open_drivers(drivers) if drivers else None
    loaded = [model for model in opened.values() if isinstance(model, Forecaster)]
    if any(model.predictor.fields for model in loaded):
        if as_issued or by_area or dst_at != "target" or len(loaded) < len(opened):
            raise JaxtecError(
                "--as-issued, --area-weighted, --dst-at and IONEX predictions need TEC models."
            )
        folder = Path(out).expanduser()
        return evaluate_fields(maps, folder, loaded, known, period, hours, reference, batch_size)
    contenders = lineup(
        replace(Contender.of(model), source="" if spec in _BUILT_IN else spec)
        for spec, model in opened.items()
    )
    if reference not in (names := [contender.name for contender in contenders]):
        raise unknown_choice("model to use as --reference", reference, names)
    finished = [contender for contender in contenders if contender.issued]
    if hours is None:
        wanted = max((contender.shape.horizon for contender in finished), default=24)
        hours = min(wanted, *(contender.shape.horizon for contender in contenders))

    archive = open_archive(maps)
    if not (product := archive.files[-1].contents.product).observed:
        raise JaxtecError(
            f"The maps to score against must be observations, not {product}. "
            "Give final or rapid maps, and the predictions with --model."
        )
    context = max(contender.shape.context for contender in contenders)
    samples = common_samples(
        contenders,
        _series(archive, period, context + max(c.shape.horizon for c in contenders)),
        known,
        hours,
        period,
        as_issued or bool(finished),
    )
    Path(out).expanduser().mkdir(parents=True, exist_ok=True)  # fail before the long part
    contenders = label_hindcasts(contenders, samples, archive)
    scores = score(contenders, samples, by_area=by_area, dst_at=dst_at, batch_size=batch_size)
    return write_results(
        scores,
        out,
        simulated=bool(archive.maps.attrs.get("simulated")),
        curves={c.name: rows for c in contenders if c.source and (rows := _log_rows(c.source))},
        reference=reference,
    )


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
    if not sharding.is_main_host():
        return summary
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
    if "channels" in samples:
        return field_table(metrics)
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


def _open_model(spec: str) -> Forecaster | Contender:
    return (
        open_predictions(spec) if spec not in _BUILT_IN and holds_predictions(spec) else load(spec)
    )


def _period(start: TimeLike | None, end: TimeLike | None) -> Period:
    period = Period(
        parse_time("0001-01-01" if start is None else start),
        parse_end("9999-12-31" if end is None else end),
    )
    if period.end < period.start:
        raise JaxtecError(f"--end {end} is before --start {start}. Swap them.")
    return period


def _series(archive: MapArchive, period: Period, margin: int) -> MapSeries:
    """Only the maps that origins in `period` can reach, so a month of a long archive is quick."""
    times, reach = archive.chosen.times, margin * HOUR + DAY
    first, stop = times.searchsorted([period.start - reach, period.end + reach])
    if first == stop:
        raise JaxtecError(
            f"No map lies between --start and --end: the maps run from {show(times[0])} to "
            f"{show(times[-1])}. Choose dates in that span."
        )
    return MapSeries.of(archive.maps[first:stop], archive.closing)


def _log_rows(source: str) -> list[dict[str, float]]:
    """A work directory's training log, up to a line that is still being written or was cut."""
    path, rows = Path(source).expanduser() / "log.jsonl", []
    with suppress(ValueError):
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            rows.append(json.loads(line))
    return rows
