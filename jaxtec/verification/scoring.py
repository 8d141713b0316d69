"""Runs the models over the samples and sums their errors."""

import math
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby

import jax
import numpy as np
from tqdm import tqdm

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.series.filling import LONGEST_FILLED_GAP
from jaxtec.series.samples import Prediction
from jaxtec.times import HOUR, show
from jaxtec.verification.bootstrap import blocks_of
from jaxtec.verification.case import Case
from jaxtec.verification.contenders import Contender, Samples
from jaxtec.verification.groups import DST_AT, Disturbance, cell_weights
from jaxtec.verification.scores import Scores
from jaxtec.verification.statistics import OF_FORECAST, OF_TRUTH, Truth
from jaxtec.verification.tally import Key, Tally

_SMALLEST_BATCH = 8


def default_batch_size() -> int:
    return math.lcm(_SMALLEST_BATCH, jax.device_count())


def score(
    contenders: Sequence[Contender],
    samples: Samples,
    *,
    by_area: bool = False,
    dst_at: str = "target",
    batch_size: int | None = None,
) -> Scores:
    """Scores all contenders on the cells that were observed and that all of them forecast.

    Sums are taken one origin at a time, in order, so the batch size cannot change them.
    """
    if dst_at not in DST_AT:
        raise unknown_choice("time for the Dst level", dst_at, DST_AT)
    size, total = batch_size or default_batch_size(), len(samples.origins)
    scorer = _Scorer(contenders, samples, by_area, dst_at)
    pending: list[Future[None]] = []
    with (
        ThreadPoolExecutor(1) as worker,  # sums one batch while the models forecast the next
        tqdm(desc="Scoring", total=total, unit=" origins", leave=False, disable=None) as progress,
    ):
        for start in range(0, total, size):
            # The last batch repeats its last origin, so that it has the shape already compiled.
            origins = samples.origins.take(range(start, start + size), mode="clip")
            batch = replace(samples, origins=origins)
            predictions = [contender.predict(batch) for contender in contenders]
            earlier, pending = pending, []
            for row, origin in enumerate(origins[: total - start]):
                # From the origin to past the last lead: the neighbours of any hour without a map.
                around = samples.series.targets(origin - HOUR, 1 + batch.hours + LONGEST_FILLED_GAP)
                forecasts = [Prediction(tec[row], rms[row]) for tec, rms in predictions]
                pending.append(worker.submit(scorer.add, start + row, around, forecasts))
            for summed in earlier:
                summed.result()
            progress.update(len(pending))
        for summed in pending:
            summed.result()
    return scorer.scores()


