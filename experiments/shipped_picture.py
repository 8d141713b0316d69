"""The README's picture: a forecast beside what happened."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.io.paths import replacing
from jaxtec.report.world import draw_map
from jaxtec.series.examples import Examples
from jaxtec.times import HOUR, show

_LEADS = (6, 12, 18)


def draw_ordinary_day(model: Forecaster, examples: Examples, path: Path) -> None:
    """Of the days that can be forecast as issued, draws the one of median skill."""
    days, grid = examples.issued(), examples.series.grid
    cases = []
    for origin, (inputs, targets) in zip(days.origins, days.batches(1), strict=True):
        tec, truth = model.predict(inputs, grid, 24).tec[0], targets[0, :24]
        ours, theirs = (np.nanmean((x - truth) ** 2) ** 0.5 for x in (tec, inputs.maps[0, -24:]))
        cases.append((1 - ours / theirs, ours, theirs, origin, tec, truth))
    skill, ours, theirs, origin, tec, truth = sorted(cases, key=lambda case: case[0])[
        (len(cases) - 1) // 2
    ]

    figure = Figure(figsize=(11, 4.3), dpi=100, layout="constrained")
    figure.suptitle(
        f"From {show(origin)} UT, a day of median skill that the fit did not see: "
        f"RMSE {ours:.1f} TECU against {theirs:.1f} for persistence ({100 * skill:.0f} % skill)",
        fontsize=11,
    )
    panels = figure.subplots(2, len(_LEADS), sharex=True, sharey=True)
    top = np.nanpercentile(truth, 99.8)
    for row, (name, maps) in zip(panels, {"Forecast": tec, "Observed": truth}.items(), strict=True):
        for axes, lead in zip(row, _LEADS, strict=True):
            image = draw_map(axes, maps[lead - 1], grid.lat, grid.lon, vmin=0, vmax=top)
            when = f"+{lead} h" if maps is tec else f"{show(origin + lead * HOUR)} UT"
            axes.set_title(f"{name}, {when}", fontsize=10, loc="left", pad=3)
    figure.colorbar(
        image, ax=panels, label="Vertical TEC (TECU)", extend="max", pad=0.01, shrink=0.9
    )
    with replacing(path) as partial:
        figure.savefig(partial, format="png")
        Image.open(partial).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
            partial, "png", optimize=True
        )
