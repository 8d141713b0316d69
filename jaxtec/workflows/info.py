"""What map and driver files hold, found without loading JAX."""

import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io.download.cache import resolve
from jaxtec.io.maps import MapArchive
from jaxtec.io.maps.cache import MapFile
from jaxtec.io.maps.contents import NotMapsError
from jaxtec.io.maps.finding import find_maps
from jaxtec.io.paths import PathLike, Paths
from jaxtec.series.filling import LONGEST_FILLED_GAP
from jaxtec.times import HOUR, show

Facts = dict[str, Any]
_NOTES = re.compile(r"^(readme|licen[cs]e)|\.(md|rst|html?|log|py|sh)$", re.IGNORECASE)


def survey(paths: Paths) -> Facts:
    """Each centre's maps, the drivers, and all that would stop a run, as plain values for JSON."""
    files, others = find_maps(_with_cached_drivers(paths))
    errors = [str(why) for why in others.values() if not isinstance(why, NotMapsError)]
    families: dict[str, list[MapFile]] = {}
    for file in sorted(files, key=lambda file: file.contents.times.min()):
        families.setdefault(file.contents.product.family, []).append(file)
    maps, conflicts = [], []
    for family in families.values():
        try:
            maps.append(_maps(MapArchive.of(family)))
        except JaxtecError as error:
            errors.append(str(error))
    together = None
    try:
        together = _maps(MapArchive.of(files)) if len(families) > 1 else None
    except JaxtecError as error:
        conflicts.append(str(error))

    rest = [path for path, why in others.items() if isinstance(why, NotMapsError)]
    drivers, unknown, faults = _drivers(rest) if rest else (None, [], [])
    errors += faults
    if unknown and not (maps or drivers or errors):
        errors.append(f"{others[unknown[0]]} It is not a driver file either.")
    return {
        "maps": maps,
        "together": together,
        "conflicts": conflicts,
        "drivers": drivers,
        "other_files": list(map(str, unknown)),
        "errors": errors,
    }


def _with_cached_drivers(paths: Paths) -> list[PathLike]:
    """A `cache:` path names maps, drivers or both."""
    resolved: list[PathLike] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        drivers: list[PathLike] = []
        with suppress(JaxtecError):
            drivers = resolve(path, "drivers")
        try:
            resolved += dict.fromkeys(resolve(path, "maps") + drivers)
        except JaxtecError:
            if not drivers:
                raise
            resolved += drivers
    return resolved


def _maps(archive: MapArchive) -> Facts:
    files, chosen = archive.files, archive.chosen
    offsets = np.cumsum([0, *(len(file.missing) for file in files)])
    missing = np.concatenate([file.missing for file in files])[offsets[chosen.files] + chosen.rows]
    cells = np.array([file.shape[0] * file.shape[1] for file in files])[chosen.files]
    usable = 2 * missing <= cells
    products = Counter(str(files[number].contents.product) for number in chosen.files.tolist())
    cadences = _cadences(archive)
    forecasts = {file.contents.provenance for file in files}
    return {
        "products": dict(products),
        "observed": files[0].contents.product.observed,
        "simulated": any(file.contents.simulated for file in files),
        "forecasts": [
            {"origin": show(made.origin), "model": made.model}
            for made in sorted(filter(None, forecasts))
        ],
        "files": [str(file.path) for file in sorted(files, key=lambda f: f.contents.times.min())],
        "unused_files": [
            str(files[number].path) for number in np.setdiff1d(range(len(files)), chosen.files)
        ],
        "maps": len(chosen.times),
        "start": show(chosen.times[0]),
        "end": show(chosen.times[-1]),
        "cadence_minutes": [c / 60 for c in np.unique(cadences[cadences > 0]).tolist()],
        "shape": list(map(len, archive.axes)),
        "lat": [archive.axes[0][0], archive.axes[0][-1]],
        "lon": [archive.axes[1][0], archive.axes[1][-1]],
        "regridded_from": sorted(
            {str(Grid.of(*axes)) for axes in {file.contents.axes for file in files}}
            - {str(Grid.of(*archive.axes))}
        ),
        "heights_km": sorted({file.contents.shell.height_km for file in files}),
        "missing_cells": int(missing.sum()),
        "maps_with_missing_cells": int(np.count_nonzero(missing)),
        "unusable_maps": int(np.count_nonzero(~usable)),
        "gaps": _gaps(chosen.times[usable], cadences[chosen.files[usable]]),
    }


def _cadences(archive: MapArchive) -> np.ndarray:
    """Each file's usual step in seconds. A file of one map has that of the whole series."""

    def usual(times: np.ndarray) -> int:
        steps, counts = np.unique(np.diff(np.sort(times)).astype(int), return_counts=True)
        return int(steps[counts.argmax()]) if len(steps) else 0

    overall = usual(archive.chosen.times)
    return np.array([usual(file.contents.times) or overall for file in archive.files])


def _gaps(times: np.ndarray, cadences: np.ndarray) -> list[Facts]:
    steps = np.diff(times)
    longest = (LONGEST_FILLED_GAP + 1) * HOUR
    unusual = steps.astype(int) > np.maximum(cadences[:-1], cadences[1:])
    return [
        {
            "after": show(times[gap]),
            "before": show(times[gap + 1]),
            "hours_apart": float(steps[gap] / HOUR),
            "filled": bool(steps[gap] <= longest),
        }
        for gap in np.flatnonzero(unusual | (steps > longest))
    ]


def _drivers(paths: list[Path]) -> tuple[Facts | None, list[Path], list[str]]:
    """The drivers in these files, the files of no known kind, and the faults of damaged ones."""
    from jaxtec.io.drivers.forms import read_file
    from jaxtec.io.drivers.merging import merge
    from jaxtec.io.drivers.records import UnknownFormError
    from jaxtec.io.drivers.summary import summarize

    records, read, unknown, faults = [], [], [], []
    for path in paths:
        try:
            if path.is_dir() or _NOTES.search(path.name):
                raise UnknownFormError
            records += read_file(path)
            read.append(str(path))
        except UnknownFormError:
            unknown.append(path)
        except JaxtecError as error:
            faults.append(str(error))
    if not records:
        return None, unknown, faults
    return {"files": read, "summary": summarize(merge(records)).split("\n")}, unknown, faults
