"""Size and cost of each config's whole forecast, beside the published figures."""

from collections.abc import Iterator
from functools import partial

import jax

from benchmarks.machine import on_cpu
from benchmarks.subjects import Subject
from benchmarks.timing import Case, Contest, Options
from jaxtec.config import built_in_configs, load_config
from jaxtec.errors import JaxtecError

_MOST_LEADS = 24
_PUBLISHED = {
    "pmgc:paper": "9.89 M, 19.91 GMACs; on an RTX 4090D 1,745.2 FPS and 5.97 GB",
    "simvp:paper": "195 M, 91.71 GMACs",
    "wast:paper": "142 M, 175 GMACs; a fifth of PMGC's speed",
}
_QUICK = ("shipped", "pmgc", "pmgc:paper", "convlstm")


def cases(options: Options) -> Iterator[Case]:
    every = (name + variant for name in built_in_configs() for variant in ("", ":paper"))
    for spec in _QUICK if options.quick else filter(_exists, every):
        # One sample fills a CPU, but a GPU needs a batch to show its rate.
        for batch in (1,) if on_cpu() else (1, 64):
            yield Case(f"Forecast with {spec}, batch {batch}", partial(_contest, spec, batch))


def _exists(spec: str) -> bool:
    try:
        load_config(spec)
    except JaxtecError:
        return False
    return True


def _contest(spec: str, batch: int) -> Contest:
    subject = Subject.of(spec, batch)
    leads = min(subject.predictor.shape.horizon, _MOST_LEADS)
    forecast, prior = subject.forecast(leads), jax.tree.leaves(subject.variables["prior"])
    return Contest(
        forecast,
        facts={
            "network_parameters": subject.size.parameters,
            "prior_parameters": sum(array.size for array in prior),
            "gmacs": subject.size.gmacs or None,
        },
        derive=lambda seconds: {
            "frames_a_second": batch * leads / seconds,
            "forecasts_a_second": batch / seconds,
            "peak_memory_bytes": forecast.peak_bytes,
            "published": _PUBLISHED.get(spec),
        },
    )
