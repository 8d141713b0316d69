"""Line charts of scores and of training."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxtec.verification.contenders import PERSISTENCE
from jaxtec.verification.groups import ALL

WIDTH = 9.0  # inches: 9 point text is still 7 point across a printed page
Logs = Mapping[str, Sequence[Mapping[str, float]]]

# Okabe and Ito's colours, with a marker each so that they also differ in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^DvPX"


def lead_figure(table: xr.Dataset) -> Figure:
    """From `Scores.table`."""
    table = table.sel(year=ALL, level=ALL, zone=ALL).drop_sel(lead=0)
    table, names = table.dropna("lead", subset=["rmse"]), table.model.values.tolist()
    figure, panels = _panels(1, 3, 2.9, names)
    series = {
        "RMSE (TECU)": table.rmse,
        "MAE (TECU)": table.mae,
        "Skill against persistence (%)": 100 * table.skill,
    }
    for axes, (title, values) in zip(panels, series.items(), strict=True):
        _lines(axes, names, table.lead.values, values.values)
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel("Lead (h)", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 1.2, 2.4, 3, 6, 10], integer=True))
    for axes in panels[:2]:
        axes.set_ylim(bottom=0)
    # A model far worse than persistence must not flatten the others' lines.
    best = 100 * float(table.skill.fillna(0).max())
    if panels[2].get_ylim()[0] < -60:
        panels[2].set_ylim(-30, 1.1 * best + 5)
    _legend(figure, panels[0])
    return figure


def field_lead_figure(by_lead: Mapping[str, Sequence[Mapping[str, float]]]) -> Figure:
    """From each model's scores of some other field than TEC, by lead."""
    names = list(by_lead)
    figure, panels = _panels(1, 2, 2.9, names)
    for axes, metric in zip(panels, ("rmse", "mae"), strict=True):
        values = np.array([[scores[metric] for scores in leads] for leads in by_lead.values()])
        _lines(axes, names, np.arange(values.shape[1]) + 1, values)
        axes.set_title(f"{metric.upper()} (units of the data)", loc="left", fontsize=10)
        axes.set_xlabel("Lead (frames)", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_ylim(bottom=0)
    _legend(figure, panels[0])
    return figure


def storm_figure(case: xr.Dataset) -> Figure:
    """Dst above each model's error, on one time axis, from `Scores.case`."""
    names = case.model.values.tolist()
    figure, (above, below) = _panels(2, 1, 4.4, names, sharex=True, height_ratios=(1, 2))
    above.plot(case.time.values, case.dst.values, color="0.1", linewidth=1.3)
    for limit in (-30, -100):
        above.axhline(limit, color="0.5", linewidth=0.7, linestyle=":")
    above.set_ylabel("Dst (nT)", fontsize=9)
    scored = case.rmse.notnull().any("model").values
    _lines(below, names, case.time.values[scored], case.rmse.values[:, scored])
    below.set_ylim(bottom=0)
    below.set_ylabel("RMSE (TECU)", fontsize=9)
    below.set_xlabel("Target hour (UT)", fontsize=9)
    below.xaxis.set_major_locator(days := AutoDateLocator(minticks=4, maxticks=11))
    below.xaxis.set_major_formatter(ConciseDateFormatter(days))
    below.xaxis.get_offset_text().set_fontsize(8)
    _legend(figure, below)
    return figure


def training_figure(logs: Logs, names: Sequence[str]) -> Figure:
    figure, panels = _panels(1, 2, 2.9, list(logs))
    titles = {"loss": "Training loss (scaled units)", "validation_rmse": "Validation RMSE (TECU)"}
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for name, rows in logs.items():
            points = np.array([(row["step"], row[key]) for row in rows if key in row])
            if len(points):
                # A few hundred means show the trend that thousands of batches would hide.
                parts = np.array_split(points, min(len(points), 200))
                steps, values = np.array([part.mean(0) for part in parts]).T
                axes.plot(steps, values, **_style(names, name, len(steps)))
        axes.set_title(title, loc="left", fontsize=10)
        axes.set_xlabel("Step", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.ticklabel_format(useOffset=False)
    _legend(figure, max(panels, key=lambda axes: len(axes.lines)))
    return figure


def _panels(
    rows: int, columns: int, height: float, names: Sequence[str], **options: Any
) -> tuple[Figure, np.ndarray]:
    """Axes under room for a legend. Fixed margins, because a layout engine draws twice."""
    legend = 0.22 * -(-len(names) // _legend_columns(names))
    figure = Figure(figsize=(WIDTH, height := height + legend))
    top = 1 - (legend + (0.4 if rows == 1 else 0.15)) / height
    figure.subplots_adjust(0.075, 0.5 / height, 0.985, top, 0.22, 0.08)
    panels = figure.subplots(rows, columns, **options)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.9", linewidth=0.6)
        axes.tick_params(labelsize=8.5, length=2.5)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return figure, panels


def _lines(axes: Axes, names: Sequence[str], x: np.ndarray, by_model: np.ndarray) -> None:
    for name, values in zip(names, by_model, strict=True):
        axes.plot(x, values, **_style(names, name, len(x)))


def _style(names: Sequence[str], name: str, points: int) -> dict[str, Any]:
    if name == PERSISTENCE:
        return {"label": name, "color": "0.15", "linestyle": "--", "marker": "_" * (points < 2)}
    index, spacing = names.index(name), max(1, points // 8)
    looks = dict(zip(names, zip(cycle(_COLOURS), cycle(_MARKERS)), strict=False))
    return {
        "label": name,
        "color": looks[name][0],
        "marker": looks[name][1],
        "markersize": 4,
        "markevery": (index % spacing, spacing),  # staggered, so that equal lines both show
        "linewidth": 1.4,
    }


def _legend_columns(names: Sequence[str]) -> int:
    """About 120 characters fit across a figure, and a line's sample takes the room of 9."""
    return max(1, 120 // (9 + max(map(len, names), default=0)))


def _legend(figure: Figure, axes: Axes) -> None:
    # Explicit labels, or Matplotlib would drop a name that starts with an underscore.
    labels = [str(line.get_label()) for line in axes.lines]
    legend = figure.legend(
        axes.lines,
        labels,
        loc="upper center",
        ncols=_legend_columns(labels),
        frameon=False,
        fontsize=9,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
