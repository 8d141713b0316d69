"""World maps with coastlines, on plain Matplotlib axes."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from jaxtec.grid import Grid, resample

_PIXELS = 360  # across the map: enough to hide the cells of a 5 degree grid


@cache
def coastlines() -> np.ndarray:
    """(longitude, latitude) points in degrees, with a row of NaN after each coast."""
    parts = []
    for line in files(__package__).joinpath("coastlines.txt").read_text("ascii").splitlines():
        if not line.startswith("#"):
            steps = np.array(line.split(), int).reshape(-1, 2)
            parts += [steps.cumsum(axis=0) / 10, np.full((1, 2), np.nan)]
    return np.concatenate(parts)


def pixels(
    values: ArrayLike, lat: ArrayLike, lon: ArrayLike
) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """Maps (..., lat, lon) as north-up images, and their (west, east, south, north) edges."""
    grid = Grid.of(lat, lon)
    west, east = (-180.0, 180.0) if grid.wraps else (grid.lon[0], grid.lon[-1])
    south, north = grid.lat[-1], grid.lat[0]
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    rows, columns = north - (north - south) * centres[::2], west + (east - west) * centres
    images = resample(np.asarray(values), (lat, lon), (rows, columns))
    # A single row or column still needs some width.
    return images, (west, max(east, west + 1), south, max(north, south + 1))


def draw_map(
    axes: Axes, values: ArrayLike, lat: ArrayLike, lon: ArrayLike, **colours: Any
) -> AxesImage:
    """Draws one (lat, lon) map under the coastlines, and returns its image for a colour bar.

    The axes may be regional and in any order or convention. `colours` goes to `imshow`:
    `cmap`, `vmin`, `vmax` or `norm`. Missing cells are grey.
    """
    picture, extent = pixels(values, lat, lon)
    image = axes.imshow(picture, extent=extent, interpolation="nearest", **colours)
    coast = coastlines()
    # Coasts and regions may run past the date line, so draw the neighbouring turns too.
    shifts = [turn for turn in (-360, 0, 360) if extent[0] < turn + 180 and turn - 180 < extent[1]]
    turns = np.concatenate([coast + np.array([shift, 0]) for shift in shifts])
    halo = patheffects.withStroke(linewidth=1.1, foreground="white", alpha=0.55)
    axes.plot(*turns.T, color="0.1", linewidth=0.45, path_effects=[halo])
    axes.set(xlim=extent[:2], ylim=extent[2:], facecolor="0.75")
    for axis, sides in ((axes.xaxis, "WE"), (axes.yaxis, "SN")):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 3, 6, 10], prune="both"))
        axis.set_major_formatter(FuncFormatter(lambda at, _, sides=sides: _degrees(at, sides)))
    axes.tick_params(labelsize=7, length=2, pad=2, colors="0.3")
    axes.spines[:].set(color="0.3", linewidth=0.5)
    return image


def _degrees(angle: float, sides: str) -> str:
    angle = (angle + 180) % 360 - 180
    return f"{abs(angle):g}°" + (sides[int(angle > 0)] if angle % 180 else "")
