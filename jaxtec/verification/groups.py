"""The groups that scores are broken down by: years, Dst levels, latitude zones and leads."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from jaxtec.grid import Grid
from jaxtec.series.drivers import known_at
from jaxtec.times import HOUR

ALL = "all"
# Every sample has one of five classes: 0 to 3 by the limits that its Dst has reached, 4 if unknown.
_DST_LIMITS = (-30, -50, -100)
_UNKNOWN = 4
LEVELS = {
    ALL: (0, 1, 2, 3, _UNKNOWN),
    **{"quiet": (0,), "minor": (1,), "moderate": (2,), "severe": (3,)},  # the ConvLSTM study's
    **{"calm": (0,), "stormy": (1, 2, 3), "intense": (3,)},  # PMGC's
    "unknown": (_UNKNOWN,),
}
DST_AT = {
    "target": "at the target hour",
    "origin": "at the origin",
    "minimum": "at its minimum over the forecast's leads",
}
_BANDS = ("low", "mid", "high")  # of 30 degrees each, on both sides of the equator
GEOGRAPHIC, MAGNETIC = _BANDS, tuple(f"magnetic-{band}" for band in _BANDS)
ZONES = (ALL, *GEOGRAPHIC, *MAGNETIC)
_STORM_BREAK = 24  # quiet hours that end a storm


class Group(NamedTuple):
    year: str = ALL  # of the target hour
    level: str = ALL
    zone: str = ALL
    lead: int = 0  # in hours; 0 pools them all


OVERALL = Group()


def cell_weights(grid: Grid, by_area: bool) -> np.ndarray:
    """(zone, cell): each cell's weight in each of `ZONES`."""
    lat = np.broadcast_to(np.array(grid.lat)[:, None], grid.shape)
    bands = [np.digitize(np.abs(degrees), (30, 60)) for degrees in (lat, grid.magnetic_latitude())]
    inside = [np.ones(grid.shape), *(band == index for band in bands for index in range(3))]
    weights = np.stack(inside) * (np.cos(np.radians(lat)) if by_area else 1)
    return weights.reshape(len(ZONES), -1).astype(np.float32)


def level_classes(dst: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(dst), _UNKNOWN, (dst[..., None] <= _DST_LIMITS).sum(-1))


class Disturbance:
    """Hourly Dst and its storms. It labels samples after the event, and no model sees it."""

    def __init__(
        self, drivers: xr.Dataset | None, start: np.datetime64, end: np.datetime64
    ) -> None:
        self.times = np.arange(start, end + HOUR, HOUR)
        self.dst = np.full(len(self.times), np.nan)
        if drivers is not None and "dst" in drivers:
            # An hour's mean is known at its end; the mask keeps older values from filling a gap.
            given = drivers["time"].values[drivers["dst"].notnull().values].astype("datetime64[h]")
            known = known_at(drivers, ["dst"], self.times + HOUR)[:, 0]
            self.dst = np.where(np.isin(self.times, given), known, np.nan)
        disturbed = np.flatnonzero(self.dst <= _DST_LIMITS[0])
        self.storms = np.zeros(len(self.times), int)  # numbered from 1; 0 between them
        self.storms[disturbed] = np.cumsum(np.diff(disturbed, prepend=-np.inf) > _STORM_BREAK)

    def index(self, times: np.ndarray | np.datetime64) -> np.ndarray:
        return np.asarray((times - self.times[0]) // HOUR)

    def labels(
        self, origin: np.datetime64, hours: int, dst_at: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """The level class and the storm of each lead."""
        deciding = self.index(origin) + np.arange(1, hours + 1)
        if dst_at == "origin":
            deciding[:] = self.index(origin)
        elif dst_at == "minimum":  # argmin stops at a NaN: one unknown hour could be the deepest
            deciding[:] = deciding[self.dst[deciding].argmin()]
        return level_classes(self.dst[deciding]), self.storms[deciding]
