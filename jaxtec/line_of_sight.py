"""TEC and signal delay at any place, time and direction, by the IONEX single-layer model."""

import re
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.interpolation import interpolate
from jaxtec.io.maps import open_archive
from jaxtec.io.paths import Paths
from jaxtec.io.shell import Shell
from jaxtec.times import parse_time

Maps = xr.Dataset | xr.DataArray | Paths
Mapping = Literal["single-layer", "modified"]

METRES_HZ2_PER_TECU = 40.3e16
BANDS_MHZ = {
    "L1": 1575.42, "L2": 1227.6, "L5": 1176.45, "E1": 1575.42, "E5a": 1176.45, "E5b": 1207.14,
    "E5": 1191.795, "E6": 1278.75, "G1": 1602.0, "G2": 1246.0, "B1I": 1561.098, "B1C": 1575.42,
    "B2a": 1176.45, "B2b": 1207.14, "B3I": 1268.52,
}  # fmt: skip
_LOWEST_HZ = 1e7  # lower waves are reflected, so such a number was meant as MHz or GHz
_UNITS = {
    "tec": "TECU", "rms": "TECU", "slant_tec": "TECU", "delay": "m", "delay_rms": "m",
    "pierce_lat": "degrees_north", "pierce_lon": "degrees_east", "obliquity": "1",
}  # fmt: skip


def tec_at(maps: Maps, time: Any, lat: ArrayLike, lon: ArrayLike) -> xr.Dataset:
    """Vertical `tec` and its `rms` in TECU.

    `maps` is a forecast, maps from `open_maps`, or paths. Times are UT and angles degrees;
    arrays broadcast against each other, DataArrays by name.
    """
    source = _dataset(maps)
    points = _broadcast(time=time, lat=lat, lon=lon)
    tec, rms = interpolate(source, *_place(points))
    return _result(source, points, tec=tec, rms=rms)


def slant_delay(
    maps: Maps,
    time: Any,
    lat: ArrayLike,
    lon: ArrayLike,
    azimuth: ArrayLike = 0.0,
    elevation: ArrayLike = 90.0,
    frequency: ArrayLike = "L1",
    mapping: Mapping = "single-layer",
) -> xr.Dataset:
    """The group `delay` and its `delay_rms` in metres, for a receiver on the ground.

    Arguments are as for `tec_at`. Azimuth runs clockwise from north, and `frequency` is in Hz,
    or text such as "L2" or "150 MHz". The result also has `slant_tec`, the `obliquity` factor,
    and the vertical `tec` and `rms` at the pierce point (`pierce_lat`, `pierce_lon`).
    """
    source = _dataset(maps)
    points = _broadcast(
        time=time, lat=lat, lon=lon, azimuth=azimuth, elevation=elevation, frequency=frequency
    )
    times, lat, lon = _place(points)
    azimuth, elevation = _angle(points, "azimuth", -360, 360), _angle(points, "elevation", 0, 90)
    shell = Shell.from_attrs(source.tec.attrs | source.attrs)
    if not (6000 < shell.radius_km < 7000 and 0 < shell.height_km < 6000):
        raise JaxtecError(f"The maps' {shell} is not the Earth's ionosphere. Correct their header.")
    pierce_lat, pierce_lon = _pierce_point(lat, lon, azimuth, elevation, shell)
    obliquity = _obliquity(elevation, shell, mapping)
    tec, rms = interpolate(source, times, pierce_lat, pierce_lon)
    metres = obliquity * METRES_HZ2_PER_TECU / points["frequency"].values.ravel() ** 2
    return _result(
        source,
        points,
        delay=metres * tec,
        delay_rms=metres * rms,
        slant_tec=obliquity * tec,
        tec=tec,
        rms=rms,
        obliquity=obliquity,
        pierce_lat=pierce_lat,
        pierce_lon=pierce_lon,
    )


def _pierce_point(
    lat: np.ndarray, lon: np.ndarray, azimuth: np.ndarray, elevation: np.ndarray, shell: Shell
) -> tuple[np.ndarray, np.ndarray]:
    lat, azimuth, zenith = np.radians([lat, azimuth, 90 - elevation])
    arc = zenith - np.arcsin(np.sin(zenith) / (1 + shell.height_km / shell.radius_km))
    # A unit vector with the receiver on the prime meridian, which holds across the poles too.
    up, north = np.cos(arc), np.sin(arc) * np.cos(azimuth)
    x, y = up * np.cos(lat) - north * np.sin(lat), np.sin(arc) * np.sin(azimuth)
    z = up * np.sin(lat) + north * np.cos(lat)
    east = lon + np.degrees(np.arctan2(y, x))
    return np.degrees(np.arctan2(z, np.hypot(x, y))), (east + 180) % 360 - 180


