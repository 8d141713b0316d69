"""A folder of finished predictions as a model, and whether a comparison with it is fair."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.model_file import FILE_NAME
from jaxtec.grid import Grid, resample
from jaxtec.io.ionex.reading import is_ionex
from jaxtec.io.maps import MapArchive
from jaxtec.io.maps.cache import MapFile
from jaxtec.io.maps.contents import Contents
from jaxtec.io.maps.finding import listed, require_maps
from jaxtec.io.maps.products import UNKNOWN_CENTRE, identify
from jaxtec.io.packing import read_start
from jaxtec.io.paths import find_files
from jaxtec.series.samples import Prediction, WindowShape
from jaxtec.times import DAY, HOUR, show
from jaxtec.verification.contenders import Contender, Samples

_LONGEST_LEAD = 168
# When CODE publishes, for files whose header gives no time: after the origin, or the last map.
_MORNING = np.timedelta64(380, "m")
_DELAYS = {"rapid": _MORNING, "final": 4 * DAY}


def holds_predictions(spec: str) -> bool:
    """Whether a `--model` names IONEX files, as opposed to a work directory or model file."""
    if spec.startswith(("only:", "cache:")):
        return True
    if any((Path(spec).expanduser() / name).exists() for name in (FILE_NAME, "checkpoints")):
        return False
    try:
        return any(is_ionex(read_start(path)) for path in find_files(spec))
    except JaxtecError:
        return False


def open_predictions(spec: str) -> Contender:
    """The files of one product, each a forecast from its own origin."""
    files = require_maps(spec)
    _require_one_prediction(spec, files)
    by_origin: dict[np.datetime64, list[MapFile]] = {}
    # Of two files for one origin and hour, the one read last counts: let that be the first issued.
    for file in sorted(files, key=lambda file: _issue_time(file.contents), reverse=True):
        if len(_leads(file.contents, _LONGEST_LEAD)[0]):
            by_origin.setdefault(origin_of(file.contents), []).append(file)
    if not by_origin:
        raise JaxtecError(
            f"{spec} holds no map on a whole hour from 1 to {_LONGEST_LEAD} h after its origin. "
            "Give a folder of predicted IONEX files."
        )

    def predict(batch: Samples) -> Prediction:
        grid = batch.series.grid
        fields = np.full((2, len(batch.origins), batch.hours, *grid.shape), np.nan, np.float32)
        for row, origin in enumerate(batch.origins):
            for file in by_origin[origin]:
                Grid.of(*file.contents.axes).require_cover(grid)
                rows, leads = _leads(file.contents, batch.hours)
                maps = np.empty((len(rows), *file.shape), np.float32)
                for name, field in zip(Prediction._fields, fields, strict=True):
                    if len(rows):
                        file.read(name, rows, maps)
                    field[row, leads - 1] = resample(maps, file.contents.axes, (grid.lat, grid.lon))
        return Prediction(*fields)

    reach = max(_leads(file.contents, _LONGEST_LEAD)[1].max(initial=0) for file in files)
    return Contender(
        name=_name(spec, files[0]),
        predict=predict,
        shape=WindowShape(history=1, context=1, horizon=int(reach)),
        simulated=any(file.contents.simulated for file in files),
        grid=Grid.of(*files[0].contents.axes),
        issued={
            origin: min(_issue_time(file.contents) for file in same)
            for origin, same in sorted(by_origin.items())
        },
    )


def origin_of(contents: Contents) -> np.datetime64:
    """jaxtec's files state their origin. Others start from the midnight before they were made,
    which the product's name gives (c2p and P1D: a day before the day covered), or the header."""
    if contents.provenance:
        return contents.provenance.origin.astype("datetime64[h]")
    day = contents.times.min().astype("datetime64[D]")
    if named := re.fullmatch(r"\w(\d)p|p(\d)d", contents.product.code):
        day -= (int(named[1]) - 1 if named[1] else int(named[2])) * DAY
    elif contents.created is not None:
        day = min(day, contents.created.astype("datetime64[D]"))
    return day.astype("datetime64[h]")


def label_hindcasts(
    contenders: Sequence[Contender], samples: Samples, archive: MapArchive
) -> list[Contender]:
    """Marks each model that is run here on inputs which appeared after a prediction's issue."""
    finished = [contender.issued for contender in contenders if contender.issued]
    if not finished:
        return list(contenders)
    published = np.array([_publication_time(file.contents) for file in archive.files])
    chosen, replaced = archive.chosen, archive.replaced

    def reason(shape: WindowShape) -> str:
        for origin in samples.origins:
            hours = slice(
                *chosen.times.searchsorted([origin - shape.context * HOUR, origin], "right")
            )
            used = chosen.files[hours].copy()
            if len(closing := replaced.files[replaced.times == origin]):
                used[-1] = closing[0]
            issue, newest = min(times[origin] for times in finished), used[published[used].argmax()]
            if published[newest] > issue:
                return (
                    f"the prediction from {show(origin)} was issued at {show(issue)} UT, and "
                    f"{archive.files[newest].path.name} did not appear until about "
                    f"{show(published[newest])}. Rapid maps allow a fair comparison."
                )
        if samples.drivers is not None and any(name in samples.drivers for name in shape.drivers):
            return "driver archives are completed and revised later. Leave out --drivers."
        return ""

    return [c if c.issued else replace(c, hindcast=reason(c.shape)) for c in contenders]


def _leads(contents: Contents, hours: int) -> tuple[np.ndarray, np.ndarray]:
    """The file's rows at whole leads from 1 to `hours`, and those leads."""
    leads = (contents.times - origin_of(contents)) / HOUR
    rows = np.flatnonzero((leads >= 1) & (leads <= hours) & (leads % 1 == 0))
    return rows, leads[rows].astype(int)


def _issue_time(contents: Contents) -> np.datetime64:
    """Someone else's file that is dated after its last map was rewritten, not issued, then."""
    made = contents.created
    if made is not None and (contents.provenance or made < contents.times.max()):
        return made
    return origin_of(contents) + _MORNING


def _publication_time(contents: Contents) -> np.datetime64:
    last = contents.times.max()
    if contents.created is not None and contents.created >= last:
        return contents.created
    return last + _DELAYS[contents.product.kind]


def _require_one_prediction(spec: str, files: list[MapFile]) -> None:
    # An unmarked file is whatever its user says it is, but an analysis centre's name is not.
    analyses = [
        file.path.name
        for file in files
        if file.contents.product.observed and _has_igs_name(file) and not _made_ahead(file.contents)
    ]
    if analyses:
        raise JaxtecError(
            f"--model {spec} holds observed maps ({listed(analyses)}), not predictions. Give those "
            f"as MAPS; from a mixed folder, only:predicted:{spec} takes the predictions."
        )
    if len(products := sorted({str(file.contents.product) for file in files})) > 1:
        raise JaxtecError(
            f"--model {spec} mixes the products {', '.join(products)}. "
            f"Give each as its own model, as in --model only:{products[0]}:{spec}."
        )


def _made_ahead(contents: Contents) -> bool:
    return contents.created is not None and bool(contents.created < contents.times.max())


def _has_igs_name(file: MapFile) -> bool:
    return identify(file.path.name, "", []).centre != UNKNOWN_CENTRE


def _name(spec: str, file: MapFile) -> str:
    folder = Path(spec).expanduser()
    return folder.resolve().name if folder.is_dir() else str(file.contents.product)
