"""Forecasts and maps as NetCDF-4 that follows the CF conventions."""

import io
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec import __version__
from jaxtec.io.paths import PathLike, replacing
from jaxtec.times import HOUR, parse_time

# UDUNITS has no TECU, so the long names define it.
_ATTRS = {
    "tec": {"long_name": "vertical total electron content, 1e16 electrons/m2", "units": "TECU"},
    "rms": {"long_name": "expected root mean square error of tec", "units": "TECU"},
    "time": {"standard_name": "time", "axis": "T"},
    "lat": {"standard_name": "latitude", "units": "degrees_north", "axis": "Y"},
    "lon": {"standard_name": "longitude", "units": "degrees_east", "axis": "X"},
    "forecast_reference_time": {"standard_name": "forecast_reference_time"},
    # "hours" would make xarray turn the numbers into time spans.
    "forecast_period": {"standard_name": "forecast_period", "units": "h"},
}
_TIME = {"units": "seconds since 1970-01-01 00:00:00", "calendar": "standard", "dtype": "float64"}


def write_netcdf(maps: xr.Dataset, path: PathLike) -> None:
    """Writes `tec`, and `rms` if there is one, whole or not at all."""
    maps = maps.drop_encoding().transpose("time", "lat", "lon")
    title = "Maps of ionospheric total electron content"
    if "origin" in maps.attrs:
        origin = parse_time(maps.attrs["origin"])
        title = "Forecast of ionospheric total electron content"
        maps = maps.assign_coords(
            forecast_reference_time=origin.astype("datetime64[ns]"),
            forecast_period=("time", (maps.time.values - origin) / HOUR),
        )
    maps.attrs = {
        "Conventions": "CF-1.8",
        "title": title + (" (SIMULATED)" if maps.attrs.get("simulated") else ""),
        "source": f"jaxtec {__version__}",
        "history": f"{np.datetime64('now')}Z written by jaxtec",
    } | maps.attrs
    for name, variable in maps.variables.items():
        variable.attrs = variable.attrs | _ATTRS.get(str(name), {})
        if name in maps.coords:
            variable.encoding = {"_FillValue": None} | (_TIME if variable.dtype.kind == "M" else {})
    if "rms" in maps:
        maps["tec"].attrs["ancillary_variables"] = "rms"
    # In memory first: HDF5 does not recover from a full disk.
    content = io.BytesIO()
    maps.to_netcdf(content, engine="h5netcdf")
    with replacing(Path(path)) as partial:
        partial.write_bytes(content.getbuffer())
