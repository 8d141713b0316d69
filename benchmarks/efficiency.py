"""Size and cost of each config's whole forecast, beside the published figures."""

from collections.abc import Iterator
from functools import partial

from benchmarks.machine import on_cpu
from benchmarks.subjects import Subject
from benchmarks.timing import Case, Contest, Options
from jaxtec.config import built_in_configs

_LEADS = 24
_NOT_TEC = {"taxibj", "weatherbench"}
_PUBLISHED = {
    "pmgc:paper": "9.89 M, 19.91 GMACs; on an RTX 4090D 1,745.2 FPS and 5.97 GB",
}


def cases(options: Options) -> Iterator[Case]:
    # One sample fills a CPU, but a GPU needs a batch to show its rate.
    for spec in sorted({*built_in_configs(), *_PUBLISHED} - _NOT_TEC):
        for batch in (1,) if on_cpu() else (1, 64):
            yield Case(f"Forecast with {spec}, batch {batch}", partial(_contest, spec, batch))


def _contest(spec: str, batch: int) -> Contest:
    subject = Subject.of(spec, batch)
    forecast = subject.forecast()
    return Contest(
        forecast,
        facts={"parameters": subject.size.parameters or None, "gmacs": subject.size.gmacs or None},
        derive=lambda seconds: {
            "frames_a_second": batch * _LEADS / seconds,
            "forecasts_a_second": batch / seconds,
            "peak_memory_bytes": forecast.peak_bytes,
            "published": _PUBLISHED.get(spec),
        },
    )