def _obliquity(elevation: np.ndarray, shell: Shell, mapping: str) -> np.ndarray:
    # The modified function is the one with which CODE turns its observations into maps.
    forms = {"single-layer": (1.0, shell), "modified": (0.9782, Shell(506.7, 6371.0))}
    if mapping not in forms:
        raise unknown_choice("mapping function", mapping, forms)
    factor, (height, radius) = forms[mapping]
    sine = np.sin(factor * np.radians(90 - elevation)) / (1 + height / radius)
    return 1 / np.sqrt(1 - sine**2)


def _dataset(maps: Maps) -> xr.Dataset:
    if isinstance(maps, xr.DataArray):
        maps = maps.to_dataset(name="tec").assign_attrs(maps.attrs)
    if not isinstance(maps, xr.Dataset):
        archive = open_archive(maps)
        tec = archive.lazy("tec")
        return xr.Dataset({"tec": tec, "rms": archive.lazy("rms")}, attrs=tec.attrs)
    if "tec" not in maps or not set(maps.tec.dims) == {"time", "lat", "lon"} <= set(maps.coords):
        raise JaxtecError("Maps need `tec` on time, lat and lon, as a forecast has it.")
    return maps


def _broadcast(**arguments: Any) -> dict[str, xr.DataArray]:
    readers = {"time": _times, "frequency": _hertz}
    try:
        values = {name: readers.get(name, _numbers)(given) for name, given in arguments.items()}
        if not any(isinstance(given, xr.DataArray) and given.ndim for given in arguments.values()):
            arrays = np.broadcast_arrays(*values.values())
            dims = ("point",) if arrays[0].ndim == 1 else None
            return {
                name: xr.DataArray(a, dims=dims) for name, a in zip(values, arrays, strict=True)
            }
        labelled = [
            given.copy(data=values[name])
            if isinstance(given, xr.DataArray)
            else xr.DataArray(values[name], dims=(name,) * values[name].ndim)
            for name, given in arguments.items()
        ]
        return dict(zip(values, xr.broadcast(*xr.align(*labelled, join="exact")), strict=True))
    except JaxtecError:
        raise
    except (ValueError, TypeError) as error:
        raise JaxtecError(
            f"{', '.join(arguments)} must be single values or arrays that broadcast: {error}"
        ) from None


def _numbers(given: ArrayLike) -> np.ndarray:
    return np.asarray(given, float)


def _times(given: Any) -> np.ndarray:
    times = np.asarray(given)
    if times.dtype.kind != "M":
        times = np.array([parse_time(each) for each in times.flat]).reshape(times.shape)
    return times.astype("datetime64[us]")


def _hertz(given: ArrayLike) -> np.ndarray:
    values = np.asarray(given)
    if values.dtype.kind in "UO":
        values = np.array([_frequency(str(each)) for each in values.flat]).reshape(values.shape)
    if not ((values >= _LOWEST_HZ) & np.isfinite(values)).all():
        raise JaxtecError(
            f"A frequency of {values.min():g} Hz does not cross the ionosphere. "
            "Give it in Hz (1575.42e6), with its unit (1575.42MHz) or as a band (L1)."
        )
    return values.astype(float)


def _frequency(text: str) -> float:
    spelling = text.replace(" ", "").upper()
    if number := re.fullmatch(r"(\d+\.?\d*(?:E\+?\d+)?)(?:([KMG]?)HZ)?", spelling):
        return float(number[1]) * {"K": 1e3, "M": 1e6, "G": 1e9}.get(number[2], 1)
    for band, megahertz in BANDS_MHZ.items():
        if band.upper() == spelling:
            return megahertz * 1e6
    raise unknown_choice("band", text, BANDS_MHZ)


def _place(points: dict[str, xr.DataArray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    times = points["time"].values.ravel()
    return times, _angle(points, "lat", -90, 90), _angle(points, "lon", -360, 360)


def _angle(points: dict[str, xr.DataArray], name: str, least: int, most: int) -> np.ndarray:
    degrees = points[name].values.ravel()
    if (wrong := ~((degrees >= least) & (degrees <= most))).any():
        raise JaxtecError(
            f"Give {name} in degrees from {least} to {most}, not {degrees[wrong][0]:g}."
        )
    return degrees


def _result(
    source: xr.Dataset, points: dict[str, xr.DataArray], **fields: np.ndarray
) -> xr.Dataset:
    like = points["time"]
    given = {
        name: (like.dims, each.values) for name, each in points.items() if name not in like.dims
    }
    own_axes = {
        name: each.isel({dim: 0 for dim in like.dims if dim != name}).values
        for name, each in points.items()
        if name in like.dims
    }
    labels = {dim: like[dim].variable for dim in like.dims if dim in like.coords}
    told = ("product", "model", "origin", "simulated")
    return xr.Dataset(
        {
            name: (like.dims, values.reshape(like.shape), {"units": _UNITS[name]})
            for name, values in fields.items()
        },
        labels | given | own_axes,
        {name: source.attrs[name] for name in told if name in source.attrs},
    )
