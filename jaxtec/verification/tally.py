"""Float64 totals of per-cell fields, whose size depends on the groups and not on the samples."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from jaxtec.verification.statistics import MOMENTS


class Key(NamedTuple):
    """The finest group that sums are kept for, besides lead and zone."""

    block: int
    year: int
    level: int


class Tally:
    def __init__(self, names: tuple[str, ...], hours: int, weights: np.ndarray) -> None:
        self.names, self.weights = names, weights
        self.by_zone: dict[Key, np.ndarray] = defaultdict(self.empty_zones)
        self.by_cell: dict[tuple[int, int], np.ndarray] = defaultdict(self.empty_cells)
        self.by_lead_and_cell = np.zeros((hours, MOMENTS, weights.shape[1]))

    def empty_zones(self) -> np.ndarray:
        """(lead, name, zone), as kept for each key."""
        return np.zeros((len(self.by_lead_and_cell), len(self.names), len(self.weights)))

    def empty_cells(self) -> np.ndarray:
        """(name, cell), as kept for each year and level."""
        return np.zeros((len(self.names), self.weights.shape[1]))

    def add(
        self, fields: np.ndarray, leads: np.ndarray, runs: list[tuple[Key, slice]]
    ) -> np.ndarray:
        """Adds one origin's (name, map, cell) fields, and returns their (map, name) global sums.

        `leads` count from 0, and `runs` are the neighbouring maps that share a key.
        """
        maps = fields.swapaxes(0, 1)
        # Dot products beat a matrix product this thin, and start no threads beside the models'.
        zonal = np.vecdot(maps[:, :, None], self.weights)
        for key, run in runs:
            self.by_zone[key][leads[run]] += zonal[run]
            self.by_cell[key.year, key.level] += fields[:, run].sum(1)
        for lead, moments in zip(leads, maps[:, :MOMENTS], strict=True):
            self.by_lead_and_cell[lead] += moments
        return zonal[..., 0]
