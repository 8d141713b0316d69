"""`selection.html`: why each candidate driver was kept or dropped."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxtec.report.curves import WIDTH
from jaxtec.report.html import write_page

_KEPT, _PASSED, _CUT = "#0072b2", "#9ecae1", "0.8"


def write_selection_page(summary: dict[str, Any], path: Path) -> None:
    figures = {"importance": _importance_figure(summary)}
    if len(summary["above_the_cut"]) > 1:
        figures["redundancy"] = _redundancy_figure(summary)
    write_page("selection.html.jinja", path, figures, summary=summary)


def _importance_figure(summary: dict[str, Any]) -> Figure:
    ranked = [candidate for candidate in summary["candidates"] if candidate["gains"]]
    names, places = [candidate["name"] for candidate in ranked], np.arange(len(ranked))
    gains = 100 * np.array([candidate["gains"] for candidate in ranked])
    figure = Figure(figsize=(WIDTH, 3.8), layout="constrained")
    axes = figure.subplots()
    passed = [_PASSED if name in summary["above_the_cut"] else _CUT for name in names]
    colours = np.where(np.isin(names, summary["chosen"]), _KEPT, passed)
    axes.bar(places, gains.mean(1), color=colours)
    axes.plot(places, gains, "o", color="0.2", markersize=1.8)
    axes.axvline(len(summary["above_the_cut"]) - 0.5, color="0.2", linestyle="--", linewidth=0.8)
    axes.set_xticks(places, names, rotation=90, parse_math=False)
    axes.set_xlim(-0.7, len(names) - 0.3)
    axes.set_ylabel("Share of the gain (%)", fontsize=9)
    axes.tick_params(labelsize=8.5, length=2.5)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _redundancy_figure(summary: dict[str, Any]) -> Figure:
    names = summary["above_the_cut"]
    strength = np.full((len(names),) * 2, np.nan)
    for link in summary["dependence"]:
        if link["drivers"][1] in names:
            first, second = map(names.index, link["drivers"])
            strength[second, first], strength[first, second] = (
                abs(link["spearman"]),
                link["distance"],
            )
    figure = Figure(figsize=(WIDTH, min(2.5 + 0.2 * len(names), WIDTH)), layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(strength, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    rows, columns = np.nonzero(strength >= summary["settings"]["redundancy"])
    axes.plot(columns, rows, "o", color="white", markersize=3)
    axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    for part in axes, figure.colorbar(image, shrink=0.6).ax:
        part.tick_params(labelsize=8.5, length=2.5)
    return figure
