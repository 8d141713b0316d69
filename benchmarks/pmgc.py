"""PMGC-SimVP against its PyTorch twin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax

from benchmarks.machine import HAS_TORCH, matrix_rate, on_cpu
from benchmarks.subjects import Program, Subject
from benchmarks.timing import Case, Contest, Options
from jaxtec.grid import Grid

_CONFIGS = {"paper": "pmgc:paper", "default": "pmgc"}
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Work:
    size: str
    training: bool
    batch: int
    one_degree: bool = False

    def __str__(self) -> str:
        task, grid = (
            "training step" if self.training else "inference",
            ", 1 degree" * self.one_degree,
        )
        return f"PMGC {self.size} {task}{grid}, batch {self.batch}"

    def subject(self, precision: str = "auto") -> Subject:
        grid = Grid.regular(1, 1) if self.one_degree else None
        return Subject.of(_CONFIGS[self.size], self.batch, grid, precision)

    def program(self, subject: Subject) -> Program:
        return subject.training_step() if self.training else subject.network()


def cases(options: Options) -> Iterator[Case]:
    works = [
        Work(size, training, batch)
        for size in _CONFIGS
        for training in (False, True)
        for batch in (1, 16)
    ]
    works += [Work("paper", False, 1, one_degree=True)]
    if options.quick:
        works.remove(Work("paper", True, 16))
        works.remove(Work("default", True, 16))
    else:
        works += [Work("default", True, 1, one_degree=True)]
    return (Case(str(work), partial(_contest, work, options)) for work in works)


def _contest(work: Work, options: Options) -> Contest:
    subject = work.subject()
    ours, peers = work.program(subject), {}
    facts = {"compile_s": ours.compile_s, "peak_memory_bytes": ours.peak_bytes}
    if HAS_TORCH:
        from benchmarks.twin import peer

        peers = peer.peers(subject, work.training, _forms(work, options))
        if work.batch == 1:
            facts["difference"] = _difference(work, subject, ours)
    input_s = subject.input_seconds() if work.training else None

    def derive(seconds: float) -> dict[str, Any]:
        paper_s = options.measured.get(str(replace(work, size="paper")), {}).get("ours_s")
        return {
            "against_paper_size_ratio": paper_s and paper_s / seconds,
            "input_share": input_s and input_s / seconds,
            "matrix_rate_share": ours.macs / matrix_rate() / seconds,
        }

    # A backward pass has two products for each one of the forward pass.
    macs = subject.size.macs * work.batch * (3 if work.training else 1)
    return Contest(ours, peers, macs, facts, derive, least_rounds=1 if options.quick else 3)


def _forms(work: Work, options: Options) -> list[str]:
    """The twin's forms to race. A CPU has time only for those that kept up at batch 1."""
    from benchmarks.twin.peer import COMPILED, EAGER, IN_PIECES

    plainest = options.measured.get(str(Work(work.size, work.training, batch=1)))
    if plainest and on_cpu():
        times = plainest["peers_s"]
        return [
            name for name in times if name == IN_PIECES or times[name] < 1.1 * plainest["peer_s"]
        ]
    return [EAGER] + [IN_PIECES] * on_cpu() + [COMPILED] * (not options.quick)


def _difference(work: Work, subject: Subject, ours: Any) -> float:
    """How far the twin's residual, or its gradient, is from ours in float32."""
    from benchmarks.twin import peer

    if not on_cpu():
        with jax.default_matmul_precision("highest"):
            subject = work.subject("float32")
            ours = work.program(subject)
    if work.training:
        error = peer.gradient_error(subject, ours.first_gradients())
    else:
        error = peer.residual_error(subject, ours())
    if not error < _TOLERANCE:
        raise AssertionError(f"{work}: the twin differs by {error:.1e}, so it is no fair peer.")
    return error
