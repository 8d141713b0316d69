"""The PMGC paper's gradient attribution of the drivers, by Dst level."""

import sys

import xarray as xr

from experiments.pmgc_setting import OUT, SIZES
from experiments.results import table
from experiments.runner import Experiment, main
from jaxtec.verification.attribution import attribute
from jaxtec.verification.contenders import lineup
from jaxtec.workflows.datasets import driver_names

_LEVELS = ["calm", "stormy", "intense"]
PUBLISHED = {"calm": "c_flares, f107, xray", "stormy": "not given", "intense": "dst"}
_MEASURES = {
    "attribution": "Gradient times input: the forecast's RMS change in TECU if the driver were at "
    "its training mean. A driver far from its mean scores high even in an untrained network.",
    "sensitivity": "Gradient alone: the forecast's RMS change in TECU for one standard deviation "
    "of the driver. This is what the network has learned.",
}


def run(experiment: Experiment) -> None:
    """Trains PMGC-SimVP and measures how its test forecasts depend on each driver. In the
    simulated maps, which are used without --maps, the storms follow Dst and no other driver."""
    models = experiment.train("full")
    samples = experiment.samples(lineup(models))
    found = xr.concat([attribute(model, samples) for model in models], "seed", data_vars="all")
    drivers = list(driver_names(experiment.config().data.driver_names))
    counts = found[["origins", "storms"]].isel(seed=0).sel(level=_LEVELS)
    header = [
        f"{level} (origins {origins}, storms {storms})"
        for level, origins, storms in zip(_LEVELS, *counts.to_dataarray().values, strict=True)
    ]
    paragraphs = ["Means over seeds, with their range, by the Dst level at the origin."]
    for measure, meaning in _MEASURES.items():
        values = found[measure].reindex(driver=drivers, level=_LEVELS)
        rows = [[name, *map(_cell, values.sel(driver=name).T)] for name in drivers]
        rows.append(["Largest", *map(_largest, values.transpose("level", ...))])
        rows.append(["Largest, published", *PUBLISHED.values()])
        paragraphs += [meaning, table(["Driver", *header], rows)]
    experiment.publish("attribution", *paragraphs)


def _cell(by_seed: xr.DataArray) -> str:
    values = by_seed.values
    if by_seed.isnull().any():
        return "no data"
    return f"{values.mean():.3f}" + f" ({values.min():.3f} to {values.max():.3f})" * (
        len(values) > 1
    )


def _largest(level: xr.DataArray) -> str:
    if not level.max() > 0:
        return "no data" if level.isnull().all() else "none"
    top = level.mean("seed").idxmax().item()
    return f"{top}, in {int((level.idxmax('driver') == top).sum())} of {level.sizes['seed']} seeds"


if __name__ == "__main__":
    sys.exit(main(run, SIZES, OUT))
