"""X-rays from NOAA's GOES satellites, as the daily background and flare counts."""

import io

import numpy as np
import xarray as xr

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers.records import Record, Source, UnknownFormError, block_means, in_range
from jaxtec.io.drivers.units import OLD_GOES_SCALE, XRAY_CLASSES
from jaxtec.times import DAY

MOST_SAMPLES = 20_000_000  # 38 years of minutes
# The 0.1-0.8 nm flux in each kind of file: its quality flag, and the factor applied to it.
_FLUXES = {
    "xrsb_flux": (("xrsb_flag", "xrsb_flags"), 1),
    "b_flux": (("b_flags",), 1),
    "B_AVG": (("B_QUAL_FLAG",), OLD_GOES_SCALE),
    "B_FLUX": (("B_QUAL_FLAG",), OLD_GOES_SCALE),
}


def read_goes(content: bytes) -> list[Record]:
    engine = "scipy" if content.startswith(b"CDF") else "h5netcdf"
    try:
        with xr.open_dataset(
            io.BytesIO(content), engine=engine, decode_cf=False, create_default_indexes=False
        ) as file:
            return _records(file)
    except JaxtecError:
        raise
    except Exception as error:  # the libraries raise all kinds for a damaged file
        raise JaxtecError(f"it is not a whole NetCDF file of GOES X-rays ({error})") from None


def _records(file: xr.Dataset) -> list[Record]:
    name = next((name for name in _FLUXES if name in file), None)
    if name is None:
        raise UnknownFormError("it is not a driver file: it has no GOES X-ray flux (xrsb_flux).")
    flags, scale = _FLUXES[name]
    time = "time" if "time" in file else "time_tag"
    wanted = [each for each in (time, name, "status", *flags) if each in file]
    if max(file[each].size for each in wanted) > MOST_SAMPLES:
        raise JaxtecError(f"it is past the limit of {MOST_SAMPLES:,} samples. Use yearly files.")
    file = xr.decode_cf(file[wanted], decode_timedelta=False)
    times, flux = file[time].values, file[name].values.astype(float) / scale
    if times.dtype.kind != "M":
        raise JaxtecError("its times have no unit")
    usable = ~np.isnat(times)
    if "status" in file:
        peaks = usable & (file["status"].values.astype(str) == "EVENT_PEAK")
        return _flare_counts(in_range(times[usable]), times[peaks], flux[peaks])
    for flag in file.keys() & flags:
        flux[_is_bad(file[flag])] = np.nan
    return [xray_background(Source.GOES, in_range(times[usable]), flux[usable])]


def _is_bad(flag: xr.DataArray) -> np.ndarray:
    """Any flag but those for the electron correction, which is on through most quiet days."""
    meanings = str(flag.attrs.get("flag_meanings", "")).split()
    masks = np.atleast_1d(flag.attrs.get("flag_masks", []))
    harmless = 0
    for meaning, mask in zip(meanings, masks, strict=False):
        if meaning.startswith(("e_", "electron")):
            harmless |= int(mask)
    return flag.fillna(-1).values.astype(np.int64) & ~harmless != 0


def xray_background(source: Source, times: np.ndarray, flux: np.ndarray) -> Record:
    """NOAA's daily background, from the lowest hourly mean in each third of the day.

    It is the lower of the middle third's and the mean of the outer two.
    """
    hourly = block_means("xray", source, times, np.where(flux > 0, flux, np.nan), 1)
    hours = hourly.starts.astype(np.int64)
    days, day = np.unique(hours // 24, return_inverse=True)
    lowest = np.full((3, len(days)), np.nan)
    np.fmin.at(lowest, (hours % 24 // 8, day), hourly.values)
    first, middle, last = lowest
    outer = np.where(np.isnan(first + last), np.fmin(first, last), (first + last) / 2)
    return Record("xray", source, (24 * days).astype("M8[h]"), np.fmin(middle, outer), 24)


def _flare_counts(times: np.ndarray, peak_times: np.ndarray, peaks: np.ndarray) -> list[Record]:
    dated = times.astype("M8[D]")
    days = np.arange(dated.min(), dated.max() + DAY, DAY)
    day = np.searchsorted(days, peak_times, side="right") - 1
    edges = np.array([XRAY_CLASSES[letter] for letter in "CMX"], np.float32)
    size = np.digitize(np.nan_to_num(peaks).astype(np.float32), edges)
    counts = (np.bincount(day, size == level, len(days)) for level in (1, 2, 3))
    return [
        Record(f"{letter}_flares", Source.GOES_FLARES, days, count, 24)
        for letter, count in zip("cmx", counts, strict=True)
    ]
