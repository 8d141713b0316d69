"""The training loop: step, validate, keep the best, save."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting import checkpoints
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.series.examples import Batch, Examples
from jaxtec.training.curves import Curves
from jaxtec.training.interrupts import deferred_signals, stop_as
from jaxtec.training.state import TrainState, initial_state, restored, stored
from jaxtec.training.step import make_train_step, make_validation_step
from jaxtec.windows import training_batches

log = logging.getLogger(__name__)


@dataclass
class Progress:
    best_step: int = 0
    best_score: float | None = None
    stale_validations: int = 0  # in a row, without a gain of `threshold`
    log_length: int = 0


class Trainer:
    """Trains a model's network. Any two runs agree bit for bit, wherever they were cut."""

    best: Forecaster
    state: TrainState
    progress: Progress
    step: int
    saved_step: int | None
    saved_at: float

    def __init__(
        self, config: ConfigDict, training: Examples, validation: Examples, workdir: Path
    ) -> None:
        self.config, self.settings, self.workdir = config, config.train, workdir
        self.training, self.validation = training, validation
        if self.settings.batch_size % jax.process_count():
            raise JaxtecError(
                f"Make train.batch_size a multiple of the {jax.process_count()} hosts."
            )
        epoch = math.ceil(len(training) / self.settings.batch_size)
        steps = self.settings.steps
        self.steps = self.settings.epochs * epoch if steps is None else steps
        self.validate_every = self.settings.validate_every or epoch

    def run(self, start: Callable[[], Forecaster]) -> Forecaster:
        """The model that did best on validation data; `start` gives the untrained candidate."""
        self._restore_or(start)
        self.validation_step = make_validation_step(self.best.predictor, self.config, self.mesh)
        self.curves = Curves(self.workdir, self.step, self.progress.log_length, self.best.simulated)
        with closing(self.curves), deferred_signals() as signals:
            if self.saved_step is None:
                self._validate()
                self._save()
            number = self._train(signals)
        # One host alone must not leave for a signal that came after the last agreement.
        if number := number or sharding.largest_on_any_host(max(signals, default=0))[0]:
            log.warning(f"Saved at step {self.step}. Run the same command to resume.")
            raise stop_as(number)
        if self.step < self.steps:
            log.info(f"Stopped at step {self.step}: no gain in {self.settings.patience} checks.")
        steps = {"steps": self.step, "best_step": self.progress.best_step}
        return replace(self.best, provenance=self.best.provenance | steps)

    def _train(self, signals: list[int]) -> int:
        """Steps to the end, or until a signal, whose number it then returns."""
        train_step = make_train_step(self.best.predictor, self.config, self.steps, self.mesh)
        key = sharding.replicate(jax.random.PRNGKey(self.config.seed), self.mesh)
        number, losses = 0, []
        hidden = not sharding.is_main_host() or not log.isEnabledFor(logging.INFO)
        with tqdm(initial=self.step, total=self.steps, unit="step", disable=hidden) as bar:
            bar.mininterval = 0.2 if bar.disable or bar.fp.isatty() else 30
            for batch in self._batches():
                self.state, loss = train_step(self.state, key, batch)
                self.step += 1
                losses.append((self.step, loss))
                late = time.monotonic() - self.saved_at >= self.settings.checkpoint_seconds
                number, late = sharding.largest_on_any_host(max(signals, default=0), late)
                validating = self.step % self.validate_every == 0 or self.step == self.steps
                # The newest loss waits a step, so that the device is never idle meanwhile.
                while len(losses) > (0 if validating or late or number else 1):
                    bar.set_postfix(loss=self._record(*losses.pop(0)), refresh=False)
                    bar.update()
                if validating:
                    bar.set_description(f"validation RMSE {self._validate():.3f}", refresh=False)
                if late or number or self._finished():
                    self._save()
                if number:
                    break
        return number

    def _batches(self) -> Iterator[Batch]:
        size, seed = self.settings.batch_size, self.config.seed
        hosts = jax.process_index(), jax.process_count()
        with closing(training_batches(self.training, size, seed, self.step, *hosts)) as batches:
            while not self._finished():
                yield sharding.split_batch(next(batches), self.mesh)

    def _finished(self) -> bool:
        return (
            self.step >= self.steps or 0 < self.settings.patience <= self.progress.stale_validations
        )

    def _record(self, step: int, loss: Any) -> float:
        self._require_finite("loss", float(loss), step)
        self.curves.add(step, loss=float(loss))
        return float(loss)

    def _validate(self) -> float:
        sums = np.zeros(3)
        for batch in self.validation.batches(self.settings.batch_size):
            share = sharding.split_whole_batch(batch, self.mesh)
            sums += np.asarray(self.validation_step(self.state.variables, share))
        scores = {"rmse": math.sqrt(sums[0] / sums[2]), "loss": float(sums[1] / sums[2])}
        score, progress = scores[self.settings.select_by], self.progress
        self._require_finite("validation loss", score, self.step)
        self.curves.add(self.step, **{f"validation_{name}": v for name, v in scores.items()})
        gain = math.inf if progress.best_score is None else progress.best_score - score
        progress.stale_validations = (
            0 if gain > self.settings.threshold else progress.stale_validations + 1
        )
        if gain > 0:
            progress.best_step, progress.best_score = self.step, score
            self.best = replace(self.best, variables=sharding.to_host(self.state.variables))
        return scores["rmse"]

    def _require_finite(self, what: str, value: float, step: int) -> None:
        if not math.isfinite(value):
            raise JaxtecError(
                f"The {what} is not finite ({value}) at step {step}. Train again, in a new work "
                f"directory, with a lower train.learning_rate than {self.settings.learning_rate:g} "
                "or with model.precision=float32. The checkpoints so far are kept."
            )

    def _save(self) -> None:
        state = stored(sharding.to_host(self.state))
        largest = np.max([np.abs(leaf).max(initial=0) for leaf in jax.tree.leaves(state)])
        self._require_finite("loss's gradient", float(largest), self.step)
        self.progress.log_length = self.curves.length()
        checkpoint = checkpoints.Checkpoint(self.step, self.best, state, asdict(self.progress))
        checkpoints.save(self.workdir, checkpoint, keep=self.saved_step)
        self.saved_step, self.saved_at = self.step, time.monotonic()

    def _restore_or(self, start: Callable[[], Forecaster]) -> None:
        checkpoint = checkpoints.restore(self.workdir)
        self.best = checkpoint.best if checkpoint else start()
        self.step = checkpoint.step if checkpoint else 0
        self.saved_step = checkpoint.step if checkpoint else None
        self.saved_at = time.monotonic()
        self.progress = Progress(**checkpoint.progress) if checkpoint else Progress()
        state = initial_state(self.best.variables, self.settings, self.step)
        if checkpoint:
            log.info(f"Resuming at step {self.step} of {self.steps}.")
            state = restored(state, checkpoint.state)
        self.mesh = sharding.batch_mesh(self.settings.batch_size, self.best.predictor.uses_lanes)
        self.state = sharding.replicate(state, self.mesh)
