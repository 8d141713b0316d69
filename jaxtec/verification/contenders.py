"""The models in a comparison, and the samples that they all share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Self

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import Inputs, Prediction, WindowShape
from jaxtec.times import HOUR, Period, show

PERSISTENCE = "persistence"


@dataclass(frozen=True, eq=False)
class Samples:
    """The origins and leads at which every model is scored."""

    series: MapSeries
    drivers: xr.Dataset | None
    origins: np.ndarray
    hours: int
    as_issued: bool = False
    left_out: tuple[tuple[str, Period], ...] = ()  # a model's name, and maps that it has seen
    _inputs: dict[WindowShape, Inputs] = field(default_factory=dict, init=False, repr=False)

    def examples(self, shape: WindowShape) -> Examples:
        as_issued = np.full(len(self.origins), self.as_issued)
        return Examples(self.series, self.drivers, shape, self.origins, as_issued)

    def inputs(self, shape: WindowShape) -> Inputs:
        """The inputs of all origins, built once for all models that read the same window."""
        shape = replace(shape, horizon=self.hours)
        if shape not in self._inputs:
            self._inputs[shape] = self.examples(shape).inputs(np.arange(len(self.origins)))
        return self._inputs[shape]


@dataclass(frozen=True, eq=False)
class Contender:
    """Anything that forecasts a batch of samples."""

    name: str
    predict: Callable[[Samples], Prediction]
    shape: WindowShape
    seen: tuple[Period, ...] = ()
    simulated: bool = False
    grid: Grid | None = None  # its own, if it has one
    source: str = ""  # where the user pointed to it
    # Finished forecasts may lack leads and cells. This is when each of their origins' was issued.
    issued: Mapping[np.datetime64, np.datetime64] = field(default_factory=dict)
    hindcast: str = ""  # why it had inputs that those forecasts had not

    @classmethod
    def of(cls, model: "Forecaster | Contender") -> Self:
        if not isinstance(model, Forecaster):
            return cls(**vars(model))

        def predict(batch: Samples) -> Prediction:
            return model.predict(batch.inputs(model.shape), batch.series.grid, batch.hours)

        return cls(
            model.name, predict, model.shape, model.seen, model.simulated, model.predictor.grid
        )


def lineup(models: Iterable[Forecaster | Contender]) -> list[Contender]:
    """The models and then persistence, with a number added to each name that is already taken."""
    contenders, taken = [], {PERSISTENCE}
    for model in models:
        if isinstance(model, Forecaster) and model.name == PERSISTENCE and not model.config:
            continue
        numbered = (f"{model.name}-{number}" if number > 1 else model.name for number in count(1))
        name = next(name for name in numbered if name not in taken)
        taken.add(name)
        contenders.append(replace(Contender.of(model), name=name))
    return [*contenders, Contender.of(load(PERSISTENCE))]


def common_samples(
    contenders: Sequence[Contender],
    series: MapSeries,
    drivers: xr.Dataset | None,
    hours: int = 24,
    period: Period | None = None,
    as_issued: bool = False,
) -> Samples:
    """Every origin in `period` that all can forecast from, away from maps that any has seen."""
    for contender in contenders:
        if not contender.issued and not 1 <= hours <= contender.shape.horizon:
            raise JaxtecError(
                f"{contender.name} forecasts 1 to {contender.shape.horizon} hours ahead, "
                f"not {hours}. Ask for hours in that range, or leave that model out."
            )
    left_out = tuple(
        (contender.name, Period(times[0], times[-1]))
        for contender in contenders
        for seen in contender.seen
        if len(times := series.times[seen.holds(series.times)])
    )
    unseen = series.without(seen for contender in contenders for seen in contender.seen)
    history = max(contender.shape.history for contender in contenders)
    finished = [contender for contender in contenders if contender.issued]
    ahead = 1 if finished else hours

    origins = series.origins(history, ahead)
    _require(
        origins,
        f"The maps hold no forecast to score: it takes {history} h of history and {ahead} h ahead "
        f"with no gap of more than 3 h, and they cover {_spans(series.periods())}. Add more days.",
    )
    origins = unseen.origins(history, ahead) if len(unseen) else origins[:0]
    _require(
        origins,
        f"Nothing is left to score without the maps that {describe_seen(left_out)}. "
        "Give maps of other days, or leave that model out.",
    )
    possible = f"Forecasts can start from {show(origins[0])} to {show(origins[-1])}"
    if period:
        origins = origins[period.holds(origins)]
        _require(origins, f"No origin lies between --start and --end. {possible}.")
    for contender in finished:
        own = np.array(list(contender.issued))
        origins = origins[np.isin(origins, own)]
        _require(
            origins,
            f"{contender.name} has no origin in common with the maps and the other models: its "
            f"own run from {show(own[0])} to {show(own[-1])}. "
            f"{possible}. Give observed maps from two days before its first day.",
        )
    if as_issued and not finished:
        # A product with maps at odd hours ends its day at 23:00.
        hour = (origins - origins.astype("datetime64[D]")) // HOUR
        odd = ~np.isin(origins[:, None] + [-HOUR, HOUR], series.times).any(1)
        origins = origins[(hour == 0) | ((hour == 23) & odd)]
        _require(origins, f"--as-issued needs an origin at the end of a day. {possible}.")
    return Samples(unseen, drivers, origins, hours, as_issued, left_out)


def describe_seen(left_out: Sequence[tuple[str, Period]]) -> str:
    names_by_spans: dict[str, list[str]] = {}
    for name in dict(left_out):
        spans = _spans([period for owner, period in left_out if owner == name])
        names_by_spans.setdefault(spans, []).append(name)
    return " and that ".join(
        f"{', '.join(names)} had seen in training or validation ({spans})"
        for spans, names in names_by_spans.items()
    )


def _spans(periods: Sequence[Period], most: int = 4) -> str:
    shown = "; ".join(f"{show(period.start)} to {show(period.end)}" for period in periods[:most])
    return (shown or "no whole hour") + (f"; {len(periods) - most} more" if periods[most:] else "")


def _require(origins: np.ndarray, otherwise: str) -> None:
    if not len(origins):
        raise JaxtecError(otherwise)
