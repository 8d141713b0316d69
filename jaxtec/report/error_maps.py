"""Sheets of maps: where the errors are, and one forecast beside the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxtec.report.curves import WIDTH
from jaxtec.report.world import draw_map
from jaxtec.times import HOUR

_COLUMNS = 3
_MARGIN, _GAP, _TITLE, _BAR = 0.42, 0.08, 0.24, 0.62  # inches


class Scale(NamedTuple):
    label: str
    cmap: str
    low: float
    high: float

    @classmethod
    def of(cls, label: str, cmap: str, maps: xr.DataArray) -> "Scale":
        """From zero up, or for a diverging `cmap` around zero. Models are the first axis.

        It reaches the middle model's large values, so one poor model cannot wash out the rest.
        """
        sizes = np.nan_to_num(np.abs(maps.values)).reshape(len(maps), -1)
        reach = max(1.1 * np.quantile(np.quantile(sizes, 0.995, axis=1), 0.5, method="lower"), 0.01)
        high = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(0, reach)[-1]
        return cls(label, cmap, -high if cmap.startswith("RdBu") else 0, high)


class Panel(NamedTuple):
    title: str
    values: xr.DataArray
    scale: Scale


def error_figure(maps: xr.DataArray) -> Figure:
    """From the RMSE or MAE of `Scores.maps`."""
    scale = Scale.of(f"{str(maps.name).upper()} (TECU)", "magma_r", maps)
    return sheet([Panel(name, maps.sel(model=name), scale) for name in maps.model.values])


def difference_figure(maps: xr.DataArray, reference: str) -> Figure:
    """Positive and blue where a model's error is smaller than the reference's."""
    gains = maps.sel(model=reference, drop=True) - maps.drop_sel(model=reference)
    gains = gains.transpose("model", ...)
    label = f"{str(maps.name).upper()} of {reference} minus the model's (TECU): blue is better"
    scale = Scale.of(label, "RdBu", gains)
    return sheet([Panel(name, gains.sel(model=name), scale) for name in gains.model.values])


def shown_lead(case: xr.Dataset) -> int:
    """The observed lead nearest to the case's central time."""
    leads = case.lead.values[case.truth.notnull().any(("lat", "lon")).values]
    return int(leads[np.abs(case.origin + leads * HOUR - case.centre).argmin()])


def forecast_figure(case: xr.Dataset) -> Figure:
    """A row of truth, forecast and error for each model, from `Scores.case`."""
    case = case.sel(lead=shown_lead(case))
    errors = case.tec - case.truth
    tec = Scale.of("Vertical TEC (TECU)", "viridis", case.truth.expand_dims("model"))
    error = Scale.of("Forecast minus observed (TECU)", "RdBu_r", errors)
    return sheet(
        [
            panel
            for name in case.model.values
            for panel in (
                Panel("Observed", case.truth, tec),
                Panel(name, case.tec.sel(model=name), tec),
                Panel(f"Error of {name}", errors.sel(model=name), error),
            )
        ]
    )


def sheet(panels: Sequence[Panel], columns: int = _COLUMNS) -> Figure:
    """Maps in rows, above a colour bar for each of their scales."""
    columns = 2 if len(panels) in (1, 2, 4) else columns
    width = (WIDTH - _MARGIN - columns * _GAP) / columns
    rows, height = -(-len(panels) // columns), width / 2
    total = rows * (height + _TITLE) + 0.25 + _BAR
    figure, images = Figure(figsize=(WIDTH, total)), {}

    def box(
        left: float, bottom: float, across: float, up: float
    ) -> tuple[float, float, float, float]:
        return left / WIDTH, bottom / total, across / WIDTH, up / total

    for index, (title, values, scale) in enumerate(panels):
        row, column = divmod(index, columns)
        left, bottom = _MARGIN + column * (width + _GAP), total - (row + 1) * (height + _TITLE)
        axes = figure.add_axes(box(left, bottom, width, height))
        colours = {"cmap": scale.cmap, "vmin": scale.low, "vmax": scale.high}
        images[scale] = draw_map(axes, values, values.lat, values.lon, **colours)
        axes.set_title(title, fontsize=9.5, loc="left", pad=3, y=1, parse_math=False)
        axes.yaxis.set_visible(column == 0)
        axes.xaxis.set_visible(index >= len(panels) - columns)
        axes.locator_params("x", prune="both")

    share = (WIDTH - _MARGIN) / len(images)
    for index, (scale, image) in enumerate(images.items()):
        place = figure.add_axes(box(_MARGIN + (index + 0.5) * share - 1.9, 0.44, 3.8, 0.11))
        extend = "both" if scale.low else "max"
        bar = figure.colorbar(image, place, orientation="horizontal", extend=extend)
        bar.set_label(scale.label, size=9, parse_math=False)
        bar.ax.tick_params(labelsize=8, length=2)
        bar.ax.spines[:].set_linewidth(0.5)
    return figure
