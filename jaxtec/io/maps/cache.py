"""Parsed maps on disk, so that a file is parsed once and read a few maps at a time.

An entry is a file's float32 maps, then a JSON summary, then that summary's length and CRC. Nothing
is trusted without its CRC, and the source is always there to fall back on. So entries need no
locks, and any of them may be damaged, replaced or deleted at any moment.
"""

import hashlib
import json
import logging
import os
import shutil
import struct
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from jaxtec.errors import JaxtecError
from jaxtec.io.ionex.provenance import Provenance
from jaxtec.io.maps import sources
from jaxtec.io.maps.contents import Contents
from jaxtec.io.maps.products import Product
from jaxtec.io.paths import cache_folder
from jaxtec.io.shell import Shell

log = logging.getLogger(__name__)

VERSION = 5  # raise it when the layout changes, or what a parser makes of a file
SIZE_LIMIT = 8 * 2**30  # twenty years of hourly IONEX maps take 3.5 GiB
_TRAILER = struct.Struct("<II")
_PRUNE_EVERY_S = 10
_CHUNK_BYTES = 2**25
_CLOCK_TICK_NS = 2 * 10**9  # the coarsest file times in use
_unwritable: set[Path] = set()


@dataclass(frozen=True, eq=False)
class MapFile:
    """A file that has been parsed, whose maps are read when asked for."""

    path: Path
    entry: Path
    contents: Contents
    checksums: np.ndarray  # of each map
    missing: np.ndarray  # cells of each map

    @property
    def shape(self) -> tuple[int, int]:
        lat, lon = self.contents.axes
        return len(lat), len(lon)

    def read(self, field: str, rows: np.ndarray, out: np.ndarray) -> None:
        """Fills `out` with these rows of `tec` or `rms`."""
        if field == "tec" and self._read_entry(rows, out):
            return
        with sources.opened(self.path, rms=field == "rms") as (contents, fields):
            unchanged = np.array_equal(contents.times, self.contents.times)
            if unchanged := unchanged and contents.axes == self.contents.axes:
                out[:] = fields[field][rows] if field in fields else np.nan
        if not unchanged or (field == "tec" and not self._matches(rows, out)):
            raise JaxtecError(f"{self.path} changed while it was in use. Run the command again.")
        if field == "tec" and self.entry.parent not in _unwritable:
            parse(self.path, self.entry.parent)

    def _read_entry(self, rows: np.ndarray, out: np.ndarray) -> bool:
        # Read, not mapped: mapped pages would stay in the process's resident memory.
        edges = [0, *(np.flatnonzero(np.diff(rows) != 1) + 1).tolist(), len(rows)]
        try:
            with self.entry.open("rb", buffering=0) as file:
                for start, stop in pairwise(edges):
                    file.seek(int(rows[start]) * out[0].nbytes)
                    file.readinto(out[start:stop].data)
        except OSError:
            return False
        return self._matches(rows, out)

    def _matches(self, rows: np.ndarray, maps: np.ndarray) -> bool:
        return list(map(crc32, maps)) == self.checksums[rows].tolist()


def folder() -> Path:
    return cache_folder().absolute() / "maps"


def recall(path: Path, home: Path) -> MapFile | None:
    """The file as it was last parsed, if it has not changed since."""
    entry = _entry(path, home)
    try:
        with entry.open("rb", buffering=0) as file:
            end = file.seek(-_TRAILER.size, os.SEEK_END)
            length, checksum = _TRAILER.unpack(file.read())
            file.seek(end - length)
            text = file.read(length)
        if crc32(text) != checksum or not text:
            return None
        summary = json.loads(text)
        if summary["stamp"] != _stamp(path)[0] or (
            summary["digest"] is not None and summary["digest"] != _digest(path)
        ):
            return None
    except (OSError, struct.error):
        return None
    with suppress(OSError):
        os.utime(entry)  # `prune` keeps the most recently used
    return _map_file(path, entry, summary)


