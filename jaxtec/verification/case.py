"""A close look at the deepest storm among the samples."""

import numpy as np
import xarray as xr

from jaxtec.times import HOUR
from jaxtec.verification.contenders import Samples
from jaxtec.verification.groups import Disturbance

_HOURS_AROUND = 60
_SHOWN_LEAD = 18  # long enough that the maps at the origin seldom give the storm away


class Case:
    """Keeps each model's error in the hours around one time, and one forecast of that time.

    The time is that of the lowest Dst, or without Dst the middle of the samples.
    """

    def __init__(self, samples: Samples, names: list[str], disturbance: Disturbance) -> None:
        self.samples, self.names = samples, names
        origins, times = samples.origins, disturbance.times
        age = times - origins[np.searchsorted(origins, times) - 1]
        forecast = (age > 0 * HOUR) & (age <= samples.hours * HOUR)
        dst = np.where(forecast & np.isfinite(disturbance.dst), disturbance.dst, np.inf)
        lead = min(_SHOWN_LEAD, samples.hours) * HOUR
        known = np.isfinite(dst).any()
        self.centre = times[dst.argmin()] if known else origins[len(origins) // 2] + lead
        self.ideal_origin = self.centre - lead
        near = np.abs(times - self.centre) <= _HOURS_AROUND * HOUR
        self.times, self.dst = times[near], disturbance.dst[near]
        self.sums = np.zeros((1 + len(names), len(self.times)))  # weight, then squared errors
        self.origin: np.datetime64 | None = None
        self.maps: list[np.ndarray] = []

    def add(
        self, origin: np.datetime64, leads: np.ndarray, sums: np.ndarray, maps: list[np.ndarray]
    ) -> None:
        """`sums` and `maps` hold the truth's weights and maps, then each model's."""
        index = (origin - self.times[0]) // HOUR + leads + 1
        near = (index >= 0) & (index < len(self.times))
        self.sums[:, index[near]] += sums[:, near]
        distance = abs(origin - self.ideal_origin)
        if self.origin is None or distance < abs(self.origin - self.ideal_origin):
            self.origin, self.maps = origin, maps

    def dataset(self) -> xr.Dataset:
        assert self.origin is not None
        grid, weight = self.samples.series.grid, self.sums[0]
        rmse = np.sqrt(self.sums[1:] / np.where(weight > 0, weight, np.nan))
        return xr.Dataset(
            {
                "dst": ("time", self.dst),
                "rmse": (("model", "time"), rmse),
                "truth": (("lead", "lat", "lon"), self.maps[0]),
                "tec": (("model", "lead", "lat", "lon"), np.stack(self.maps[1:])),
            },
            {
                "model": self.names,
                "time": self.times.astype("datetime64[s]"),
                "lead": np.arange(1, self.samples.hours + 1),
                "lat": list(grid.lat),
                "lon": list(grid.lon),
            },
            {"origin": self.origin, "centre": self.centre},
        )
