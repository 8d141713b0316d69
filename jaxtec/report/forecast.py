"""A forecast as a sheet of maps and as an animation."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from PIL import Image

from jaxtec.io.paths import replacing
from jaxtec.report.world import draw_map, pixels
from jaxtec.times import HOUR, parse_time, show

_LABELS = {"tec": "Vertical TEC (TECU)", "rms": "Expected RMS error (TECU)"}
_COLOURS = {"tec": "viridis", "rms": "magma"}  # both rise evenly in lightness
_SIMULATED = "SIMULATED: not for real use"
_COLUMNS = 3
_FRAME_MILLISECONDS = 160


def write_pictures(forecast: xr.Dataset, stem: Path) -> list[Path]:
    """Writes `stem.png` and `stem.gif`."""
    comment = _source(forecast) + f". {_SIMULATED}" * bool(forecast.attrs["simulated"])
    paths = [stem.with_suffix(".png"), stem.with_suffix(".gif")]
    for path, write in zip(paths, (_write_sheet, _write_animation), strict=True):
        with replacing(path) as partial:
            write(forecast, partial, comment)
    return paths


def _write_sheet(forecast: xr.Dataset, path: Path, comment: str) -> None:
    """A PNG of TEC at six evenly spaced leads, and under them the RMS at the last three."""
    hours = forecast.sizes["time"]
    steps = np.unique(np.ceil(np.linspace(0, hours, 2 * _COLUMNS + 1)[1:]).astype(int) - 1)
    rows = [("tec", row) for row in (steps[:_COLUMNS], steps[_COLUMNS:]) if row.size]
    rows.append(("rms", steps[-_COLUMNS:]))
    height = 0.9 + 2.55 * len(rows)
    figure = Figure(figsize=(14, height), dpi=110)
    _head(figure, forecast, 0.035, 15)
    margins = {"left": 0.035, "right": 0.93, "bottom": 0.3 / height, "top": 1 - 0.95 / height}
    cells = figure.add_gridspec(len(rows), _COLUMNS, wspace=0.04, hspace=0.2, **margins)
    for row, (name, chosen) in enumerate(rows):
        for column, step in enumerate(chosen):
            axes = figure.add_subplot(cells[row, column])
            image = _draw(axes, forecast, name, step)
            axes.set_title(_moment(forecast, step), fontsize=10, loc="left", pad=4)
            axes.tick_params(labelleft=column == 0)
        _colour_bar(figure, axes, image, name)
    figure.savefig(
        path, format="png", metadata={"Comment": comment}, pil_kwargs={"compress_level": 3}
    )


def _write_animation(forecast: xr.Dataset, path: Path, comment: str) -> None:
    """A GIF of TEC, with a frame for each hour."""
    figure = Figure(figsize=(8, 4.5), dpi=100)
    canvas = FigureCanvasAgg(figure)
    _head(figure, forecast, 0.06, 12)
    axes = figure.add_axes((0.06, 0.06, 0.83, 0.73))
    image = _draw(axes, forecast, "tec", 0)
    _colour_bar(figure, axes, image, "tec")
    title = axes.set_title("", fontsize=10, loc="left", pad=4)
    canvas.draw()
    still = canvas.copy_from_bbox(figure.bbox)

    # The colour bar puts every colour in the first picture, so one palette serves all frames.
    palette = _picture(canvas).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE)
    # Matplotlib draws the coasts once and then only the titles; pasting the maps is far faster.
    left, top = round(axes.bbox.x0), round(figure.bbox.height - axes.bbox.y1)
    box = left, top, left + round(axes.bbox.width), top + round(axes.bbox.height)
    canvas.get_renderer().clear()
    for artist in (*axes.lines, *axes.spines.values()):
        axes.draw_artist(artist)
    coasts = _picture(canvas).crop(box)
    frames = []
    for step, values in enumerate(pixels(forecast.tec, forecast.lat, forecast.lon)[0]):
        canvas.restore_region(still)
        title.set_text(_moment(forecast, step))
        axes.draw_artist(title)
        colours = Image.fromarray(image.to_rgba(values, bytes=True))
        colours = colours.resize(coasts.size, Image.Resampling.NEAREST)
        frame = _picture(canvas).convert("RGB")
        frame.paste(Image.alpha_composite(colours, coasts), box)
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
    frames[0].save(
        path,
        format="gif",
        save_all=True,
        append_images=frames[1:],
        duration=_FRAME_MILLISECONDS,
        loop=0,
        optimize=False,
        comment=comment,
    )


def _head(figure: Figure, forecast: xr.Dataset, left: float, size: int) -> None:
    line = 1.5 * size / 72 / figure.get_figheight()
    figure.text(left, 1 - 1.1 * line, "Ionospheric TEC forecast", size=size, weight="bold")
    source = _source(forecast)
    figure.text(left, 1 - 1.9 * line, source, size=0.75 * size, color="0.3", parse_math=False)
    if forecast.attrs["simulated"]:
        figure.text(0.98, 1 - 1.1 * line, _SIMULATED, size=size, color="#b3261e", ha="right")


def _source(forecast: xr.Dataset) -> str:
    origin = show(parse_time(forecast.attrs["origin"]))
    return f"From maps up to {origin} UT. Model: {forecast.attrs['model']}"


def _draw(axes: Axes, forecast: xr.Dataset, name: str, step: int) -> AxesImage:
    fields = forecast[name]
    top = MaxNLocator(12).tick_values(0, max(float(fields.max()), 0.1))[-1]
    return draw_map(
        axes, fields[step], fields.lat, fields.lon, cmap=_COLOURS[name], vmin=0, vmax=top
    )


def _colour_bar(figure: Figure, beside: Axes, image: AxesImage, name: str) -> None:
    bar = figure.colorbar(image, beside.inset_axes((1.025, 0, 0.028, 1)))
    bar.set_label(_LABELS[name], size=9)
    bar.ax.tick_params(labelsize=8, length=2)
    bar.ax.spines[:].set_linewidth(0.5)


def _moment(forecast: xr.Dataset, step: int) -> str:
    time = forecast.time.values[step]
    return f"{show(time)} UT   +{(time - parse_time(forecast.attrs['origin'])) // HOUR} h"


def _picture(canvas: FigureCanvasAgg) -> Image.Image:
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))
