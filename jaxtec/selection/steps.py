"""The four steps in order, with the reason for each candidate's fate."""

import logging
from dataclasses import dataclass, field, replace

import numpy as np

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.selection.importance import TARGETS, count_retained, gain_shares, target_values
from jaxtec.selection.priorities import Priorities
from jaxtec.selection.redundancy import Dependence, dependence
from jaxtec.selection.sample import forward_folds
from jaxtec.selection.validation import LightModel, Trial
from jaxtec.series.examples import Examples
from jaxtec.times import show

log = logging.getLogger(__name__)

MOST_CANDIDATES = 200
_LEAST_COVERAGE = 0.5


@dataclass(frozen=True)
class Settings:
    target: str = "persistence-error"
    cut: float = 0.85  # of the cumulative gain
    redundancy: float = 0.8  # either correlation
    seeds: int = 3
    steps: int = 150  # of each training of the light model

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise unknown_choice("target", self.target, TARGETS)
        limits = {"cut": (0.01, 1), "redundancy": (0.01, 1), "seeds": (1, 100), "steps": (1, 10**5)}
        for name, (low, high) in limits.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise JaxtecError(f"--{name} must be from {low} to {high}, not {value}.")


@dataclass
class Candidate:
    name: str
    coverage: float  # the share of origins at which it is known
    process: str | None
    real_time: bool | None  # None for a user's own column
    gains: list[float] = field(default_factory=list)  # its share in each fold
    trial: Trial | None = None
    dropped_at: str | None = None  # the step
    reason: str = ""

    @property
    def gain(self) -> float:
        return float(np.mean(self.gains or [0]))

    def drop(self, step: str, reason: str) -> None:
        self.dropped_at, self.reason = step, reason


@dataclass(frozen=True)
class Selection:
    settings: Settings
    examples: Examples
    candidates: list[Candidate]  # by falling gain
    explained: list[float]  # XGBoost's held-out R^2 in each fold
    screened: list[str]  # those that passed step 1
    dependences: dict[tuple[str, str], Dependence]

    @property
    def chosen(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if not candidate.dropped_at]


def select(examples: Examples, priorities: Priorities, settings: Settings) -> Selection:
    """Chooses among the drivers of `examples`, and reads nothing but those examples."""
    names = examples.shape.drivers
    if len(names) > MOST_CANDIDATES:
        raise JaxtecError(f"{len(names)} drivers are too many. Give at most {MOST_CANDIDATES}.")
    values = dict(zip(names, examples.drivers_at(examples.origins).T, strict=True))
    candidates = [_candidate(name, values[name], priorities) for name in names]
    usable = [candidate for candidate in candidates if not candidate.dropped_at]
    if not usable:
        raise JaxtecError(
            f"No driver varies and is known for half of the time from {show(examples.origins[0])} "
            f"to {show(examples.origins[-1])}. Give driver files that cover the maps."
        )

    explained = _measure_gains(_seeing(examples, usable), usable, settings.target)
    usable.sort(key=lambda candidate: -candidate.gain)
    screened = _screen(usable, settings.cut)
    log.info(f"1. Importance: {len(screened)} of {len(candidates)} candidates remain.")

    dependences = {
        (one.name, other.name): dependence(values[one.name], values[other.name])
        for index, one in enumerate(screened)
        for other in usable[index + 1 :]
    }
    groups = _group(usable, dependences, settings.redundancy)
    log.info(f"2. Redundancy: {len(groups)} remain.")

    finalists = _prefer(groups, priorities, dependences)
    log.info(f"3. Physical priority: {len(finalists)} remain.")

    if finalists:
        model = LightModel(_seeing(examples, finalists), settings.seeds, settings.steps)
        _validate(finalists, model)
    candidates.sort(key=lambda candidate: -candidate.gain)
    passed = [candidate.name for candidate in screened]
    return Selection(settings, examples, candidates, explained, passed, dependences)


