"""`report.html`: the scores of TEC models, with their figures."""

from pathlib import Path
from typing import Any

from jaxtec.report import curves, error_maps
from jaxtec.report.html import write_page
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

    write_page(
        "page.html.jinja",
        path,
        figures,
        summary=summary,
        scores=scores,
        reference=reference,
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
    )
