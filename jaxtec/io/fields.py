"""Any sequence of gridded frames, from NumPy, NetCDF or Zarr, as (time, channel, y, x)."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.io import limits, taxibj
from jaxtec.io.field_axes import axis_order, clock_of, in_degrees, is_time
from jaxtec.io.maps.contents import NotMapsError
from jaxtec.io.maps.finding import pass_over, with_stores_whole
from jaxtec.io.maps.stores import NAMES, engine_for, faults_as_errors, is_fill, tecu_per
from jaxtec.io.packing import read_start
from jaxtec.io.paths import Paths, find_files

AXES = ("time", "channel", "y", "x")
MOST_BYTES = 16 * 2**30  # in memory as float32; a single .npy file is mapped and may be larger
_LARGEST_VALUE = 1e30  # NetCDF's default fill is 9.97e36


@dataclass(frozen=True)
class _Part:
    """The frames of one file or array, not yet read."""

    axes: tuple[np.ndarray, ...]
    attrs: dict[str, Any]
    dtype: np.dtype
    read: Callable[[np.ndarray], np.ndarray]  # these rows, on AXES
    whole: np.ndarray | None = None  # all of them, where that takes no copy


def open_fields(paths: Paths, variables: str = "") -> xr.DataArray:
    """The frames of all files in time order, read on demand; `variables` picks the channels.

    The attribute `dated` is 0 if the times are made up, and `test_from` is where a published
    test set starts.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    files, parts, others = with_stores_whole(find_files(paths)), [], {}
    for path in files:
        try:
            with _faults_of(path):
                parts.append(_read(path, variables, several=len(files) > 1))
        except JaxtecError as error:
            others[path] = error
    pass_over(others, paths, bool(parts), "frames")
    if len(parts) > 1 and not all(part.attrs["dated"] for part in parts):
        raise JaxtecError("Frames without dates must be in one file. Join the files in time order.")
    fields = _joined(sorted(parts, key=lambda part: part.axes[0][0]))
    if count := fields.attrs.pop("test_days", 0):
        days = np.unique(fields.time.values.astype("datetime64[D]"))
        fields.attrs["test_from"] = str(days[-count:][0])
    return fields


def as_fields(frames: xr.Dataset | xr.DataArray | np.ndarray, variables: str = "") -> xr.DataArray:
    """(time, y, x) or (time, channel, y, x) under any names, with a time for every frame."""
    if isinstance(frames, xr.Dataset):
        return _joined([_part(_channels(frames, variables))])
    if not isinstance(frames, xr.DataArray):
        return _joined([_plain(np.asarray(frames))])
    converted = frames.dims == AXES and {"dated", "tecu"} <= frames.attrs.keys()
    return frames if converted else _joined([_part([frames])])


def without_fills(frames: np.ndarray, tecu: Sequence[float]) -> np.ndarray:
    """(time, channel, y, x) as float32, NaN where missing; `tecu` is the fields' attribute."""
    with np.errstate(over="ignore"):
        values = frames.astype(np.float32, order="C")
    values[~(np.abs(values) <= _LARGEST_VALUE)] = np.nan
    for channel in np.flatnonzero(tecu).tolist():
        tec = values[:, channel]
        tec[is_fill(tec * tecu[channel])] = np.nan
    return values


def _joined(parts: list[_Part]) -> xr.DataArray:
    first = parts[0]
    if not all(all(map(np.array_equal, part.axes[1:], first.axes[1:])) for part in parts[1:]):
        raise JaxtecError("The files differ in grid or channels. Give one data set.")
    axes = np.concatenate([part.axes[0] for part in parts]), *first.axes[1:]
    mapped = first.whole is not None and len(parts) == 1
    values: Any = first.whole if mapped else indexing.LazilyIndexedArray(_Stack(parts))
    coords = dict(zip(AXES, axes, strict=True))
    return xr.DataArray(xr.Variable(AXES, values), coords, attrs=first.attrs)


class _Stack(BackendArray):
    """Frames from many files, for xarray to index."""

    def __init__(self, parts: list[_Part]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *(len(part.axes[0]) for part in parts)])
        self.shape = (int(self.starts[-1]), *map(len, parts[0].axes[1:]))
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._select)

    def _select(self, key: tuple) -> np.ndarray:
        rows = np.atleast_1d(np.arange(self.shape[0])[key[0]])
        _require_room(len(rows) * int(np.prod(self.shape[1:])))
        owners = np.searchsorted(self.starts, rows, "right") - 1
        out = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for owner in np.unique(owners):
            own = owners == owner
            values = self.parts[owner].read(rows[own] - self.starts[owner])
            if own.all():  # spares a second copy of a large store
                out = values.astype(self.dtype, copy=False)
            else:
                out[own] = values
        for axis in (3, 2, 1):
            out = out[(slice(None),) * axis + (key[axis],)]
        return out[0] if isinstance(key[0], int | np.integer) else out


