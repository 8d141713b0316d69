"""`report.html`: one file that needs nothing else to be read or printed."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from jaxtec import __version__
from jaxtec.io.paths import replacing
from jaxtec.report import curves, error_maps
from jaxtec.times import HOUR, show
from jaxtec.verification.bootstrap import LEAST_BLOCKS
from jaxtec.verification.groups import DST_AT, GEOGRAPHIC, MAGNETIC, Group
from jaxtec.verification.scores import Scores
from jaxtec.verification.verdict import verdict_on


def write_report(
    scores: Scores, summary: dict[str, Any], reference: str, logs: curves.Logs, path: Path
) -> None:
    case, lead = scores.case, error_maps.shown_lead(scores.case)
    has_dst = bool(case.dst.notnull().any())
    figures = {
        "lead": curves.lead_figure(scores.table),
        "forecast": error_maps.forecast_figure(case),
    }
    for metric, maps in scores.maps()[["rmse", "mae"]].items():
        figures[f"{metric}"] = error_maps.error_figure(maps)
        if len(scores.names) > 1:
            figures[f"{metric}_gain"] = error_maps.difference_figure(maps, reference)
    if has_dst:
        figures["storm"] = curves.storm_figure(case)
    if logs:
        figures["training"] = curves.training_figure(logs, scores.names)

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = _number
    template = files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        summary=summary,
        scores=scores,
        reference=reference,
        pictures={name: _embedded(figure) for name, figure in figures.items()},
        ranking=scores.at()["rmse"].argsort(kind="stable"),
        years=scores.table.year.values[1:].tolist(),
        case={
            "centre": show(case.centre),
            "dst": float(case.dst.sel(time=case.centre)) if has_dst else None,
            "origin": show(case.origin),
            "target": show(case.origin + lead * HOUR),
            "lead": lead,
        },
        verdict_on=verdict_on,
        Group=Group,
        GEOGRAPHIC=GEOGRAPHIC,
        MAGNETIC=MAGNETIC,
        DST_AT=DST_AT,
        LEAST_BLOCKS=LEAST_BLOCKS,
        version=__version__,
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8", "replace")


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    if figure.axes[0].images:  # as PNG, maps take five times the bytes and twice the time
        kind, options = "jpeg", {"quality": 88, "subsampling": 0}
    else:
        kind, options = "png", {"compress_level": 3}
    figure.savefig(picture, format=kind, dpi=150, pil_kwargs=options)
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"


def _number(value: float | None, digits: int = 3, times: float = 1, sign: str = "") -> str:
    if value is None or not np.isfinite(value):
        return "\N{EN DASH}"
    return f"{value * times:{sign}z.{digits}f}".replace("-", "\N{MINUS SIGN}")
