"""Windows of a series, put together only when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from jaxtec.series.drivers import known_at, model_units
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import Array, Inputs, WindowShape
from jaxtec.times import DAY, HOUR


class Batch(NamedTuple):
    inputs: Inputs
    targets: Array  # (batch, lead, lat, lon) TECU, NaN where nothing was observed


@dataclass(frozen=True, eq=False)
class Examples:
    """A list of origins in a series, seen through one model's window."""

    series: MapSeries
    drivers: xr.Dataset | None
    shape: WindowShape
    origins: np.ndarray
    as_issued: np.ndarray  # for each origin: start from the ending day's 24:00 map

    @classmethod
    def of(cls, series: MapSeries, drivers: xr.Dataset | None, shape: WindowShape) -> Self:
        """Every origin with its history and the leads that the series asks of a window."""
        origins = series.origins(shape.history, series.least_leads(shape.horizon))
        return cls(series, drivers, shape, origins, np.zeros(len(origins), bool))

    def __len__(self) -> int:
        return len(self.origins)

    def select(self, indices: np.ndarray) -> Self:
        return replace(self, origins=self.origins[indices], as_issued=self.as_issued[indices])

    def thinned(self, limit: int) -> Self:
        """At most `limit` examples, from the whole span and from all hours of the day."""
        if len(self) <= limit:
            return self
        edges = np.linspace(0, len(self), limit + 1).astype(int)
        return self.select(np.random.default_rng(0).integers(edges[:-1], edges[1:]))

    def issued(self) -> Self:
        """The midnight origins, started from the maps that a live forecast would have had."""
        midnights = self.origins[self.origins == self.origins.astype("datetime64[D]")]
        return replace(self, origins=midnights, as_issued=np.ones(len(midnights), bool))

    def with_issued(self, repeats: int) -> Self:
        """These examples, and `repeats` copies of each midnight origin as issued."""
        parts = [self, *[self.issued()] * repeats]
        return replace(
            self,
            origins=np.concatenate([part.origins for part in parts]),
            as_issued=np.concatenate([part.as_issued for part in parts]),
        )

    def drivers_at(self, times: np.ndarray) -> np.ndarray:
        """The window's drivers as known at these times, NaN if unknown: (*times, driver)."""
        return model_units(known_at(self.drivers, self.shape.drivers, times), self.shape.drivers)

    @cached_property
    def _hourly_drivers(self) -> tuple[np.ndarray, np.ndarray]:
        """Worked out once, because each shuffled batch spans the whole archive."""
        hours = self.origins.astype("datetime64[h]")
        times = np.arange(hours.min() - self.shape.history * HOUR, hours.max() + HOUR, HOUR)
        return times, self.drivers_at(times)

    def inputs(self, indices: np.ndarray) -> Inputs:
        origins, shape = self.origins[indices], self.shape
        histories = [
            self.series.history(origin, shape.context, as_issued)
            for origin, as_issued in zip(origins, self.as_issued[indices], strict=True)
        ]
        maps, present = map(np.stack, zip(*histories, strict=True))
        times, drivers = self._hourly_drivers
        rows = (origins - times[0]) // HOUR
        days = origins.astype("datetime64[D]")
        return Inputs(
            maps=maps,
            present=present,
            drivers=drivers[rows[:, None] + np.arange(1 - shape.history, 1)],
            hour=((origins - days) // HOUR).astype(np.float32),
            day_of_year=((days - days.astype("datetime64[Y]")) // DAY + 1).astype(np.float32),
        )

    def batch(self, indices: np.ndarray) -> Batch:
        targets = [self.series.targets(time, self.shape.horizon) for time in self.origins[indices]]
        return Batch(self.inputs(indices), np.stack(targets))

    def batches(self, size: int) -> Iterator[Batch]:
        """All examples in order. The last batch is filled up with examples that have no targets,
        so that every batch has one shape and is compiled for once."""
        for start in range(0, len(self), size):
            batch = self.batch(np.minimum(np.arange(start, start + size), len(self) - 1))
            batch.targets[len(self) - start :] = np.nan
            yield batch
