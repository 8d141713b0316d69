"""The IONEX parser.

Only a map whose layout differs from the one before it, in this file or the last, is read line by
line. The others are checked against that layout and decoded as arrays.
"""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io import limits
from jaxtec.io.ionex import fields
from jaxtec.times import parse_time

_HEADER_END = re.compile(rb"END OF HEADER(?<=\n[^\n]{73})[^\n]*\n")
_NUMBERED_LABELS = {"EXPONENT", "COMMENT", "DESCRIPTION"}
_LIKE_EXPONENT = re.compile(r"\s*(-\d\s+\S+|\d\s+EXPONENT\s*)")
_HEADER_BYTES = 2**22  # CODE's, with its biases, takes 80 kB
_LINE_BYTES = 256
_STARTS = {f"START OF {kind} MAP".encode(): kind for kind in ("TEC", "RMS", "HEIGHT")}


@dataclass(frozen=True)
class Ionex:
    """One file's content. Maps are float32 TECU on (time, lat, lon), NaN where missing."""

    times: np.ndarray  # datetime64[s]
    lat: np.ndarray
    lon: np.ndarray
    tec: np.ndarray
    rms: np.ndarray | None
    height_km: float
    radius_km: float
    agency: str  # the program, and who ran it
    created: np.datetime64 | None  # None unless the date can be read in only one way
    remarks: tuple[str, ...]  # COMMENT and DESCRIPTION lines


def is_ionex(start: bytes) -> bool:
    return b"IONEX VERSION" in start


def parse_ionex(content: bytes, rms: bool = True) -> Ionex:
    """Raises a JaxtecError whose message is a clause about the file: "it is cut short..."."""
    parser = _Parser(content, ("TEC", "RMS") if rms else ("TEC",))
    try:
        return parser.parse()
    except JaxtecError:
        raise
    except EOFError as error:
        raise JaxtecError(f"it is cut short: {error}. Download or copy it again") from None
    except (ValueError, OverflowError) as error:
        line = content.count(b"\n", 0, parser.line_start) + 1
        where = f"from line {line}" if parser.line_start else "in its header"
        raise JaxtecError(f"it is damaged {where}: {error}. Download or copy it again") from None


class _Layout(NamedTuple):
    """Where a map's values are, counted from the end of its epoch line."""

    axes: list[float]  # as in the header
    length: int
    starts: np.ndarray  # (lat, lon)
    others: np.ndarray  # the positions of all bytes but the values
    skeleton: bytes  # and those bytes
    exponents: dict[int, int]  # of the rows that follow an EXPONENT line of this map
    last_exponent: int | None


