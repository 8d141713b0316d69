"""Where a forecast comes from, as header lines that people and jaxtec can both read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxtec.times import parse_time

SIMULATED = "SIMULATED: made from simulated data. Not for real use."


class Provenance(NamedTuple):
    origin: np.datetime64
    model: str
    simulated: bool

    @classmethod
    def from_attrs(cls, attrs: Mapping[Any, Any]) -> Self:
        """From the attributes that `Forecaster.forecast` sets."""
        return cls(parse_time(attrs["origin"]), str(attrs["model"]), bool(attrs.get("simulated")))

    @classmethod
    def from_remarks(cls, remarks: Sequence[str]) -> Self | None:
        found = re.search(r"^Forecast origin: (\S+) UT\nModel: ?(.*)", "\n".join(remarks), re.M)
        return cls(parse_time(found[1]), found[2], SIMULATED in remarks) if found else None

    def remarks(self) -> list[str]:
        origin = f"Forecast origin: {self.origin.astype('datetime64[s]')} UT"
        return [origin, f"Model: {self.model:.53}"]
