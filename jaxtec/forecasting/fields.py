"""Forecasts by a model that was trained on some other field than hourly TEC."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.io.fields import AXES, as_fields
from jaxtec.series.examples import Examples
from jaxtec.series.fields import FieldSeries
from jaxtec.times import TimeLike, parse_time, show

if TYPE_CHECKING:
    from jaxtec.forecasting.forecaster import Forecaster


def series_for(model: "Forecaster", fields: xr.DataArray) -> FieldSeries:
    """`fields` as a series, if they are what the model was trained on in all but their times."""
    own, grid = model.predictor.fields, model.predictor.grid
    if own is None or grid is None:
        raise JaxtecError(f"{model.name} forecasts hourly TEC only. Score it in a run of its own.")
    series = FieldSeries.of_fields(fields, model.config["data"]["padding"])
    given = series.layout
    if (given.step_seconds, given.channels, series.grid) != (own.step_seconds, own.channels, grid):
        raise JaxtecError(
            f"{model.name} takes {own} on {grid}, but these frames are {given} on {series.grid}. "
            "Give frames like those that it was trained on."
        )
    return series


def forecast_fields(
    model: "Forecaster",
    frames: xr.DataArray | np.ndarray,
    drivers: xr.Dataset | None,
    origin: TimeLike | None,
    leads: int,
) -> xr.Dataset:
    fields = as_fields(frames)
    start = fields.time.values[-1] if origin is None else parse_time(origin)
    series = series_for(model, fields.sel(time=slice(start))) if start >= fields.time[0] else None
    if not series or start not in series.origins(model.shape.history, 0):
        raise JaxtecError(
            f"Too little history: {model.name} needs {model.shape.history} frames without a gap "
            f"that end at {show(start)}. Add earlier frames, or choose another origin."
        )
    examples = Examples(series, drivers, model.shape, np.array([start]), np.array([False]))
    value, rms = model.predict(examples.inputs(np.array([0])), series.grid, leads)
    times = start + np.arange(1, leads + 1) * np.timedelta64(series.layout.step_seconds, "s")
    units = {"units": fields.attrs["units"]} if "units" in fields.attrs else {}
    return xr.Dataset(
        {
            name: (AXES, np.moveaxis(array[0], -1, 1).copy(), units)
            for name, array in (("value", value), ("rms", rms))
        },
        {"time": times, **{axis: fields[axis] for axis in AXES[1:]}},
        {"model": model.name, "origin": str(start), "simulated": int(model.simulated)},
    )
