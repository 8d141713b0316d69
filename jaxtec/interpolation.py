"""Maps between their epochs and cells, as the IONEX format recommends."""

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid, resample
from jaxtec.times import HOUR, show

LONGEST_STEP = 6 * HOUR
_DEGREES_PER_HOUR = 15
_CELLS_AT_ONCE = 2**22
_ON_A_LINE = 1e-9  # of a cell


def interpolate(
    maps: xr.Dataset, times: np.ndarray, lat: np.ndarray, lon: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """TEC and its RMS at these points; NaN where a cell that counts is missing.

    Each of the two neighbouring maps is turned with the Sun and read bilinearly. As in RTKLIB,
    the weights in time apply to the TEC and to the square of its RMS.
    """
    maps = maps if maps.indexes["time"].is_monotonic_increasing else maps.sortby("time")
    epochs = maps.time.values.astype(times.dtype)
    grid, axes = Grid.of(maps.lat.values, maps.lon.values), (maps.lat.values, maps.lon.values)
    before, after = _neighbours(epochs, times)
    late = (times - epochs[before]) / np.maximum(
        epochs[after] - epochs[before], np.timedelta64(1, "us")
    )

    # Each point twice, once for each map, in order of epoch so that a map is read only once.
    epoch, weight = np.concatenate([before, after]), np.concatenate([1 - late, late])
    point = np.argsort(epoch, kind="stable")
    epoch, weight, point = epoch[point], weight[point], point % max(1, len(times))
    # A regional map has nothing to turn in from its sides.
    turn = grid.wraps * _DEGREES_PER_HOUR * ((times[point] - epochs[epoch]) / HOUR)
    rows, columns = _positions(grid, lat[point], lon[point] + turn)

    needed = epoch[np.diff(epoch, prepend=-1) > 0]
    samples = {name: np.full(len(point), np.nan) for name in ("tec", "rms")}
    step = max(1, _CELLS_AT_ONCE // (grid.shape[0] * grid.shape[1]))
    for start in range(0, len(needed), step):
        chunk = needed[start : start + step]
        part = slice(*np.searchsorted(epoch, [chunk[0], chunk[-1] + 1]))
        layers = np.searchsorted(chunk, epoch[part])
        for name in samples.keys() & maps.data_vars.keys():
            values = maps[name].variable.isel(time=chunk).load().transpose("time", "lat", "lon")
            on_grid = resample(values.values, axes, (grid.lat, grid.lon))
            samples[name][part] = _bilinear(on_grid, layers, rows[part], columns[part])
    tec = np.bincount(point, weight * samples["tec"], len(times))
    return tec, np.sqrt(np.bincount(point, weight * samples["rms"] ** 2, len(times)))


def _neighbours(epochs: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps on either side of each time, which are one map at an epoch."""
    if not len(epochs):
        raise JaxtecError("There are no maps to interpolate. Give at least one.")
    if (outside := ~((times >= epochs[0]) & (times <= epochs[-1]))).any():
        raise JaxtecError(
            f"The maps run from {show(epochs[0])} to {show(epochs[-1])} UT, which leaves out "
            f"{show(times[outside][0])}. Choose another time, or give maps that cover it."
        )
    before, after = np.searchsorted(epochs, times, "right") - 1, np.searchsorted(epochs, times)
    if (apart := epochs[after] - epochs[before] > LONGEST_STEP).any():
        raise JaxtecError(
            f"{show(times[apart][0])} lies in a gap between the maps of "
            f"{show(epochs[before][apart][0])} and {show(epochs[after][apart][0])}. "
            "Add the files in between."
        )
    return before, after


def _positions(grid: Grid, lat: np.ndarray, lon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fractional rows and columns. The outermost rows of a global grid hold up to the poles."""
    (height, width), (north, south) = grid.shape, (grid.lat[0], grid.lat[-1])
    lat_step = (north - south) / (height - 1) if height > 1 else 1.0
    lon_step = (grid.lon[-1] - grid.lon[0]) / (width - 1) if width > 1 else 1.0
    if grid.wraps:
        lat = np.minimum(lat, north) if north + 1.01 * lat_step >= 90 else lat
        lat = np.maximum(lat, south) if south - 1.01 * lat_step <= -90 else lat
    rows = (north - lat) / lat_step
    columns = (lon - grid.lon[0] + _ON_A_LINE / 10) % 360 / lon_step
    for position in rows, columns:  # so that a grid point does not depend on its neighbours
        np.copyto(position, position.round(), where=abs(position - position.round()) < _ON_A_LINE)
    outside = (rows < 0) | (rows > height - 1) | ((columns > width - 1) & (not grid.wraps))
    if outside.any():
        raise JaxtecError(
            f"Latitude {lat[outside][0]:g}, longitude {lon[outside][0]:g} is outside the maps' "
            f"grid of {grid}. Give maps that cover it."
        )
    return rows, columns


def _bilinear(
    values: np.ndarray, layers: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    _, height, width = values.shape
    flat, down, across = values.ravel(), rows % 1, columns % 1
    west, east = columns.astype(int) % width, np.ceil(columns).astype(int) % width

    def along(row: np.ndarray) -> np.ndarray:
        start = (layers * height + row.astype(int)) * width
        return flat[start + west] * (1 - across) + flat[start + east] * across

    return along(rows) * (1 - down) + along(np.ceil(rows)) * down