class _Parser:
    latest_layout: ClassVar[_Layout | None] = None

    def __init__(self, content: bytes, wanted: tuple[str, ...]) -> None:
        self.wanted = wanted
        self.content, self.bytes = content, np.frombuffer(content, np.uint8)
        self.position = self.line_start = self.side_lines = 0
        self.exponent = -1

    def parse(self) -> Ionex:
        records, remarks = self._header()

        def record(label: str) -> str:
            if label not in records:
                raise ValueError(f"there is no {label} line")
            return records[label]

        height, top, _ = _columns(record("HGT1 / HGT2 / DHGT"), 3)
        if top not in (height, 0) or _number(records.get("MAP DIMENSION", "2")) != 2:
            raise JaxtecError("it holds 3-D maps. Use a single-layer product")
        radius = _number(records.get("BASE RADIUS", "6371"))
        declared = round(_number(record("# OF MAPS IN FILE")))
        lat_axis = _columns(record("LAT1 / LAT2 / DLAT"), 3)
        self.lon_axis = _columns(record("LON1 / LON2 / DLON"), 3)
        self.axes = lat_axis + self.lon_axis
        self.shape = _length(lat_axis, 90), _length(self.lon_axis, 360)
        limits.require_size(declared, *self.shape, 3 * limits.IONEX_MAPS)
        self.lat = np.linspace(lat_axis[0], lat_axis[1], self.shape[0]).round(6)
        lon = np.linspace(self.lon_axis[0], self.lon_axis[1], self.shape[1]).round(6)
        self.exponent = _exponent(records.get("EXPONENT", "-1"))

        tec, rms = self._maps(declared)
        times = np.array(list(tec), "datetime64[s]")
        program = records.get("PGM / RUN BY / DATE", "")
        absent = np.full(self.shape, np.nan, np.float32)
        return Ionex(
            times,
            self.lat,
            lon,
            np.stack(list(tec.values())),
            np.stack([rms.get(time, absent) for time in tec])
            if rms and "RMS" in self.wanted
            else None,
            height,
            radius,
            program[:40],
            _creation_time(program[40:]),
            remarks,
        )

    def _header(self) -> tuple[dict[str, str], tuple[str, ...]]:
        end = _HEADER_END.search(self.content, 0, _HEADER_BYTES)
        if not end:
            raise EOFError("there is no END OF HEADER from column 61 of a line")
        self.position = end.end()
        header = self.content[: end.start()].decode("utf-8-sig", "replace")
        before, _, biases = header.partition("START OF AUX DATA")
        _, closed, after = biases.partition("END OF AUX DATA")
        lines = (before + after if closed else header).split("\n")
        labelled = [(line[60:].strip(), line[:60]) for line in lines]
        for label, text in labelled:
            # Were it passed over, every value could be wrong by a power of ten.
            if label not in _NUMBERED_LABELS and _LIKE_EXPONENT.fullmatch(text + label):
                raise ValueError(f"expected EXPONENT from column 61, not {label!r}")
        remarks = [text for label, text in labelled if label.endswith(("COMMENT", "DESCRIPTION"))]
        return dict(labelled), tuple(text.strip() for text in remarks)

    def _maps(self, declared: int) -> tuple[dict[datetime, np.ndarray], dict[datetime, np.ndarray]]:
        maps: dict[str, dict[datetime, np.ndarray]] = {kind: {} for kind in _STARTS.values()}
        tec, rms = maps["TEC"], maps["RMS"]
        while (label := self._record()[0]) not in (b"END OF FILE", None):
            if label not in _STARTS:
                raise self._unexpected("the start of a map")
            found = maps[kind := _STARTS[label]]
            epoch = _epoch(self._expect(b"EPOCH OF CURRENT MAP"))
            if found and epoch <= next(reversed(found)):
                raise ValueError(f"the epoch {epoch} is not later than the one before")
            found[epoch] = self._map(kind in self.wanted)
            self._expect(f"END OF {kind} MAP".encode())
            limits.require_size(len(found), *self.shape, limits.IONEX_MAPS)
        closed = label is not None
        if self.content.find(b"START OF", self.position) >= 0:
            raise JaxtecError("it has more maps after END OF FILE. Keep each IONEX file apart")
        # Producers count the TEC maps; the specification counts all kinds.
        counted_all = bool(rms) and closed and declared == sum(map(len, maps.values()))
        if not tec or (len(tec) < declared and not counted_all):
            raise EOFError(f"it holds {len(tec)} of the {declared} maps that it declares")
        if 0 < len(rms) < len(tec) and not closed:
            raise EOFError(f"it holds {len(rms)} of {len(tec)} RMS maps")
        if stray := rms.keys() - tec.keys():
            raise ValueError(f"the RMS map of {min(stray)} has no TEC map")
        return tec, rms

    def _map(self, wanted: bool) -> np.ndarray:
        start, layout, inherited = self.position, _Parser.latest_layout, self.exponent
        body = self.bytes[start:]
        if not (
            layout
            and layout.axes == self.axes
            and layout.length <= len(body)
            and body.take(layout.others).tobytes() == layout.skeleton
        ):
            layout = _Parser.latest_layout = self._scan_layout()
        self.line_start, self.position = start, start + layout.length
        self.exponent = inherited if layout.last_exponent is None else layout.last_exponent
        if not wanted:
            return np.empty(0)
        numbers = fields.decode(self.content, layout.starts + start)
        values = _scaled(numbers, inherited)
        for row, exponent in layout.exponents.items():
            values[row] = _scaled(numbers[row], exponent)
        values[numbers == fields.MISSING] = np.nan
        return values

    def _scan_layout(self) -> _Layout:
        (rows, columns), start = self.shape, self.position
        widths = [
            fields.WIDTH * min(fields.PER_LINE, columns - first)
            for first in range(0, columns, fields.PER_LINE)
        ]
        line_starts: dict[int, list[int]] = {}
        exponents: dict[int, int] = {}
        self.stated_exponent: int | None = None
        latitudes = {round(lat, 2): row for row, lat in enumerate(self.lat.tolist())}
        for _ in range(rows):
            lat, *lon_axis = _columns(self._expect(b"LAT/LON1/LON2/DLON/H"), 4)
            row = latitudes.pop(round(lat, 2), None)
            if row is None or lon_axis != self.lon_axis:
                raise ValueError("the row is repeated, or is not on the header's grid")
            if self.stated_exponent is not None:
                exponents[row] = self.stated_exponent
            line_starts[row] = []
            for width in widths:
                if len(self._line().rstrip()) != width:
                    raise self._unexpected(f"{width // fields.WIDTH} values of 5 columns each")
                line_starts[row].append(self.line_start - start)
        line, place = np.divmod(np.arange(columns), fields.PER_LINE)
        starts = np.array([line_starts[row] for row in range(rows)]).take(line, 1)
        starts += place * fields.WIDTH
        is_other = np.ones(self.position - start, bool)
        for character in range(fields.WIDTH):
            is_other[character:][starts] = False
        others = np.flatnonzero(is_other)
        skeleton = self.bytes[start:].take(others).tobytes()
        return _Layout(
            self.axes, len(is_other), starts, others, skeleton, exponents, self.stated_exponent
        )

    def _line(self) -> bytes:
        start = self.line_start = self.position
        self.position = self.content.find(b"\n", start) + 1 or len(self.content)
        if self.position - start > _LINE_BYTES:
            raise ValueError(f"the line is longer than {_LINE_BYTES} characters")
        return self.content[start : self.position]

    def _record(self) -> tuple[bytes | None, bytes]:
        """The next label (None at the end) and its text, past comments and exponents."""
        while self.side_lines < 10 * limits.IONEX_MAPS:
            line = self._line()
            label = line[60:].strip(b" \t\r\n\x1a")
            if not line:
                return None, line
            if label == b"EXPONENT":
                self.exponent = self.stated_exponent = _exponent(line[:60])
            elif line.strip(b" \t\r\n\x1a") and not label.endswith(b"COMMENT"):
                return label, line[:60]
            self.side_lines += 1
        raise ValueError("there are too many lines between the maps")

    def _expect(self, label: bytes) -> bytes:
        found, text = self._record()
        if found != label:
            raise self._unexpected(label.decode())
        return text

    def _unexpected(self, wanted: str) -> Exception:
        if self.position == len(self.content):
            return EOFError(f"it ends where it should have {wanted}")
        return ValueError(f"expected {wanted}")


