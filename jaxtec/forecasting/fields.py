"""Forecasts by a model that was trained on some other field than hourly TEC."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io.field_axes import FIRST_TIME, SAME_STEP
from jaxtec.io.fields import AXES, as_fields
from jaxtec.series.examples import Examples
from jaxtec.series.fields import FieldSeries, first_difference, nominal_grid, step_of
from jaxtec.series.samples import FieldLayout
from jaxtec.times import HOUR, TimeLike, parse_time, show

if TYPE_CHECKING:
    from jaxtec.forecasting.forecaster import Forecaster


def series_for(model: "Forecaster", fields: xr.DataArray, rows: slice = slice(None)) -> FieldSeries:
    """These rows of `fields` as a series, if they are what the model was trained on in all but
    their times. No other row is read."""
    own, grid = model.predictor.fields, model.predictor.grid
    if own is None or grid is None:
        raise JaxtecError(f"{model.name} forecasts hourly TEC only. Score it in a run of its own.")
    fields = _labelled_for(own, fields)
    step, fields = step_of(fields) or own.step_seconds, fields[rows]
    if own.y is None:
        fields = _in_first_order(fields)
    series = FieldSeries.of_fields(fields, step=step, as_stored=own.y is None)
    given = series.layout
    spaced = not (own.spacing and given.spacing) or abs(given.spacing / own.spacing - 1) < SAME_STEP
    same = (step, given.channels, series.grid.shape) == (own.step_seconds, own.channels, grid.shape)
    if not (same and spaced):
        sizes = ["{} x {}".format(*each.shape) for each in (grid, series.grid)]
        why = f"takes {own} on {sizes[0]} cells, but these frames are {given} on {sizes[1]}"
    elif not (why := _other_cells(own, grid, given)):
        return replace(series, grid=grid)
    raise JaxtecError(f"{model.name} {why}. Give frames like those that it was trained on.")


def _other_cells(own: FieldLayout, grid: Grid, given: FieldLayout) -> str:
    """How the coordinates differ from the model's, or nothing."""
    degrees = grid != nominal_grid(*grid.shape, wraps=grid.wraps)
    axes = (grid.lat, grid.lon) if degrees and own.y is None else (own.y, own.x)
    for name, ours, theirs in zip(("row", "column"), axes, (given.y, given.x), strict=True):
        if degrees and not theirs and ours != tuple(range(len(ours or ()))):
            return f"takes the grid {grid}, but these frames have no coordinates"
        if ours and theirs and (at := first_difference(ours, theirs)) is not None:
            return (
                f"has {name} {at} at {ours[at]:.9g}, but these frames have it at {theirs[at]:.9g}"
            )
    return ""


def _labelled_for(own: FieldLayout, fields: xr.DataArray) -> xr.DataArray:
    """A model file without coordinates took undated frames as hourly, whatever their step."""
    if own.y is not None or own.dated or fields.attrs["dated"]:
        return fields
    steps = (fields.time.values - FIRST_TIME) / np.timedelta64(step_of(fields) or 1, "s")
    return fields.assign_coords(time=FIRST_TIME + np.ceil(steps).astype(int) * HOUR)


def _in_first_order(fields: xr.DataArray) -> xr.DataArray:
    """Such a file also took the grid's axes as stored, unless it knew both of their names."""
    known = all(re.fullmatch("[yx]|lat.*|lon.*", name) for name in fields.attrs["stored_order"])
    if known or not fields.attrs["transposed"]:
        return fields
    swapped = fields.compute().rename(y="x", x="y").transpose(*AXES)
    return swapped.assign_attrs(located=fields.attrs["located"][::-1], degrees=0)


def forecast_fields(
    model: "Forecaster",
    frames: xr.Dataset | xr.DataArray | np.ndarray,
    drivers: xr.Dataset | None,
    origin: TimeLike | None,
    leads: int,
) -> xr.Dataset:
    own, history = model.predictor.fields, model.shape.history
    assert own is not None
    if isinstance(frames, xr.Dataset) and set(own.channels) <= set(frames):
        frames = frames[list(own.channels)]
    fields = _labelled_for(own, as_fields(frames, model.config["data"]["variables"]))
    start = fields.time.values[-1] if origin is None else parse_time(origin)
    stop = int(np.searchsorted(fields.time.values, start, "right"))
    series = series_for(model, fields, slice(max(0, stop - history), stop)) if stop else None
    if not series or start not in series.origins(history, 0):
        raise JaxtecError(
            f"Too little history: {model.name} needs {history} frames without a gap "
            f"that end at {show(start)}. Add earlier frames, or choose another origin."
        )
    series.require_dates_for(drivers)
    examples = Examples(series, drivers, model.shape, np.array([start]), np.array([False]))
    value, rms = model.predict(examples.inputs(np.array([0])), series.grid, leads)
    times = start + np.arange(1, leads + 1) * np.timedelta64(series.layout.step_seconds, "s")
    units = {"units": fields.attrs["units"]} if "units" in fields.attrs else {}
    return xr.Dataset(
        {
            name: (AXES, series.on_source_columns(np.moveaxis(array[0], -1, 1)), units)
            for name, array in (("value", value), ("rms", rms))
        },
        {"time": times, **{axis: series.source[axis] for axis in AXES[1:]}},
        {"model": model.name, "origin": str(start), "simulated": int(model.simulated)},
    )
