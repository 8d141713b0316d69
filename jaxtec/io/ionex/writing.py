"""One UT day as IONEX, laid out like CODE's files, which every reader accepts."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import xarray as xr

from jaxtec import __version__
from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid, resample
from jaxtec.io.ionex import fields
from jaxtec.io.ionex.provenance import SIMULATED, Provenance
from jaxtec.io.paths import PathLike, replacing
from jaxtec.io.shell import Shell
from jaxtec.times import HOUR

_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"  # strftime's follow the locale
# Some readers look for these labels anywhere in a line.
_LABEL_WORDS = re.compile(r"EXPONENT|INTERVAL|(START|END|EPOCH|#) OF|DLAT|DLON|DHGT")


def write_ionex(day: xr.Dataset, path: PathLike, comments: Sequence[str] = ()) -> None:
    """Writes `format_ionex(day, comments)`, whole or not at all."""
    with replacing(Path(path)) as partial:
        partial.write_bytes(format_ionex(day, comments))


def format_ionex(day: xr.Dataset, comments: Sequence[str] = ()) -> bytes:
    """`tec` and `rms` for the 25 hours from 00:00 to 24:00 UT, on a regular grid in any order.

    Values are rounded to 0.1 TECU, and never below it: RTKLIB takes zero for missing. The
    attributes of a forecast (origin, model, simulated, and the shell) go into the header.
    """
    times = day.time.values.astype("datetime64[s]")
    if not np.array_equal(
        times, times[:1].astype("datetime64[D]").repeat(25) + np.arange(25) * HOUR
    ):
        raise JaxtecError("An IONEX day needs the 25 hourly maps from 00:00 to 24:00 UT.")
    grid, shell = Grid.of(day.lat.values, day.lon.values), Shell.from_attrs(day.attrs)
    lat, lon = grid.lat, grid.lon + (grid.lon[0] + 360,) * grid.wraps
    parts = [_header(day, comments, times, lat, lon, shell)]
    row_labels = [
        _record(_reals(row, *_axis(lon), shell.height_km), "LAT/LON1/LON2/DLON/H") for row in lat
    ]
    for name in ("tec", "rms"):
        values = day[name].transpose("time", "lat", "lon").values
        values = resample(values, (day.lat.values, day.lon.values), (lat, lon))
        for number, (time, body) in enumerate(zip(times, _bodies(values, row_labels), strict=True)):
            parts += [
                _record(f"{number + 1:6d}", f"START OF {name.upper()} MAP"),
                _record(_epoch(time), "EPOCH OF CURRENT MAP"),
                body.tobytes(),
                _record(f"{number + 1:6d}", f"END OF {name.upper()} MAP"),
            ]
    return b"".join([*parts, _record("", "END OF FILE")])


def _header(
    day: xr.Dataset,
    comments: Sequence[str],
    times: np.ndarray,
    lat: Sequence[float],
    lon: Sequence[float],
    shell: Shell,
) -> bytes:
    now = datetime.now(UTC)
    created = f"{now:%d}-{_MONTHS.split()[now.month - 1]}-{now:%y %H:%M}"
    comments = [*[SIMULATED] * bool(day.attrs.get("simulated")), *comments]
    if "origin" in day.attrs:
        title = f"JAXTEC PREDICTED IONOSPHERE MAPS FOR DAY {times[0].item():%j, %Y}"
        comments = [title, *Provenance.from_attrs(day.attrs).remarks(), *comments]
    records = [
        (f"{1.0:8.1f}{'':12}{'IONOSPHERE MAPS':20}GNSS", "IONEX VERSION / TYPE"),
        (f"{'jaxtec ' + __version__:20.20}{'JAXTEC':20}{created}", "PGM / RUN BY / DATE"),
        *((line, "COMMENT") for line in _comment_lines(comments)),
        (_epoch(times[0]), "EPOCH OF FIRST MAP"),
        (_epoch(times[-1]), "EPOCH OF LAST MAP"),
        (f"{3600:6d}", "INTERVAL"),
        (f"{len(times):6d}", "# OF MAPS IN FILE"),
        ("  NONE", "MAPPING FUNCTION"),
        (f"{0:8.1f}", "ELEVATION CUTOFF"),
        ("", "OBSERVABLES USED"),
        (f"{shell.radius_km:8.1f}", "BASE RADIUS"),
        (f"{2:6d}", "MAP DIMENSION"),
        (_reals(shell.height_km, shell.height_km, 0), "HGT1 / HGT2 / DHGT"),
        (_reals(*_axis(lat)), "LAT1 / LAT2 / DLAT"),
        (_reals(*_axis(lon)), "LON1 / LON2 / DLON"),
        (f"{-1:6d}", "EXPONENT"),
        ("TEC/RMS values in 0.1 TECU; 9999, if no value available", "COMMENT"),
        ("", "END OF HEADER"),
    ]
    return b"".join(_record(text, label) for text, label in records)


def _comment_lines(comments: Iterable[str]) -> Iterable[str]:
    for comment in comments:
        plain = re.sub(r"[^ -~]", "?", " ".join(comment.split()))
        yield from textwrap.wrap(_LABEL_WORDS.sub(lambda word: word[0].lower(), plain), 60)


def _bodies(values: np.ndarray, row_labels: list[bytes]) -> np.ndarray:
    """The text of each map between its epoch and its end, as (time, lat, character)."""
    tenths = np.clip(np.rint(values.astype(float) * 10), 1, fields.MISSING - 1)
    numbers = np.where(np.isfinite(values), tenths, fields.MISSING).astype(np.intp)
    text = fields.encode(numbers).reshape(*values.shape[:2], -1)
    line = fields.PER_LINE * fields.WIDTH
    text = np.insert(text, [*range(line, text.shape[2], line), text.shape[2]], ord("\n"), axis=2)
    labels = np.frombuffer(b"".join(row_labels), np.uint8).reshape(len(row_labels), -1)
    return np.concatenate([np.broadcast_to(labels, (len(text), *labels.shape)), text], axis=2)


def _axis(points: Sequence[float]) -> tuple[float, float, float]:
    return points[0], points[-1], (points[-1] - points[0]) / max(1, len(points) - 1)


def _reals(*numbers: float) -> str:
    """Fortran's 2X,nF6.1, with a second decimal where a number needs one."""
    texts = [f"{n:6.1f}" if abs(n - round(n, 1)) < 1e-3 else f"{n:6.2f}" for n in numbers]
    for number, text in zip(numbers, texts, strict=True):
        if len(text) > 6 or abs(float(text) - number) > 1e-3:
            raise JaxtecError(
                f"IONEX has no room for the coordinate {number:g}. "
                "Use maps on a grid of whole tenths of a degree."
            )
    return "  " + "".join(texts)


def _epoch(time: np.datetime64) -> str:
    return "".join(f"{part:6d}" for part in time.astype(object).timetuple()[:6])


def _record(text: str, label: str) -> bytes:
    return f"{text:60}{label:20}\n".encode("ascii")