def _number(text: str | bytes) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    shown = text.decode("latin-1") if isinstance(text, bytes) else text
    raise ValueError(f"{shown.strip()!r} is not a number")


def _columns(text: str | bytes, count: int) -> list[float]:
    """Fortran's 2X,nF6.1, whose fields touch."""
    return [_number(text[start : start + 6]) for start in range(2, 2 + 6 * count, 6)]


def _length(axis: list[float], bound: float) -> int:
    first, last, step = axis
    steps = (last - first) / step if step else 0.0
    uneven = abs(first + round(steps) * step - last) > 1e-3
    if uneven or steps < 0 or max(abs(first), abs(last)) > bound:
        raise ValueError(f"{first:g} to {last:g} in steps of {step:g} is not an axis")
    return round(steps) + 1


def _exponent(text: str | bytes) -> int:
    if (exponent := _number(text)) not in range(-9, 10):
        raise ValueError(f"the exponent {exponent:g} is not a whole number from -9 to 9")
    return int(exponent)


@lru_cache(128)  # RMS maps repeat the epochs
def _epoch(text: bytes) -> datetime:
    *calendar, second = map(_number, text.split() or [text])
    if len(calendar) != 5 or not all(part.is_integer() for part in calendar):
        raise ValueError("an epoch needs year, month, day, hour, minute and second")
    year, month, day, hour, minute = map(int, calendar)
    clock = timedelta(hours=hour, minutes=minute, seconds=round(second))  # UPC writes hour 24
    if min(hour, minute, second) < 0 or max(minute, second) > 60 or clock > timedelta(days=1):
        raise ValueError(f"{hour}:{minute}:{second:g} is not a time of day")
    return datetime(year, month, day) + clock


def _creation_time(text: str) -> np.datetime64 | None:
    text = text.strip().removesuffix("UTC").strip()
    for form in ("%d-%b-%y %H:%M", "%d-%b-%Y %H:%M", "%d %B %Y %H:%M", "%Y%m%d %H%M%S"):
        with suppress(ValueError):
            return np.datetime64(datetime.strptime(text, form), "s")
    with suppress(JaxtecError):
        return parse_time(text)
    return None


def _scaled(numbers: np.ndarray, exponent: int) -> np.ndarray:
    # Dividing by 10 rounds correctly, and multiplying by 0.1 does not.
    scale = np.multiply if exponent > 0 else np.divide
    return scale(numbers.astype(np.float32), np.float32(10 ** abs(exponent)))
