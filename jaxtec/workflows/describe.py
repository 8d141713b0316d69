"""`jaxtec describe`: a model's layers, parameters and arithmetic."""

from typing import Any

from ml_collections import ConfigDict

from jaxtec.config import window_shape
from jaxtec.grid import Grid
from jaxtec.models.counting import Count, count, example_inputs
from jaxtec.models.predictor import Predictor
from jaxtec.series.fields import nominal_grid
from jaxtec.workflows.datasets import driver_names, load_dataset


def describe(config: ConfigDict) -> dict[str, Any]:
    """Counts the network for one forecast, on the frames of `data.maps` or else the usual ones."""
    grid, channels = _frame(config)
    shape = window_shape(config, driver_names(config.data.driver_names))
    network = Predictor.of(config.to_dict(), shape, grid).network
    inputs = example_inputs(
        grid, shape.context, shape.horizon, len(shape.drivers), channels=channels
    )
    total = count(network, inputs) if network else Count(0, 0)
    return {
        "name": config.name,
        "prior": config.model.prior,
        "grid": grid.shape,
        "history": shape.history,
        "horizon": shape.horizon,
        "drivers": shape.drivers,
        **_size(total),
        "layers": {name: _size(part) for name, part in total.parts.items()},
    }


def layer_table(description: dict[str, Any]) -> str:
    rows = description["layers"] | {"total": description}
    return "\n".join(
        [
            "{name}: {history} frames to {horizon} on {grid[0]} x {grid[1]}".format(**description),
            f"Prior (not counted): {description['prior']}",
            f"Drivers: {', '.join(description['drivers']) or 'none'}",
            "",
            f"{'layer':<20}{'parameters':>14}{'GMACs':>10}",
            *(f"{n:<20}{row['parameters']:>14,}{row['gmacs']:>10.3f}" for n, row in rows.items()),
        ]
    )


def _frame(config: ConfigDict) -> tuple[Grid, tuple[int, ...]]:
    """The grid, and the size of the channel axis if there is one."""
    if config.data.maps:
        series = load_dataset(config).split["train"]
        return series.grid, series.source.shape[1:-2]
    if len(config.data.frame) != 3:
        return Grid.regular(), ()
    channels, rows, columns = config.data.frame
    return nominal_grid(rows, columns, wraps=False), (channels,)


def _size(part: Count) -> dict[str, Any]:
    return {"parameters": part.parameters, "gmacs": part.gmacs}