def _part(arrays: list[xr.DataArray], several: bool = False) -> _Part:
    """One array, or one for each channel; perhaps from one of `several` files."""
    array = arrays[0]
    # Alone, three axes are a series, and a scalar time is only a reference.
    stamp = _stamp(array) if array.ndim == 2 or (array.ndim == 3 and several) else None
    count = array.ndim + (stamp is not None) + (len(arrays) > 1)
    if count not in (3, 4) or not array.size or any(a.dtype.kind not in "fiub" for a in arrays):
        kind = NotMapsError if count < 3 else JaxtecError
        raise kind(
            f"it holds {array.dtype} of shape {array.shape}. "
            "Give numbers as (time, y, x) or (time, channel, y, x)"
        )
    order = axis_order(array)
    *leading, y, x = order
    time = leading.pop(0) if stamp is None else None
    clock = clock_of(array[time] if stamp is None else stamp)
    limits.require_size(len(clock.times), array.sizes[y], array.sizes[x], limits.STORE_MAPS)
    names = array[leading[0]].values if leading else [each.name or "value" for each in arrays]
    channels = np.asarray(names).astype(str)
    owners = arrays * len(channels) if leading else arrays
    located = [dim in array.coords and array[dim].dtype.kind in "fiu" for dim in (y, x)]
    shared = {
        key: value
        for key, value in array.attrs.items()
        if all(str(each.attrs.get(key)) == str(value) for each in arrays)
    }
    attrs = shared | {
        "dated": int(clock.dated),
        "spacing": clock.spacing if time in array.coords else 0.0,
        "located": tuple(map(int, located)),
        "degrees": int(in_degrees(y, x) and all(located)),
        "tecu": tuple(map(_tecu, channels, owners)),
        "stored_order": tuple(str(dim) for dim in array.dims if dim in (y, x)),
        "transposed": int(array.dims.index(x) < array.dims.index(y)),
    }
    shape = len(channels), array.sizes[y], array.sizes[x]

    def read(rows: np.ndarray) -> np.ndarray:
        def run(span: np.ndarray) -> np.ndarray:
            where = {} if time is None else {time: slice(span[0], span[-1] + 1)}
            values = [a.variable.isel(where).compute().transpose(*order).values for a in arrays]
            return _concatenated([each.reshape(len(span), -1, *shape[1:]) for each in values], 1)

        # HDF5 reads a slice far faster than a list of rows.
        return _concatenated(list(map(run, np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1))))

    axes = clock.times, channels, array[y].values, array[x].values
    return _Part(axes, attrs, np.result_type(*(each.dtype for each in arrays)), read)


def _concatenated(pieces: list[np.ndarray], axis: int = 0) -> np.ndarray:
    return np.concatenate(pieces, axis) if pieces[1:] else pieces[0]


def _plain(values: np.ndarray) -> _Part:
    part = _part([xr.DataArray(values)])
    return replace(part, whole=values if values.ndim == 4 else values[:, None])


def _stamp(array: xr.DataArray) -> xr.DataArray | None:
    """The time of an array that is one frame."""
    if any(is_time(array, dim) for dim in array.dims):
        return None
    stamps = [name for name, at in array.coords.items() if not at.ndim and is_time(array, name)]
    return array[min(stamps, key=lambda name: str(name).lower() != "time")] if stamps else None


def _tecu(channel: str, array: xr.DataArray) -> float:
    """What turns a channel into TECU, or 0 if it is not TEC."""
    units = str(array.attrs.get("units", ""))
    named = {channel.lower(), str(array.name).lower()} & {*NAMES["tec"], "tec_rms", "vtec_rms"}
    return (tecu_per(units) or 0.0) if named or "tec" in units.lower() else 0.0


def _channels(store: xr.Dataset, variables: str) -> list[xr.DataArray]:
    scalars = [name for name, each in store.items() if not each.ndim]
    store = store.set_coords([name for name in scalars if str(name).lower() in NAMES["time"]])
    usable = {
        str(name): array
        for name, array in store.items()
        if array.ndim >= 3 or (array.ndim == 2 and _stamp(array) is not None)
        if not str(name).endswith(("_bnds", "_bounds"))
    }
    if not usable:
        raise NotMapsError("it has no variable on time and two more axes. Give files of frames")
    names = re.findall(r"[^\s,]+", variables)
    names = names or [name for name, array in usable.items() if array.ndim >= 3] or list(usable)
    for name in names:
        if name not in usable:
            raise unknown_choice("variable with three or four axes", name, usable)
    if len({frozenset(usable[name].dims) for name in names}) != 1:
        raise JaxtecError(
            f"its frames ({', '.join(names)}) are not all on the same three or four "
            "axes. Choose some with data.variables"
        )
    return [usable[name] for name in names]


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    try:
        with faults_as_errors():
            yield
    except JaxtecError as error:
        raise type(error)(f"Cannot read {path}: {str(error).rstrip('.')}.") from None


def _read(path: Path, variables: str, several: bool) -> _Part:
    start = b"" if path.is_dir() else read_start(path)
    if start.startswith(b"\x93NUMPY"):
        return _plain(np.load(path, mmap_mode="r", allow_pickle=False))
    if start.startswith(b"PK") and path.suffix.lower() != ".zip":
        return _taxibj_windows(path)
    if not (engine := engine_for(path, start)):
        raise NotMapsError("it is not .npy, NetCDF or Zarr. Give files of frames")
    options: dict = {"phony_dims": "sort"} if engine == "h5netcdf" else {}

    def opened() -> xr.Dataset:
        return xr.open_dataset(
            path, engine=engine, decode_times=False, decode_timedelta=False, cache=False, **options
        )

    def read(rows: np.ndarray) -> np.ndarray:
        with _faults_of(path), opened() as store:
            return _part(_channels(store, variables), several).read(rows)

    with opened() as store:
        if set(store) == {"data", "date"}:
            _require_room(store["data"].size)
            return _part([taxibj.read_flows(store)])
        return replace(_part(_channels(store, variables), several), read=read)


def _taxibj_windows(path: Path) -> _Part:
    frames, times, attrs = taxibj.read_windows(path, _require_room)
    part = _plain(frames)
    return replace(part, axes=(times, *part.axes[1:]), attrs=part.attrs | attrs)


def _require_room(values: int) -> None:
    if 4 * values > MOST_BYTES:
        raise JaxtecError(
            f"The frames are past the limit of {MOST_BYTES >> 30} GiB in memory. "
            "Save them as one .npy file, which is read as it is needed."
        )
