"""What is fitted in closed form: the prior and scalers before training, the spread after it."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxtec import sharding
from jaxtec.config import settings
from jaxtec.errors import JaxtecError
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.grid import Grid
from jaxtec.models.scaling import fit_scalers
from jaxtec.models.spread import fit_spread
from jaxtec.series.examples import Examples
from jaxtec.series.fields import first_difference
from jaxtec.series.maps import MapSeries
from jaxtec.times import HOUR
from jaxtec.verification.fields import error_sums

_NOT_STRUCTURE = ("model.precision", "prior.steps", "prior.windows")  # these shape no array


def lead_step(series: MapSeries, horizon: int) -> int:
    """The hours between the leads that these maps can teach: 2 for a 2-hourly product."""
    steps = np.diff(series.times)[np.diff(series.stretches) == 0] // HOUR
    return int(np.gcd.reduce(steps, initial=horizon))


def untrained(model: Forecaster, training: Examples) -> Forecaster:
    """`model` with its prior and scalers fitted, and a network of random weights."""
    predictor = model.predictor
    variables = {"prior": predictor.prior.fit(training)}
    if predictor.network is not None:
        variables["scalers"] = fit_scalers(training)
        # This generator compiles many times faster than the default one.
        key = jax.random.key(model.config["seed"], impl="rbg")
        network = sharding.jit(predictor.init_network)(
            key, variables, training.inputs(np.array([0]))
        )
        variables["network"] = sharding.to_host(network)
    return replace(model, variables=variables)


def continued(model: Forecaster, source: Forecaster, training: Examples) -> Forecaster:
    """`model` with what `source` has learned. A network keeps the prior that it corrects."""
    variables = {name: tree for name, tree in source.variables.items() if name != "spread"}
    if model.predictor.network is None:
        variables["prior"] = model.predictor.prior.refit(variables.get("prior", {}), training)
    return replace(model, variables=variables)


def require_same_model(model: Forecaster, source: Forecaster) -> None:
    ours, theirs = _structure(model), _structure(source)
    if model.predictor.fields and _same_cells(ours["the grid"], theirs["the grid"]):
        del ours["the grid"]
    if differing := [key for key in ours if ours[key] != theirs.get(key)]:
        key = differing[0]
        raise JaxtecError(
            f"train.init_from needs the same model, but {key} is {theirs.get(key)} in "
            f"{source.name} and {ours[key]} here. Use the config, settings and grid that it has."
        )


def calibrated(model: Forecaster, validation: Examples) -> Forecaster:
    """`model` with an `rms` that matches its errors on maps that it was not fitted on."""
    grid, hours = validation.series.grid, model.shape.horizon
    if model.predictor.fields:
        cells, _, squares = error_sums(model, validation)
        spread = {"rms": np.sqrt(squares / np.maximum(cells, 1), dtype=np.float32)}
    else:
        spread = fit_spread(lambda inputs: model.predict(inputs, grid, hours).tec, validation)
    return replace(model, variables=model.variables | {"spread": spread})


def _same_cells(ours: Grid, theirs: Grid | None) -> bool:
    if theirs is None or ours.shape != theirs.shape:
        return False
    axes = (ours.lat, theirs.lat), (ours.lon, theirs.lon)
    return all(first_difference(*pair) is None for pair in axes)


def _structure(model: Forecaster) -> dict[str, Any]:
    sections, fields = ("model.", "network.", "prior."), model.predictor.fields
    return {
        **{
            key: value
            for key, value in settings(model.config)
            if key.startswith(sections) and key not in _NOT_STRUCTURE
        },
        **{
            f"data.{name}": getattr(model.shape, name) for name in ("history", "context", "horizon")
        },
        "the grid": model.predictor.grid,
        "the kind of frame": str(replace(fields, spacing=0.0)) if fields else "hourly TEC",
    }
