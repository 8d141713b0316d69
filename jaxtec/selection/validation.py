"""Step 4: whether a driver improves a light ConvLSTM on days that it was not trained on."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import jax
import numpy as np

from jaxtec import sharding
from jaxtec.config import load_config
from jaxtec.models.predictor import Predictor, Variables
from jaxtec.models.scaling import fit_scalers
from jaxtec.selection.sample import blocked_folds
from jaxtec.series.examples import Batch, Examples
from jaxtec.times import Period
from jaxtec.training.state import initial_state
from jaxtec.training.step import make_train_step
from jaxtec.verification.bootstrap import Difference, blocks_of, difference_of, resampled

_BATCH = 8
_LIGHT = {
    "model.prior": "persistence",
    "model.scaling": "level",
    "model.precision": "float32",
    "network.hidden": (8,),
    "network.stride": 3,
    "network.driver_width": 4,
    "network.driver_trends": True,
    "train.learning_rate": 1e-2,
    "train.micro_batch": _BATCH,
}


@dataclass(frozen=True)
class Trial:
    """One candidate added to the drivers kept so far. RMSE is in TECU, one for each seed."""

    number: int  # in the order of the trials
    beside: tuple[str, ...]
    rmse_without: list[float]
    rmse_with: list[float]
    skill: float  # with the candidate
    change: Difference
    standard_error: float  # of the change, between blocks of days

    @property
    def every_seed_gains(self) -> bool:
        return bool(np.less(self.rmse_with, self.rmse_without).all())

    @property
    def passed(self) -> bool:
        # Seeds share their days, so they also agree on a gain that only those days offer.
        return self.every_seed_gains and -self.change.value > self.standard_error


def _fold(examples: Examples, fitted: np.ndarray, scored: np.ndarray) -> Examples:
    """The fitted origins in a series without the scored days, which the scalers must not see."""
    held_out = Period(*examples.origins[scored][[0, -1]])
    return replace(examples.select(fitted), series=examples.series.without([held_out]))


class LightModel:
    """Has an input for each finalist and hides those not on trial. So it compiles once, and two
    runs with one seed differ in nothing but their drivers."""

    def __init__(self, examples: Examples, seeds: int, steps: int) -> None:
        self.examples, self.seeds, self.steps = examples, seeds, steps
        self.batch = examples.batch(np.arange(len(examples)))
        self.config = load_config("convlstm", _LIGHT)
        self.predictor = Predictor.of(self.config.to_dict(), examples.shape, examples.series.grid)
        self.mesh = sharding.batch_mesh(1)
        self._start = sharding.jit(self.predictor.init_network)
        self._step = make_train_step(self.predictor, self.config, steps, self.mesh)
        self._forecast = sharding.jit(partial(self.predictor.forecast, hours=24))
        self._folds = [
            (fitted, scored, fit_scalers(_fold(examples, fitted, scored)))
            for fitted, scored in blocked_folds(examples.origins)
        ]
        self._squares: dict[tuple[frozenset[str], int], np.ndarray] = {}

    def trial(self, number: int, candidate: str, kept: tuple[str, ...]) -> Trial:
        """Stops at the first seed that does not gain."""
        runs = []
        for seed in range(self.seeds):
            runs.append([self._held_out(names, seed) for names in (kept, (*kept, candidate))])
            if runs[-1][1].sum() >= runs[-1][0].sum():
                break
        cells = np.isfinite(self.batch.targets).sum((1, 2, 3))
        blocks = blocks_of(self.examples.origins, 24)
        by_origin = np.column_stack([cells, *np.concatenate(runs)])
        sums = np.add.reduceat(by_origin, np.flatnonzero(np.diff(blocks, prepend=-1)))

        def rmse(totals: np.ndarray) -> np.ndarray:
            return np.sqrt(totals[..., 1:] / totals[..., :1]).reshape(*totals.shape[:-1], -1, 2)

        def change(totals: np.ndarray) -> np.ndarray:
            return np.diff(rmse(totals)).mean((-1, -2))

        without, with_it = rmse(sums.sum(0)).T.tolist()
        error = float(change(resampled(sums)).std())
        persistence = np.nanmean((self.batch.targets - self.batch.inputs.maps[:, -24:]) ** 2) ** 0.5
        skill = float(1 - np.mean(with_it) / max(persistence, 1e-6))
        return Trial(number, kept, without, with_it, skill, difference_of(sums, change), error)

    def _held_out(self, names: Collection[str], seed: int) -> np.ndarray:
        """Each origin's sum of squared errors, from the fold that scores it."""
        key = frozenset(names), seed
        if key not in self._squares:
            squares = []
            for fitted, scored, scalers in self._folds:
                variables = self._trained({"scalers": scalers}, fitted, names, seed)
                # Padded, so that all folds have one shape.
                padded = np.resize(scored, len(self._folds[0][1]))
                inputs, targets = self._part(padded, names)
                errors = np.asarray(self._forecast(variables, inputs)) - targets
                squares.append(np.nansum(errors**2, (1, 2, 3), float)[: len(scored)])
            self._squares[key] = np.concatenate(squares)
        return self._squares[key]

    def _trained(
        self, variables: Variables, fitted: np.ndarray, names: Collection[str], seed: int
    ) -> Variables:
        first = self._part(fitted[:1], names).inputs
        network = self._start(jax.random.key(seed, impl="rbg"), variables, first)
        state = initial_state(variables | {"network": network}, self.config.train)
        state, key = sharding.replicate((state, jax.random.PRNGKey(seed)), self.mesh)
        shuffled = np.random.default_rng(seed).permutation(fitted)
        for indices in np.resize(shuffled, (self.steps, _BATCH)):
            state, _ = self._step(state, key, self._part(indices, names))
        return state.variables

    def _part(self, indices: np.ndarray, names: Collection[str]) -> Batch:
        inputs, targets = jax.tree.map(lambda values: values[indices], self.batch)
        shown = [name in names for name in self.examples.shape.drivers]
        return Batch(inputs._replace(drivers=np.where(shown, inputs.drivers, np.nan)), targets)