def parse(path: Path, home: Path) -> MapFile:
    """Parses the file and, if there is room, keeps the result."""
    try:
        stamp, changed = _stamp(path)
        # A second change within one tick of the file system's clock would leave the same stamp.
        digest = _digest(path) if time.time_ns() - changed < _CLOCK_TICK_NS else None
    except OSError as error:
        raise JaxtecError(f"Cannot read {path}: {error.strerror}. Restore or remove it.") from None
    entry = _entry(path, home)
    with sources.opened(path, rms=False) as (contents, fields), _Writer(entry) as writer:
        summary: dict[str, Any] = _summary(contents) | {"stamp": stamp, "digest": digest}
        step = max(1, _CHUNK_BYTES // (4 * len(contents.axes[0]) * len(contents.axes[1])))
        for start in range(0, len(contents.times), step):
            maps = fields["tec"][start : start + step]
            summary["checksums"] += map(crc32, maps)
            summary["missing"] += [int(np.count_nonzero(each)) for each in np.isnan(maps)]
            writer.write(maps.data)
        text = json.dumps(summary).encode()
        writer.write(text + _TRAILER.pack(len(text), crc32(text)))
    return _map_file(path, entry, summary)


def prune(home: Path, in_use: Iterable[MapFile]) -> None:
    """Deletes the entries that have gone unused longest, until the rest fit the limit."""
    marker = home / ".pruned"
    with suppress(OSError):
        # Listing thousands of entries takes longer than parsing a file.
        if marker.exists() and abs(time.time() - marker.stat().st_mtime) < _PRUNE_EVERY_S:
            return
        marker.touch()
    kept, entries = {file.entry.name for file in in_use}, []
    with suppress(OSError), os.scandir(home) as listing:
        for entry in listing:
            with suppress(OSError):
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
    excess = sum(size for _, size, _ in entries) - SIZE_LIMIT
    for used, size, name in sorted(entries):
        abandoned = name.startswith(".") and used < time.time() - 86400
        if (excess > 0 and name not in kept) or abandoned:
            excess -= size
            with suppress(OSError):
                (home / name).unlink()


class _Writer:
    """Writes an entry whole or not at all. A cache that cannot be written only costs time."""

    def __init__(self, entry: Path) -> None:
        self.entry, self.partial = entry, entry.with_name(f".{uuid.uuid4().hex}")
        self.failed = False

    def __enter__(self) -> "_Writer":
        return self

    def write(self, content: bytes | memoryview) -> None:
        if self.failed:
            return
        try:
            self.entry.parent.mkdir(parents=True, exist_ok=True)
            disk = shutil.disk_usage(self.entry.parent)
            if disk.free < min(2**30, disk.total // 20):  # checkpoints need the room more
                raise OSError(0, "the disk is nearly full")
            with self.partial.open("ab") as file:
                file.write(content)
        except OSError as error:
            self.failed = True
            if self.entry.parent not in _unwritable:
                _unwritable.add(self.entry.parent)
                log.warning(
                    f"Cannot keep parsed maps in {self.entry.parent} ({error.strerror}), so "
                    "reading will be slower. Set JAXTEC_CACHE to another folder."
                )

    def __exit__(self, error_type: type | None, *_: object) -> None:
        with suppress(OSError):
            if self.failed or error_type:
                self.partial.unlink()
            else:
                self.entry.unlink(missing_ok=True)  # renaming over a file makes ext4 flush
                self.partial.replace(self.entry)


def _entry(path: Path, home: Path) -> Path:
    return home / f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:32]}.v{VERSION}"


def _parts(path: Path) -> list[Path]:
    """A Zarr store is many files."""
    return sorted(part for part in path.rglob("*") if part.is_file()) if path.is_dir() else [path]


def _stamp(path: Path) -> tuple[str, int]:
    """What changes whenever the file does, and when that last happened."""
    # The change time moves even when a tool puts the old modification time back.
    marks = [
        (stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size, stat.st_ino)
        for stat in map(Path.stat, _parts(path))
    ]
    return hashlib.sha256(repr(marks).encode()).hexdigest(), max(marks)[0]


def _digest(path: Path) -> int:
    digest = 0
    for part in _parts(path):
        with part.open("rb") as file:
            while piece := file.read(2**18):
                digest = crc32(piece, digest)
    return digest


def _summary(contents: Contents) -> dict[str, Any]:
    made = contents.provenance
    return contents._asdict() | {
        "times": contents.times.astype(np.int64).tolist(),
        "provenance": made and [str(made.origin), *made[1:]],
        "created": None if contents.created is None else str(contents.created),
        "checksums": [],
        "missing": [],
    }


def _map_file(path: Path, entry: Path, summary: dict[str, Any]) -> MapFile:
    made, (lat, lon) = summary["provenance"], summary["axes"]
    contents = Contents(
        Product(*summary["product"]),
        np.array(summary["times"], np.int64).view("datetime64[s]"),
        (_shared(tuple(lat)), _shared(tuple(lon))),
        Shell(*summary["shell"]),
        made and Provenance(np.datetime64(made[0]), *made[1:]),
        summary["simulated"],
        summary["created"] and np.datetime64(summary["created"]),
    )
    checksums, missing = (np.array(summary[name], np.uint32) for name in ("checksums", "missing"))
    return MapFile(path, entry, contents, checksums, missing)


@cache
def _shared(axis: tuple[float, ...]) -> tuple[float, ...]:
    """One copy of an axis for the thousands of files that have it."""
    return axis
