"""The result of a comparison: any metric for any group, and differences with intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from jaxtec.verification.bootstrap import Difference, difference_of, student
from jaxtec.verification.contenders import PERSISTENCE, Contender, Samples
from jaxtec.verification.groups import ALL, LEVELS, OVERALL, ZONES, Group
from jaxtec.verification.statistics import (
    MOMENTS,
    OF_FORECAST,
    OF_TRUTH,
    UNITS,
    Sums,
    correlation_of,
    metrics_of,
)
from jaxtec.verification.tally import Key, Tally

COUNTS = ("samples", "storms", "blocks")
_POWERS_AND_TOTALS = {"rmse": (0.5, "error_squared"), "mae": (1, "error_size")}


@dataclass(frozen=True, eq=False)
class Scores:
    contenders: Sequence[Contender]
    samples: Samples
    by_area: bool
    dst_at: str
    truth: Tally
    errors: list[Tally]  # one for each contender
    counts: dict[Key, np.ndarray]  # of samples, by lead
    storms: dict[tuple[int, int, int], np.ndarray]  # the leads at which each was scored
    between: Sums  # by cell, of the hours that have no observed map
    case: xr.Dataset

    @property
    def names(self) -> list[str]:
        return [contender.name for contender in self.contenders]

    @cached_property
    def table(self) -> xr.Dataset:
        """Every metric on (model, year, level, zone, lead), NaN for an empty group, and the
        group's counts. A sample is one forecast map: an origin at a lead."""
        years = [ALL, *map(str, sorted({key.year for key in self.counts}))]
        parts = [[self._part(year, level) for level in LEVELS] for year in years]

        def stacked(name: str) -> np.ndarray:
            return np.array([[part[name] for part in row] for row in parts])

        axes = ("year", "level", "model", "lead", "zone")
        table = xr.Dataset(
            {name: (axes, stacked(name), {"units": units}) for name, units in UNITS.items()}
            | {name: (("year", "level", "lead", "zone"), stacked(name)) for name in COUNTS},
            {
                "model": self.names,
                "year": years,
                "level": list(LEVELS),
                "zone": list(ZONES),
                "lead": ("lead", np.arange(self.samples.hours + 1), {"comment": "hours; 0 is all"}),
            },
        )
        return table.transpose("model", *Group._fields)

    def at(self, group: Group = OVERALL) -> dict[str, np.ndarray]:
        """One group's counts, and each of its metrics by model: `table.sel`, but quick."""
        labels = self.table.indexes
        index = (..., *(labels[axis].get_loc(label) for axis, label in group._asdict().items()))
        return {name: self.table.variables[name].values[index] for name in (*UNITS, *COUNTS)}

    def maps(self, year: str = ALL, level: str = ALL) -> xr.Dataset:
        """Every metric on (model, lat, lon)."""
        grid, sums = self.samples.series.grid, self._by_cell(year, level)
        metrics = self._metrics(sums) | {"correlation": correlation_of(sums)}
        return xr.Dataset(
            {
                name: (
                    ("model", "lat", "lon"),
                    metrics[name].reshape(-1, *grid.shape),
                    {"units": u},
                )
                for name, u in UNITS.items()
            },
            {"model": self.names, "lat": list(grid.lat), "lon": list(grid.lon)},
        )

    def all_hours(self) -> dict[str, np.ndarray]:
        """Each model's figures by the ConvLSTM study's rules: unweighted, every hour with linear
        interpolation between observed maps, and the seam column twice."""
        grid = self.samples.series.grid
        columns = np.ones(len(grid.lon))
        columns[0] += grid.wraps
        totals = {
            name: ((cells.reshape(-1, *grid.shape) + self.between.get(name, 0)) * columns).sum(
                (1, 2)
            )
            for name, cells in self._by_cell(ALL, ALL).items()
        }
        metrics = self._metrics(totals)
        return {name: metrics[name] for name in ("rmse", "mae", "r2", "skill")}

    def difference(
        self,
        model: str | Sequence[str],
        reference: str | Sequence[str],
        metric: str = "rmse",
        group: Group = OVERALL,
    ) -> Difference:
        """The RMSE or MAE of `model` minus that of `reference`, on resampled blocks of days.

        A list of names is one model trained with several seeds, in the same order on both sides.
        Its score is the mean, and the interval then covers the scatter between seeds as well.
        """
        first, second = (
            np.array([self.names.index(name) for name in np.atleast_1d(side)])
            for side in (model, reference)
        )
        power, total = _POWERS_AND_TOTALS[metric]

        def by_seed(sums: np.ndarray) -> np.ndarray:
            values = (sums[..., 1:] / sums[..., :1]) ** power
            return values[..., first] - values[..., second]

        if not len(sums := self._by_block(group, total)):
            return Difference(np.nan)
        value, low, high = difference_of(sums, lambda totals: by_seed(totals).mean(-1))
        seeds = by_seed(sums.sum(0))
        if len(seeds) > 1:
            scatter = student(len(seeds)) * seeds.std(ddof=1) / np.sqrt(len(seeds))
            low, high = (
                value - np.hypot(value - low, scatter),
                value + np.hypot(high - value, scatter),
            )
        return Difference(value, float(low), float(high))

    def _keys(self, year: str, level: str) -> list[Key]:
        return [key for key in self.counts if _belongs(key.year, key.level, year, level)]

    def _by_block(self, group: Group, total: str) -> np.ndarray:
        """(block, 1 + model): the weight and each model's `total`, in blocks that have samples."""
        block, year, level = np.array(list(self.counts)).T
        inside = np.isin(level, LEVELS[group.level])
        inside &= group.year == ALL or year.astype(str) == group.year
        by_key = self._by_key[total][:, group.lead, ZONES.index(group.zone)]
        sums = np.zeros((block.max() + 1, by_key.shape[1]))
        np.add.at(sums, block[inside], by_key[inside])
        return sums[sums[:, 0] > 0]

    @cached_property
    def _by_key(self) -> dict[str, np.ndarray]:
        """(key, lead, zone, 1 + model) for each total that has intervals."""

        def of(tally: Tally, name: str) -> np.ndarray:
            sums = [tally.by_zone[key][:, tally.names.index(name)] for key in self.counts]
            return _with_all_leads(np.stack(sums, 1)).swapaxes(0, 1)

        return {
            total: np.stack([of(self.truth, "weight"), *(of(t, total) for t in self.errors)], -1)
            for _, total in _POWERS_AND_TOTALS.values()
        }

    def _by_cell(self, year: str, level: str) -> Sums:
        keys = sorted({(key.year, key.level) for key in self._keys(year, level)})
        return self._named(
            [
                sum((tally.by_cell[key] for key in keys), tally.empty_cells())
                for tally in (self.truth, *self.errors)
            ]
        )

    def _part(self, year: str, level: str) -> dict[str, np.ndarray]:
        """The table's (model, lead, zone) metrics and (lead, zone) counts for a year and level."""
        keys, hours = self._keys(year, level), self.samples.hours
        sums = self._named(
            [
                _with_all_leads(
                    sum((tally.by_zone[key] for key in keys), tally.empty_zones())
                ).swapaxes(0, 1)
                for tally in (self.truth, *self.errors)
            ]
        )
        correlation = np.full(sums["error"].shape, np.nan)
        if keys:
            correlation[:, 0] = self._zonal_correlation(self._by_cell(year, level))
        if year == level == ALL:  # crossing cells with leads and groups would take too much memory
            moments = [tally.by_lead_and_cell for tally in (self.truth, *self.errors)]
            for lead in range(hours):
                named = self._named([cells[lead] for cells in moments], MOMENTS)
                correlation[:, 1 + lead] = self._zonal_correlation(named)

        blocks: dict[int, np.ndarray] = {}
        for key in keys:
            blocks[key.block] = blocks.get(key.block, 0) + self.counts[key]
        storms: dict[int, np.ndarray] = {}
        for (its_year, its_level, storm), leads in self.storms.items():
            if _belongs(its_year, its_level, year, level):
                storms[storm] = storms.get(storm, 0) + leads
        by_block, by_storm = (
            _with_all_leads(np.array(list(found.values()), int).reshape(-1, hours).T)
            for found in (blocks, storms)
        )
        counts = by_block.sum(1), (by_storm > 0).sum(1), (by_block > 0).sum(1)
        inhabited = sums["weight"][0] > 0
        return (
            self._metrics(sums)
            | {"correlation": correlation}
            | {name: row[:, None] * inhabited for name, row in zip(COUNTS, counts, strict=True)}
        )

    def _zonal_correlation(self, sums: Sums) -> np.ndarray:
        """(model, zone): the mean over cells of each cell's correlation in time."""
        correlation = correlation_of(sums)
        total, weight = (
            np.vecdot(values[:, None], self.truth.weights, dtype=float)
            for values in (np.nan_to_num(correlation), np.isfinite(correlation))
        )
        return total / np.where(weight, weight, np.nan)

    def _metrics(self, sums: Sums) -> dict[str, np.ndarray]:
        return metrics_of(sums, self.names.index(PERSISTENCE))

    @staticmethod
    def _named(totals: list[np.ndarray], count: int | None = None) -> Sums:
        """The truth's and then each model's (name, ...) totals, as (model, ...) by name."""
        truth, errors = totals[0][:, None], np.stack(totals[1:], 1)
        return dict(zip(OF_TRUTH[:count] + OF_FORECAST[:count], (*truth, *errors), strict=True))


def _belongs(year: int, level_class: int, group_year: str, group_level: str) -> bool:
    return group_year in (ALL, str(year)) and level_class in LEVELS[group_level]


def _with_all_leads(sums: np.ndarray) -> np.ndarray:
    return np.concatenate([sums.sum(0, keepdims=True), sums])
