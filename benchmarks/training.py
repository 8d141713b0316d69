"""A training step of each comparison model."""

from collections.abc import Iterator
from functools import partial

from benchmarks.machine import matrix_rate, on_cpu
from benchmarks.subjects import Subject
from benchmarks.timing import Case, Contest, Options

_MODELS = ("simvp", "tau", "predrnn", "wast", "stormer", "met2net")
_TOO_LARGE_FOR_A_CPU = ("stormer:paper",)  # its weights, gradients and moments take 9 GB


def cases(options: Options) -> Iterator[Case]:
    works = [(name, 4) for name in _MODELS]
    works += [(f"{name}:paper", 1 if on_cpu() else 16) for name in _MODELS]
    for spec, batch in works[: 1 if options.quick else None]:
        if not (on_cpu() and spec in _TOO_LARGE_FOR_A_CPU):
            yield Case(f"Training step of {spec}, batch {batch}", partial(_contest, spec, batch))


def _contest(spec: str, batch: int) -> Contest:
    step = Subject.of(spec, batch).training_step()
    return Contest(
        step,
        facts={"compile_s": step.compile_s, "peak_memory_bytes": step.peak_bytes},
        derive=lambda seconds: {
            "samples_a_second": batch / seconds,
            "matrix_rate_share": step.macs / matrix_rate() / seconds,
        },
    )
