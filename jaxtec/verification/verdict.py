"""Which model is best in a group, by how much, and whether that could be chance."""

from typing import NamedTuple

import numpy as np

from jaxtec.verification.bootstrap import CONFIDENCE, LEAST_BLOCKS, Difference
from jaxtec.verification.contenders import PERSISTENCE
from jaxtec.verification.groups import OVERALL, Group
from jaxtec.verification.scores import Scores

_TIE = 1e-5  # of the RMSE: two ways to the same forecast differ by rounding


class Verdict(NamedTuple):
    """`outcome` is significant, not significant, too few blocks, tie, hindcast or alone."""

    outcome: str
    lowest: str  # the model with the lowest RMSE
    next: str | None = None
    margin: Difference = Difference(np.nan)  # the next one's RMSE minus the lowest

    @property
    def winner(self) -> str | None:
        return self.lowest if self.outcome == "significant" else None


def verdict_on(scores: Scores, group: Group = OVERALL) -> Verdict:
    """For a group that has samples."""
    rmse = scores.at(group)["rmse"]
    lowest, *others = (scores.names[index] for index in rmse.argsort(kind="stable"))
    if not others:
        return Verdict("alone", lowest)
    margin = scores.difference(others[0], lowest, group=group)
    if any(contender.hindcast for contender in scores.contenders):
        return Verdict("hindcast", lowest, others[0], Difference(margin.value))
    if margin.value <= _TIE * rmse.min():
        return Verdict("tie", lowest, others[0], Difference(0.0))
    outcomes = {True: "significant", False: "not significant", None: "too few blocks"}
    return Verdict(outcomes[margin.significant], lowest, others[0], margin)


def answer(scores: Scores, verdict: Verdict) -> list[str]:
    """The overall verdict in sentences, the first of which can stand alone."""
    overall = scores.at()
    index = scores.names.index(verdict.lowest)
    rmse, skill = f"{overall['rmse'][index]:.3f} TECU", f"{100 * overall['skill'][index]:.1f} %"
    score = rmse if verdict.lowest == PERSISTENCE else f"{rmse}, {skill} below persistence"
    margin = f"It is {_amount(verdict.margin.value)} TECU ahead of {verdict.next}"
    lowest = f"{verdict.lowest} has the lowest RMSE: {score}."
    too_few = (
        f"no verdict on significance, which takes {LEAST_BLOCKS} blocks of 3 days or more; "
        f"these samples fill {overall['blocks']}."
    )
    match verdict.outcome:
        case "alone":
            return [f"Persistence, the only model here, has an RMSE of {rmse}."]
        case "hindcast":
            labelled = ", ".join(c.name for c in scores.contenders if c.hindcast)
            return [
                "No winner is declared.",
                f"Labelled as hindcasts: {labelled}. They had inputs that the predicted files "
                "could not use.",
            ]
        case "tie":
            sentences = [f"{verdict.lowest} and {verdict.next} tie at an RMSE of {score}."]
        case "too few blocks":
            return [lowest, f"{margin}. There is {too_few}"]
        case "significant":
            sentences = [
                f"{verdict.lowest} is best, with an RMSE of {score}.",
                f"{margin}, which is significant ({interval(verdict.margin)}).",
            ]
        case _:
            sentences = [
                lowest,
                f"{margin}, which is not significant ({interval(verdict.margin)}).",
            ]
    if PERSISTENCE not in (verdict.lowest, verdict.next):
        gain = scores.difference(PERSISTENCE, verdict.lowest)
        judged = f"{'' if gain.significant else 'not '}significant ({interval(gain)})."
        judged = f"has {too_few}" if gain.significant is None else f"is {judged}"
        sentences.append(f"The gain of {_amount(gain.value)} TECU over persistence {judged}")
    return sentences


def interval(difference: Difference) -> str:
    return (
        f"{100 * CONFIDENCE:.0f} % interval {_amount(difference.low)} to {_amount(difference.high)}"
    )


def _amount(value: float) -> str:
    return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.5f}"
