"""Maps in NetCDF files and Zarr stores, under the names and units that people give them."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io import limits
from jaxtec.io.ionex.provenance import Provenance
from jaxtec.io.maps.contents import Axes, Contents, Fields, NotMapsError
from jaxtec.io.maps.products import KINDS, UNKNOWN_CENTRE, Product, own_forecast
from jaxtec.io.packing import is_packed, read_unpacked
from jaxtec.io.shell import Shell

NAMES = {
    "time": ("time", "times", "epoch", "epochs", "valid_time", "datetime", "date", "t"),
    "lat": ("lat", "latitude", "lats", "latitudes", "glat", "gdlat", "y"),
    "lon": ("lon", "longitude", "lons", "longitudes", "long", "glon", "x"),
    "tec": ("tec", "vtec", "tecu", "tec_map", "tecmap", "total_electron_content"),
    "rms": ("rms", "tec_rms", "vtec_rms", "rms_map"),
}
_TECU_PER_UNIT = {
    r"|tecus?|tecunits?|(1e\+?16|1016)(el\w*)?(m-2|/m2)": 1.0,
    r"(0\.1|1e-0?1|10-1)tecu": 0.1,
    r"(el\w*|1)?(m-2|/m2)": 1e-16,
}
_FILLS = (999, 999.9, 3276.7, 6553.5, 9999, 9999.9, 32767, 65535, 99999, 999999)  # undeclared
_LEAST_TECU = -90  # real maps dip a few TECU below zero; -99 and -32768 are fills
_SI_FROM, _HUGE_FILLS_FROM = 1e12, 1e19


@dataclass(frozen=True)
class _Field:
    variable: xr.Variable
    axes: tuple[str, ...]
    scale: float

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        with faults_as_errors():
            stored = self.variable.isel({self.axes[0]: rows}).load().transpose(*self.axes).values
            values = (stored * self.scale).astype(np.float32, order="C")
        sizes = np.abs(values)
        if (large := sizes > _SI_FROM).any() and (sizes[large] < _HUGE_FILLS_FROM).any():
            raise JaxtecError("its values are too large for TECU. Give them the units m-2")
        values[is_fill(values)] = np.nan
        return values


def is_fill(tecu: np.ndarray) -> np.ndarray:
    """Where these values are fills that their file does not declare."""
    fills = tecu < _LEAST_TECU
    if (large := tecu >= _FILLS[0]).any():
        sizes = tecu[large].astype(float)
        fills[large] = np.isin(sizes.round(1), _FILLS) | (sizes >= _HUGE_FILLS_FROM)
    return fills


def tecu_per(units: str) -> float | None:
    spelling = re.sub(r"[\s^*{}]", "", units.lower())
    return next((n for form, n in _TECU_PER_UNIT.items() if re.fullmatch(form, spelling)), None)


def whole_seconds(times: np.ndarray) -> np.ndarray:
    """Fractional days rarely land on the second."""
    return (times + np.timedelta64(500, "ms")).astype("datetime64[s]")


def is_zarr(folder: Path) -> bool:
    return (folder / "zarr.json").exists() or (folder / ".zgroup").exists()


def engine_for(path: Path, start: bytes) -> str | None:
    if path.is_dir():
        if not find_spec("zarr"):
            raise JaxtecError("Zarr needs an extra package. Run: pip install 'jaxtec[zarr]'")
        return "zarr"
    return {b"\x89HDF": "h5netcdf", b"CDF\x01": "scipy", b"CDF\x02": "scipy"}.get(start[:4])


@contextmanager
def opened(path: Path, engine: str) -> Iterator[tuple[Contents, Fields]]:
    with ExitStack() as stack:
        source: Path | BinaryIO = path
        if path.is_file() and is_packed(path):
            source = io.BytesIO(read_unpacked(path))
        with faults_as_errors():
            if engine == "scipy" and source is path:  # given a name, it leaves a bad file open
                source = stack.enter_context(path.open("rb"))
            # Nothing is decoded or indexed until the sizes have been checked.
            raw = xr.open_dataset(
                source, engine=engine, decode_cf=False, cache=False, create_default_indexes=False
            )
            store = _describe(stack.enter_context(raw))
        yield store


@contextmanager
def faults_as_errors() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except JaxtecError:
        raise
    except Exception as error:  # HDF5, SciPy and Zarr raise every kind for a bad file
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise JaxtecError(f"it is cut short or damaged ({reason}). Copy it again") from None


def _describe(raw: xr.Dataset) -> tuple[Contents, Fields]:
    names = {role: _axis_name(raw, role) for role in ("time", "lat", "lon")}
    if raw[names["time"]].ndim == 0:  # a file for each map
        raw = raw.set_coords(names["time"]).expand_dims(names["time"])
    axes = tuple(str(raw[name].dims[0]) for name in names.values())
    maps, rows, columns = (raw.sizes[axis] for axis in axes)
    limits.require_size(maps, rows, columns, limits.STORE_MAPS)
    variables = _map_variables(raw, axes)
    for name in (*names.values(), *variables.values()):
        chunk = raw[name].encoding.get("preferred_chunks", {}).values()
        limits.require_chunk(math.prod(chunk) * raw[name].dtype.itemsize)
    single = {axis: 0 for axis, size in raw.sizes.items() if size == 1 and axis not in axes}
    kept = raw.reset_coords()[[*names.values(), *variables.values()]].isel(single, drop=True)
    data = xr.decode_cf(kept, decode_timedelta=False)
    fields = {
        role: _Field(data[name].variable, axes, _scale(data[name]))
        for role, name in variables.items()
    }
    attrs = raw.attrs | raw[variables["tec"]].attrs
    provenance = Provenance.from_attrs(attrs) if {"origin", "model"} <= attrs.keys() else None
    contents = Contents(
        own_forecast(provenance.simulated) if provenance else _product(str(attrs.get("product"))),
        _times(data[names["time"]].values),
        _grid(data[names["lat"]].values, data[names["lon"]].values),
        Shell.from_attrs(attrs),
        provenance,
        bool(attrs.get("simulated")),
    )
    return contents, fields


def _axis_name(raw: xr.Dataset, role: str) -> str:
    """By its CF standard name, or else by the likeliest usual name."""
    usual = NAMES[role]
    vectors = {str(name): v for name, v in raw.variables.items() if v.ndim <= 1}
    ranked = [
        (variable.ndim != 1, usual.index(spelling), name)
        for name, variable in vectors.items()
        for spelling in (name.lower(), str(variable.attrs.get("standard_name")))
        if spelling in usual and (variable.ndim or role == "time")
    ]
    if not ranked:
        raise NotMapsError(f"it has no {role} coordinate. Name it one of: {', '.join(usual)}")
    return min(ranked)[2]


def _map_variables(raw: xr.Dataset, axes: tuple[str, ...]) -> dict[str, str]:
    maps = [
        str(name)
        for name, variable in raw.data_vars.items()
        if len(set(axes)) == 3
        and set(axes) == {d for d, size in variable.sizes.items() if size != 1 or d in axes}
    ]
    rms = [name for name in maps if name.lower() in NAMES["rms"]]
    others = [name for name in maps if name not in rms]
    tec = [name for name in others if name.lower() in NAMES["tec"]] or others
    if not tec:
        raise NotMapsError("it has no variable on time, latitude and longitude. Give TEC maps")
    if len(tec) > 1:
        raise JaxtecError(f"any of {', '.join(tec)} could be its TEC. Name just one of them tec")
    return {"tec": tec[0]} | ({"rms": rms[0]} if rms else {})


def _scale(variable: xr.DataArray) -> float:
    units = str(variable.attrs.get("units", ""))
    if scale := tecu_per(units):
        return scale
    raise JaxtecError(f"{variable.name} is in {units!r}. Give it the units TECU, 0.1 TECU or m-2")


def _times(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "M" or not values.size or np.isnat(values).any():
        raise JaxtecError(
            "its times are not all dates. Give them units such as 'hours since 2000-01-01' "
            "on the standard calendar"
        )
    times = whole_seconds(values)
    limits.require_years(times)
    distinct, counts = np.unique(times, return_counts=True)
    if counts.max() > 1:
        raise JaxtecError(f"it has the time {distinct[counts.argmax()]} twice. Keep one map")
    return times


def _grid(lat: np.ndarray, lon: np.ndarray) -> Axes:
    lat, lon = lat.astype(float).round(4), lon.astype(float).round(4)
    if not (lat.size and lon.size and (abs(lat) <= 90).all() and (abs(lon) <= 360).all()):
        raise JaxtecError("its coordinates are not degrees of latitude and longitude. Convert them")
    grid = Grid.of(lat, lon)
    for steps in np.diff(grid.lat), np.diff(grid.lon):
        if len(grid.lat) < lat.size or not np.allclose(steps, steps[:1], rtol=0.02):
            raise JaxtecError("its grid is not regular. Interpolate it to evenly spaced axes")
    return tuple(lat.tolist()), tuple(lon.tolist())


def _product(stated: str) -> Product:
    """Maps saved from `open_maps` keep their product, or the least of a mixture."""
    found = re.findall(rf"(\w+)-({'|'.join(KINDS)})-?(\w*)", stated)
    if len(found) <= 1:
        return Product(*found[0]) if found else Product(UNKNOWN_CENTRE, "final")
    centres, kinds, _ = zip(*found, strict=True)
    return Product(centres[0] if len(set(centres)) == 1 else "mixed", max(kinds, key=KINDS.index))