class _Scorer:
    def __init__(
        self, contenders: Sequence[Contender], samples: Samples, by_area: bool, dst_at: str
    ) -> None:
        self.contenders, self.samples = contenders, samples
        self.by_area, self.dst_at = by_area, dst_at
        origins, hours, grid = samples.origins, samples.hours, samples.series.grid
        weights = cell_weights(grid, by_area)
        self.blocks = blocks_of(origins, hours)
        self.disturbance = Disturbance(samples.drivers, origins[0], origins[-1] + hours * HOUR)
        self.case = Case(samples, [contender.name for contender in contenders], self.disturbance)
        self.truth = Tally(OF_TRUTH, hours, weights)
        self.errors = [Tally(OF_FORECAST, hours, weights) for _ in contenders]
        self.scored = np.zeros(len(origins), bool)
        self.counts: dict[Key, np.ndarray] = defaultdict(lambda: np.zeros(hours, int))
        self.storms: dict[tuple[int, int, int], np.ndarray] = defaultdict(  # year, level, storm
            lambda: np.zeros(hours, bool)
        )
        self.between: dict[str, np.ndarray] = defaultdict(
            lambda: np.zeros((len(contenders), *grid.shape))
        )

    def add(self, index: int, around: np.ndarray, forecasts: list[Prediction]) -> None:
        origin, hours = self.samples.origins[index], self.samples.hours
        observed = np.flatnonzero(~np.isnan(around).all((1, 2)))
        unforecast = self._unforecast(origin, forecasts)
        maps = np.where(unforecast, np.float32(np.nan), around[1 : 1 + hours])
        leads = np.flatnonzero(~np.isnan(maps).all((1, 2)))
        if not len(leads):
            return
        chosen = slice(None) if len(leads) == hours else leads
        runs = self._label(index, leads)
        truth = Truth(maps[chosen], self.samples.series.grid)
        sums = [self.truth.add(truth.fields, leads, runs)[:, OF_TRUTH.index("weight")]]
        for tally, (tec, rms) in zip(self.errors, forecasts, strict=True):
            totals = tally.add(truth.against(tec[chosen], rms[chosen]), leads, runs)
            sums.append(totals[:, OF_FORECAST.index("error_squared")])
        self.case.add(origin, leads, np.array(sums), [maps, *(tec for tec, _ in forecasts)])
        self._add_hours_between(around, observed, forecasts)
        self.scored[index] = True

    def scores(self) -> Scores:
        if not self.scored.any():
            raise JaxtecError(
                "No forecast has an observed map to be compared with. Give maps of the days that "
                "the forecasts cover, and enough --hours to reach them."
            )
        return Scores(
            contenders=self.contenders,
            samples=replace(self.samples, origins=self.samples.origins[self.scored]),
            by_area=self.by_area,
            dst_at=self.dst_at,
            truth=self.truth,
            errors=self.errors,
            counts=self.counts,
            storms=self.storms,
            between=self.between,
            case=self.case.dataset(),
        )

    def _unforecast(self, origin: np.datetime64, forecasts: list[Prediction]) -> np.ndarray:
        """The cells that finished forecasts lack. A model that is run here may lack none."""
        lacking = np.zeros((), bool)
        for contender, (tec, _) in zip(self.contenders, forecasts, strict=True):
            if contender.issued:
                lacking = lacking | np.isnan(tec)
            elif not np.isfinite(tec).all():
                raise JaxtecError(
                    f"The forecast of {contender.name} from {show(origin)} is not finite. "
                    "Check the maps before that time, or train the model again."
                )
        return lacking

    def _label(self, index: int, leads: np.ndarray) -> list[tuple[Key, slice]]:
        """Counts these samples, and returns the runs of them that share a key."""
        origin = self.samples.origins[index]
        levels, storms = self.disturbance.labels(origin, self.samples.hours, self.dst_at)
        years = (origin + (leads + 1) * HOUR).astype("datetime64[Y]").astype(int) + 1970
        labels = zip(years.tolist(), levels[leads].tolist(), storms[leads].tolist(), strict=True)
        runs, start = [], 0
        for (year, level, storm), same in groupby(labels):
            key = Key(int(self.blocks[index]), year, level)
            run = slice(start, start := start + len(list(same)))
            self.counts[key][leads[run]] += 1
            if storm:
                self.storms[year, level, storm][leads[run]] = True
            runs.append((key, run))
        return runs

    def _add_hours_between(
        self, around: np.ndarray, observed: np.ndarray, forecasts: list[Prediction]
    ) -> None:
        """The ConvLSTM study also scores the hours without a map, against linear interpolation."""
        hours = np.setdiff1d(np.arange(1, min(self.samples.hours + 1, observed[-1])), observed)
        if not len(hours):
            return
        after = observed[np.searchsorted(observed, hours)]
        before = observed[np.searchsorted(observed, hours) - 1]
        share = ((hours - before) / (after - before)).astype(np.float32)[:, None, None]
        truth = (1 - share) * around[before] + share * around[after]
        errors = np.stack([tec[hours - 1] for tec, _ in forecasts]) - truth
        if (missing := np.isnan(errors).any(0)).any():
            truth[missing] = errors[:, missing] = 0
        fields = {
            "weight": ~missing,
            "truth": truth,
            "truth_squared": truth**2,
            "error_size": np.abs(errors),
            "error_squared": errors**2,
        }
        for name, values in fields.items():
            self.between[name] += values.sum(-3)
