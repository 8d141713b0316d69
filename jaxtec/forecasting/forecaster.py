"""The one interface of networks, priors and baselines."""

import logging
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, Self

import jax
import numpy as np
import xarray as xr

from jaxtec import sharding
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.request import examples_at
from jaxtec.grid import Grid, resample
from jaxtec.models.predictor import Predictor, Variables
from jaxtec.series.maps import checked_maps
from jaxtec.series.samples import Inputs, Prediction, WindowShape
from jaxtec.series.seen import SeenFrames
from jaxtec.times import HOUR, Period, TimeLike

log = logging.getLogger(__name__)

_SHELL = ("height_km", "radius_km")


@dataclass(frozen=True, eq=False)
class Forecaster:
    """A model with all that it has learned, ready to forecast."""

    name: str
    predictor: Predictor = field(repr=False)
    variables: Variables = field(default_factory=dict, repr=False)
    config: dict[str, Any] = field(default_factory=dict, repr=False)
    seen: tuple[Period, ...] = field(default=(), repr=False)  # fitted or selected on these
    simulated: bool = False
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)
    seen_frames: tuple[SeenFrames, ...] = field(default=(), repr=False)  # of each run on fields

    @property
    def shape(self) -> WindowShape:
        return self.predictor.shape

    def prior_only(self) -> Self:
        """This model without its network."""
        name = self.config["model"]["prior"]
        return replace(
            self,
            name=f"{name}-prior",
            predictor=replace(self.predictor, network=None),
            variables={"prior": self.variables.get("prior", {})},
        )

    def forecast(
        self,
        maps: xr.DataArray | xr.Dataset | np.ndarray,
        drivers: xr.Dataset | None = None,
        origin: TimeLike | None = None,
        hours: int | None = None,
    ) -> xr.Dataset:
        """`tec` and `rms` in TECU for each of the `hours` after `origin`, on the axes of `maps`.

        The origin is the epoch of the last map used, by default the newest on a whole hour.
        `hours` is 24 by default, or the model's horizon if that is shorter. A model of another
        field counts it in frames, by default its whole horizon, also takes a Dataset or a NumPy
        array, and returns `value` and `rms` on (time, channel, y, x).
        """
        if hours is None:
            hours = self.shape.horizon if self.predictor.fields else min(24, self.shape.horizon)
        self.require_reach(hours)
        if self.predictor.fields:
            from jaxtec.forecasting.fields import forecast_fields

            return forecast_fields(self, maps, drivers, origin, hours)
        maps = checked_maps(maps)
        examples = examples_at(maps, drivers, origin, self.shape)
        grid, start = examples.series.grid, examples.origins[0]
        if self.predictor.grid not in (None, grid):
            log.warning(f"{self.name} runs on {self.predictor.grid}; resampling from {grid}.")
        if self.simulated:
            log.warning(f"{self.name} was trained on simulated data: do not rely on its forecast.")
        prediction = self.predict(examples.inputs(np.array([0])), grid, hours)
        axes = (grid.lat, grid.lon), (maps.lat.values, maps.lon.values)
        times = (start + np.arange(1, hours + 1) * HOUR).astype("datetime64[ns]")
        return xr.Dataset(
            {
                name: (
                    ("time", "lat", "lon"),
                    np.array(resample(fields[0], *axes)),
                    {"units": "TECU"},
                )
                for name, fields in prediction._asdict().items()
            },
            coords={"time": times, "lat": maps.lat.variable, "lon": maps.lon.variable},
            attrs={
                **{key: maps.attrs[key] for key in _SHELL if key in maps.attrs},
                "model": self.name,
                "origin": str(start.astype("datetime64[s]")),
                "simulated": int(self.simulated or maps.attrs.get("simulated", 0)),
            },
        )

    def predict(self, inputs: Inputs, grid: Grid, hours: int) -> Prediction:
        """NumPy forecasts of a batch of inputs, both on `grid`.

        Where there are several hosts, all must make the same calls: they share the work.
        """
        self.require_reach(hours)
        own = self.predictor.grid or grid
        if own != grid and not self.predictor.fields:
            grid.require_cover(own)
            own.require_cover(grid)
            there, back = (own.lat, own.lon), (grid.lat, grid.lon)
            inner = self.predict(
                inputs._replace(maps=resample(inputs.maps, back, there)), own, hours
            )
            return Prediction(*(resample(fields, there, back) for fields in inner))
        # Whole days, so that few lengths are ever compiled.
        reach = min(hours + -hours % 24, self.shape.horizon)
        mesh = sharding.batch_mesh(len(inputs.maps), self.predictor.uses_lanes)
        if mesh not in self._placed:
            self._placed[mesh] = sharding.replicate(self.variables, mesh)
        prediction = _compiled(self.predictor, reach, mesh)(
            self._placed[mesh], sharding.split_whole_batch(inputs, mesh)
        )
        return Prediction(*(sharding.gathered(fields)[:, :hours] for fields in prediction))

    @cached_property
    def _placed(self) -> dict[jax.sharding.Mesh, Variables]:
        return {}

    def require_reach(self, hours: int) -> None:
        if not isinstance(hours, int | np.integer) or not 1 <= hours <= self.shape.horizon:
            unit = "frames" if self.predictor.fields else "whole hours"
            raise JaxtecError(
                f"{self.name} forecasts 1 to {self.shape.horizon} {unit} ahead, not {hours}. "
                "Ask for hours in that range, or use a model that reaches further."
            )


@cache
def _compiled(predictor: Predictor, hours: int, mesh: jax.sharding.Mesh) -> Any:
    predict = partial(predictor.predict, hours=hours)
    return sharding.jit(sharding.over_batch(predict, mesh, gather=True))
