"""Any sequence of gridded frames, from NumPy, NetCDF or Zarr, as (time, channel, y, x)."""

import re
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.io import limits
from jaxtec.io.maps.finding import with_stores_whole
from jaxtec.io.maps.stores import engine_for, faults_as_errors
from jaxtec.io.packing import read_start
from jaxtec.io.paths import Paths, find_files
from jaxtec.times import DAY, HOUR

AXES = ("time", "channel", "y", "x")
MOST_BYTES = 16 * 2**30  # in memory as float32; a single .npy file is mapped and may be larger
_FIRST_TIME = np.datetime64("2000-01-01T00:00:00")  # of frames without dates, which are hourly
_TAXIBJ_LARGEST_FLOW = 1292
_TAXIBJ_TEST_DAYS = 28


def open_fields(paths: Paths, variables: str = "") -> xr.DataArray:
    """The frames of all files in time order; `variables` picks the channels of a store.

    The attribute `dated` is 0 if the times are made up, and `test_from` is where a published
    test set starts.
    """
    parts = []
    for path in with_stores_whole(find_files(paths)):
        try:
            with faults_as_errors():
                parts.append(_read(path, variables))
                _require_room(sum(part.size for part in parts) if len(parts) > 1 else 0)
        except JaxtecError as error:
            raise JaxtecError(f"Cannot read {path}: {str(error).rstrip('.')}.") from None
    if len(parts) == 1:
        return parts[0]
    if not all(part.attrs["dated"] for part in parts):
        raise JaxtecError("Frames without dates must be in one file. Join the files in time order.")
    try:
        fields = xr.concat(
            sorted(parts, key=lambda part: part.time.values[0]), "time", join="exact"
        )
    except ValueError:
        raise JaxtecError("The files differ in grid or channels. Give one data set.") from None
    if "test_from" in fields.attrs:
        fields.attrs["test_from"] = max(part.attrs["test_from"] for part in parts)
    return fields


def as_fields(array: xr.DataArray | np.ndarray) -> xr.DataArray:
    """(time, y, x) or (time, channel, y, x) under any names, with a time for every frame."""
    array = xr.DataArray(array)
    if array.ndim not in (3, 4) or array.dtype.kind not in "fiub" or not array.size:
        raise JaxtecError(
            f"it holds {array.dtype} of shape {array.shape}. "
            "Give numbers as (time, y, x) or (time, channel, y, x)"
        )
    dated = [dim for dim in array.dims if array[dim].dtype.kind == "M"]
    array = array.transpose(*dated[:1], ...)
    # Named axes may come in any order.
    last = [d for axis in ("y|lat.*", "x|lon.*") for d in array.dims if re.fullmatch(axis, str(d))]
    array = array.transpose(..., *last) if len(last) == 2 else array
    array = array if array.ndim == 4 else array.expand_dims(channel=[array.name or "value"], axis=1)
    limits.require_size(len(array), array.shape[2], array.shape[3], limits.STORE_MAPS)
    times, channels, rows, columns = (array[dim].values for dim in array.dims)
    times = times if dated else _FIRST_TIME + np.arange(len(times)) * HOUR
    coords = times.astype("datetime64[s]"), channels.astype(str), rows, columns
    degrees = [str(dim).lower()[:3] for dim in array.dims[2:]] == ["lat", "lon"]
    attrs = {"dated": int(bool(dated)), "degrees": int(degrees)} | array.attrs
    return xr.DataArray(array.values, list(zip(AXES, coords, strict=True)), attrs=attrs)


def _read(path: Path, variables: str) -> xr.DataArray:
    start = b"" if path.is_dir() else read_start(path)
    if start.startswith(b"\x93NUMPY"):
        return as_fields(np.load(path, mmap_mode="r", allow_pickle=False))
    if start.startswith(b"PK"):
        return _taxibj_windows(path)
    if not (engine := engine_for(path, start)):
        raise JaxtecError("it is not .npy, NetCDF or Zarr. Give files of frames")
    options: dict = {"phony_dims": "sort"} if engine == "h5netcdf" else {}
    with xr.open_dataset(path, engine=engine, decode_timedelta=False, **options) as store:
        if set(store) == {"data", "date"}:
            return _taxibj_flows(store)
        frames = {str(name): array for name, array in store.items() if array.ndim >= 3}
        names = re.findall(r"[^\s,]+", variables) or list(frames)
        for name in names:
            if name not in frames:
                raise unknown_choice("variable with three or four axes", name, frames)
        if len({frames[name].dims for name in names}) != 1:
            raise JaxtecError(
                f"its frames ({', '.join(names) or 'none'}) are not all on the same three or four "
                "axes. Choose some with data.variables"
            )
        _require_room(sum(frames[name].size for name in names))
        return as_fields(store[names].to_dataarray("channel") if names[1:] else frames[names[0]])


def _taxibj_windows(path: Path) -> xr.DataArray:
    """The benchmark's archive of cut windows from -1 to 1. A time step is left out between two."""
    with np.load(path, allow_pickle=False) as archive:
        if not {"X_train", "Y_train", "X_test", "Y_test"} <= set(archive):
            raise JaxtecError("it lacks TaxiBJ's X_train, Y_train, X_test or Y_test. Use .npy")
        _require_room(sum(member.file_size for member in archive.zip.infolist()) // 4)
        train, test = (
            np.concatenate([archive[f"X_{part}"], archive[f"Y_{part}"]], 1, dtype=np.float32)
            for part in ("train", "test")
        )
    windows = (np.concatenate([train, test]) + 1) / 2
    count, length = windows.shape[:2]
    times = _FIRST_TIME + (np.arange(count)[:, None] * (length + 1) + np.arange(length)) * HOUR
    fields = as_fields(windows.reshape(-1, *windows.shape[2:])).assign_coords(time=times.ravel())
    return fields.assign_attrs(test_from=str(times[len(train), 0]))


def _taxibj_flows(store: xr.Dataset) -> xr.DataArray:
    """The original HDF5 files: counts, dated YYYYMMDD and the half hour from 01 to 48."""
    _require_room(store["data"].size)
    stamps = store["date"].values.astype(str)
    days = np.array([f"{s[:4]}-{s[4:6]}-{s[6:8]}" for s in stamps], "datetime64[s]")
    times = days + np.array([1800 * (int(stamp[8:]) - 1) for stamp in stamps], "timedelta64[s]")
    flows = np.maximum(store["data"].values, 0, dtype=np.float32) / _TAXIBJ_LARGEST_FLOW
    _, day, counts = np.unique(days, return_inverse=True, return_counts=True)
    fields = as_fields(xr.DataArray(flows, {"time": times}, AXES)[counts[day] == 48])
    return fields.assign_attrs(test_from=str(days.max() - (_TAXIBJ_TEST_DAYS - 1) * DAY))


def _require_room(values: int) -> None:
    if 4 * values > MOST_BYTES:
        raise JaxtecError(
            f"the frames are past the limit of {MOST_BYTES >> 30} GiB in memory. "
            "Save them as one .npy file, which is read as it is needed"
        )
