"""What a model is given at an origin, and what it returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

Array = Any  # NumPy on the host, JAX on a device


@dataclass(frozen=True)
class WindowShape:
    """The hours and drivers that a model reads around an origin."""

    history: int = 48  # hours that must exist, the origin's included
    context: int = 48  # hours given to the model; those beyond `history` are optional
    horizon: int = 24
    drivers: tuple[str, ...] = ()


@dataclass(frozen=True)
class FieldLayout:
    """Frames of some other field than hourly TEC. Their windows count frames, not hours."""

    step_seconds: int
    channels: tuple[str, ...]
    first_frame: int  # the checksum of an undated array's first frame; 0 for dated ones
    # The cells' coordinates: empty if the data has none, and None if the model file has none.
    y: tuple[float, ...] | None = None
    x: tuple[float, ...] | None = None
    spacing: float = 0.0  # the step of a time axis without units, which an hour stands for

    @property
    def dated(self) -> bool:
        return not self.first_frame

    def __str__(self) -> str:
        step = f"{self.spacing:g} on their time axis" if self.spacing else f"{self.step_seconds} s"
        return f"{', '.join(self.channels)} every {step}"


class Inputs(NamedTuple):
    """A batch of hourly histories, oldest first. Nothing in it is later than its origin."""

    maps: Array  # (batch, context, lat, lon) TECU, finite; absent hours repeat a later day
    present: Array  # (batch, context) false for those absent hours
    drivers: Array  # (batch, history, driver) in model units as known at each hour, else NaN
    hour: Array  # (batch,) UT hour of the origin
    day_of_year: Array  # (batch,) of the origin, from 1


class Prediction(NamedTuple):
    tec: Array  # (batch, lead, lat, lon) TECU
    rms: Array  # the same shape: the expected root-mean-square error
