"""Scores averaged over seeds, as cells of Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import xarray as xr

from jaxtec.verification.groups import OVERALL, Group
from jaxtec.verification.scores import Scores

Labelled = TypeVar("Labelled", xr.DataArray, xr.Dataset)


@dataclass(frozen=True)
class Results:
    scores: Scores
    runs: Mapping[str, Sequence[str]]  # each variant's names in `scores`, one for each seed

    def by_seed(self, name: str, metric: str, group: Group = OVERALL) -> np.ndarray:
        return self.scores.at(group)[metric][[*map(self.scores.names.index, self._runs(name))]]

    def mean(self, name: str, metric: str, group: Group = OVERALL) -> float:
        """A metric's mean over seeds; NaN in an empty group. "persistence" is always a name."""
        return float(self.by_seed(name, metric, group).mean())

    def averaged(self, values: Labelled) -> Labelled:
        """The table, maps or case of `scores`, with each variant's mean over seeds as a model."""
        variants = {run: name for name, runs in self.runs.items() for run in runs}
        labels = [variants.get(run, run) for run in self.scores.names]
        means = (
            values.assign_coords(model=labels).groupby("model").mean(skipna=False, keep_attrs=True)
        )
        means = means.sel(model=list(dict.fromkeys(labels)))
        if isinstance(values, xr.Dataset):  # grouping gives the truth and counts a model axis too
            means.update({name: part for name, part in values.items() if "model" not in part.dims})
        return means

    def change(
        self, name: str, reference: str, metric: str = "rmse", group: Group = OVERALL
    ) -> str:
        """The RMSE or MAE of `name` minus that of `reference`, its interval and its verdict."""
        ours, theirs = self._runs(name), self._runs(reference)
        difference = self.scores.difference(ours, theirs, metric, group)
        if np.isnan(difference.value):
            return "no data"
        value = f"{difference.value:+z.3f}"
        if difference.significant is None:
            return f"{value}, too few days to judge"
        verdict = "worse" if difference.low > 0 else "better" if difference.high < 0 else "noise"
        if len(ours) == len(theirs) == 1:
            verdict += " (seeds not varied)"
        return f"{value} ({difference.low:+z.3f} to {difference.high:+z.3f}), {verdict}"

    def counts(self, group: Group = OVERALL) -> str:
        found = self.scores.at(group)
        return ", ".join(f"{name} {found[name]}" for name in ("samples", "storms", "blocks"))

    def _runs(self, name: str) -> list[str]:
        return list(self.runs.get(name, [name]))


def beside(ours: float, published: float | None = None, digits: int = 3) -> str:
    """Our value, and in brackets the published one."""
    cell = "no data" if np.isnan(ours) else f"{ours:z.{digits}f}"
    return cell if published is None else f"{cell} [{published:.{digits}f}]"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