def _candidate(name: str, values: np.ndarray, priorities: Priorities) -> Candidate:
    known = values[np.isfinite(values)]
    live = CATALOGUE[name].live if name in CATALOGUE else None
    candidate = Candidate(name, len(known) / len(values), priorities.get(name), live)
    if candidate.coverage < _LEAST_COVERAGE:
        candidate.drop("data", f"Known at only {candidate.coverage:.0%} of the origins.")
    elif not np.ptp(known):
        candidate.drop("data", "It never changes.")
    return candidate


def _seeing(examples: Examples, candidates: list[Candidate]) -> Examples:
    names = tuple(candidate.name for candidate in candidates)
    return replace(examples, shape=replace(examples.shape, drivers=names))


def _measure_gains(examples: Examples, candidates: list[Candidate], target: str) -> list[float]:
    batch = examples.batch(np.arange(len(examples)))
    shares, explained = gain_shares(
        batch.inputs.drivers,
        target_values(target, batch, examples.series.grid),
        list(forward_folds(examples.origins)),
    )
    for candidate, gains in zip(candidates, shares.T.tolist(), strict=True):
        candidate.gains = gains
    return explained.tolist()


def _screen(ranked: list[Candidate], cut: float) -> list[Candidate]:
    count = count_retained(np.array([candidate.gain for candidate in ranked]), cut)
    for rank, candidate in enumerate(ranked[count:], count + 1):
        candidate.drop("importance", f"Ranked {rank} by gain; the cut falls after rank {count}.")
    return ranked[:count]


def _group(
    ranked: list[Candidate], dependences: dict[tuple[str, str], Dependence], threshold: float
) -> list[list[Candidate]]:
    """Each survivor, then the drivers of less gain that repeat it. Those below the cut join too,
    because trees share their gain among near copies by chance."""
    groups: list[list[Candidate]] = []
    for candidate in ranked:
        for group in groups:
            if (link := dependences[group[0].name, candidate.name]).reaches(threshold):
                group.append(candidate)
                if not candidate.dropped_at:
                    candidate.drop("redundancy", f"Repeats {group[0].name} ({link}).")
                break
        else:
            if not candidate.dropped_at:
                groups.append([candidate])
    return groups


def _prefer(
    groups: list[list[Candidate]],
    priorities: Priorities,
    dependences: dict[tuple[str, str], Dependence],
) -> list[Candidate]:
    places = {name: place for place, name in enumerate(priorities)}

    def place(candidate: Candidate) -> int:
        return places.get(candidate.name, len(places))

    preferred = [min(group, key=place) for group in groups]
    for (leader, *_), best in zip(groups, preferred, strict=True):
        if best is not leader:
            link = dependences[leader.name, best.name]
            leader.drop("priority", f"The table prefers {best.name}, which repeats it ({link}).")
            best.dropped_at, best.reason = None, f"Stands in for {leader.name}. "
    for candidate in preferred:
        rivals = [other for other in preferred if other.process == candidate.process]
        if candidate.process and (best := min(rivals, key=place)) is not candidate:
            candidate.drop("priority", f"The table prefers {best.name} for the same process.")
    return [candidate for candidate in preferred if not candidate.dropped_at]


def _validate(finalists: list[Candidate], model: LightModel) -> None:
    kept: tuple[str, ...] = ()
    for number, candidate in enumerate(finalists, 1):
        candidate.trial = trial = model.trial(number, candidate.name, kept)
        change = f"{trial.change.value:+.3f} TECU (standard error {trial.standard_error:.3f})"
        if trial.passed:
            kept += (candidate.name,)
            candidate.reason += f"RMSE fell with every seed: {change}."
        elif trial.every_seed_gains:
            candidate.drop("validation", f"{candidate.reason}Its gain may be chance: {change}.")
        else:
            seed = len(trial.rmse_with)
            candidate.drop("validation", f"{candidate.reason}RMSE did not fall with seed {seed}.")
        log.info(f"4. Validation of {candidate.name}: {candidate.reason}")
