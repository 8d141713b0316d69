"""Scoring: what it adds to a model's own time, the report, and a year of hourly origins."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.generated import FIRST_DAY, write_days
from benchmarks.scale import run_metered
from benchmarks.subjects import Subject
from benchmarks.timing import Case, Contest, Options, seconds
from jaxtec.config import load_config
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.series.maps import MapSeries
from jaxtec.series.simulation import simulate
from jaxtec.verification.contenders import Contender, Samples, common_samples, lineup
from jaxtec.verification.scoring import score
from jaxtec.workflows.evaluate import write_results
from jaxtec.workflows.train import train

_BATCH = 8
_FITTED_DAYS = 12


def cases(options: Options) -> Iterator[Case]:
    days = 20 if options.quick else 365
    if not options.quick:
        yield Case("scoring the paper-size PMGC, 24 origins", _overhead)
    yield Case("report and tables, 4 models", partial(_report, options.scratch))
    yield Case(
        f"jaxtec evaluate, spectral prior, {days} days of hourly origins",
        partial(_command, days, options.scratch),
    )


def _overhead() -> Contest:
    """All that `evaluate` does for each origin, persistence included, beside the model alone."""
    subject = Subject.of("pmgc:paper", _BATCH)
    model = Forecaster("pmgc", subject.predictor, subject.variables)
    contenders = lineup([model])
    samples = _samples(contenders, 3 * _BATCH)
    inputs = replace(samples, origins=samples.origins[:_BATCH]).inputs(model.shape)

    def derive(ours_s: float) -> dict[str, float]:
        alone_s = 3 * seconds(partial(model.predict, inputs, samples.series.grid, 24), repeats=6)
        return {"model_alone_s": alone_s, "added_share": ours_s / alone_s - 1}

    return Contest(partial(score, contenders, samples, batch_size=_BATCH), derive=derive)


def _report(folder: Path) -> Contest:
    contenders = lineup(map(load, ("recent-mean", "dual-baseline", "dual-baseline")))
    scores = score(contenders, _samples(contenders, 72))
    # A copy has not yet worked out its tables.
    return Contest(lambda: write_results(replace(scores), folder / "report"))


def _command(days: int, folder: Path) -> Contest:
    """From compressed IONEX files and an empty cache to the report."""
    fitted = write_days(folder / "maps", _FITTED_DAYS + days + 3)[:_FITTED_DAYS]
    settings = {"model.network": "none", "data.shares": (2, 1, 0)}
    config = load_config("pmgc", settings | {"data.maps": ",".join(map(str, fitted))})
    train(config, folder / "prior", report=False)
    start = FIRST_DAY + timedelta(_FITTED_DAYS)
    words = ["evaluate", "maps", "--model=prior", f"--start={start}", "--out=scores"]
    facts: dict[str, float] = {}

    def run() -> None:
        _, facts["processor_s"], facts["peak_memory_bytes"] = run_metered(words, folder)

    return Contest(run, derive=lambda _: facts, once=True)


def _samples(contenders: list[Contender], count: int) -> Samples:
    maps, drivers = simulate(3 + count // 24)
    samples = common_samples(contenders, MapSeries.of(maps), drivers)
    return replace(samples, origins=samples.origins[:count])
