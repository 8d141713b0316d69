"""The two layouts in which TaxiBJ is published, as flows from 0 to 1."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec.io.field_axes import FIRST_TIME
from jaxtec.io.maps.contents import NotMapsError
from jaxtec.times import HOUR

_LARGEST_FLOW = 1292
_TEST_DAYS = 28


def read_windows(
    path: Path, require_room: Callable[[int], None]
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """Frames, made-up times and attributes of the benchmark's archive of cut windows.

    A time step is left out between two windows. `require_room` is told how many values there are.
    """
    with np.load(path, allow_pickle=False) as archive:
        if not {"X_train", "Y_train", "X_test", "Y_test"} <= set(archive):
            raise NotMapsError("it lacks TaxiBJ's X_train, Y_train, X_test or Y_test. Use .npy")
        require_room(sum(member.file_size for member in archive.zip.infolist()) // 4)
        train, test = (
            np.concatenate([archive[f"X_{part}"], archive[f"Y_{part}"]], 1, dtype=np.float32)
            for part in ("train", "test")
        )
    windows = (np.concatenate([train, test]) + 1) / 2
    count, length = windows.shape[:2]
    times = FIRST_TIME + (np.arange(count)[:, None] * (length + 1) + np.arange(length)) * HOUR
    attrs = {"test_from": str(times[len(train), 0])}
    return windows.reshape(-1, *windows.shape[2:]), times.ravel(), attrs


def read_flows(store: xr.Dataset) -> xr.DataArray:
    """An original HDF5 file's complete days: counts, dated YYYYMMDD and the half hour 01 to 48."""
    stamps = store["date"].values.astype(str)
    days = np.array([f"{s[:4]}-{s[4:6]}-{s[6:8]}" for s in stamps], "datetime64[s]")
    times = days + np.array([1800 * (int(stamp[8:]) - 1) for stamp in stamps], "timedelta64[s]")
    flows = np.maximum(store["data"].values, 0, dtype=np.float32) / _LARGEST_FLOW
    _, day, counts = np.unique(days, return_inverse=True, return_counts=True)
    axes, attrs = ("time", "channel", "y", "x"), {"test_days": _TEST_DAYS}
    return xr.DataArray(flows, {"time": times}, axes, attrs=attrs)[counts[day] == 48]
