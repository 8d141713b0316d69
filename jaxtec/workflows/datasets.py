"""From a config's data section to the series that train, validate and test a model."""

import hashlib
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from ml_collections import ConfigDict

from jaxtec.errors import JaxtecError, unknown_choice
from jaxtec.forecasting.fields import series_for
from jaxtec.io.drivers import open_drivers
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.fields import open_fields
from jaxtec.io.maps import open_archive
from jaxtec.series import splits
from jaxtec.series.drivers import known_at
from jaxtec.series.fields import FieldSeries, step_of
from jaxtec.series.maps import MapSeries
from jaxtec.series.simulation import simulate
from jaxtec.series.splits import PARTS, Split
from jaxtec.times import Period, inside, parse_time

if TYPE_CHECKING:
    from jaxtec.forecasting.forecaster import Forecaster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    split: Split
    drivers: xr.Dataset | None = None
    simulated: bool = False

    def known(self, part: str, names: Sequence[str]) -> np.ndarray:
        """These drivers as known at each map of a part, NaN if unknown: (time, driver)."""
        return known_at(self.drivers, names, self.split[part].times)

    def digests(self, driver_names: Sequence[str]) -> dict[str, str]:
        """Tell a run's data from any other, wherever its files are kept."""
        digests = {}
        for part, series in self.split.items():
            maps = [series.times, series.checksums]
            drivers = [np.nan_to_num(self.known(part, driver_names), nan=-1)]
            for kind, arrays in (("maps", maps), ("drivers", drivers)):
                digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays))
                digests[f"{part} {kind}"] = digest.hexdigest()[:16]
        return digests


def load_dataset(config: ConfigDict, continued: "Forecaster | None" = None) -> Dataset:
    """`continued` is the model, if any, whose training goes on with this data."""
    data = config.data
    paths = [item for part in PARTS for item in items(data[part]) if not is_period(item)]
    paths += items(data.maps)
    if paths:
        fields = data.kind == "fields"
        series = _fields(paths, data, _wanted(data), continued) if fields else _maps(paths)
        drivers = open_drivers(items(data.drivers)) if items(data.drivers) else None
        if isinstance(series, FieldSeries):
            series.require_dates_for(drivers)
        simulated = bool(series.source.attrs.get("simulated"))
    elif data.drivers or data.kind == "fields":
        why = "data.drivers is set" if data.drivers else "Only TEC can be simulated"
        raise JaxtecError(f"{why}, but data.maps is not set. Add --config.data.maps=PATH.")
    else:
        maps, drivers = simulate(data.simulated_days)
        series, simulated = MapSeries.of(maps), True
    if not series:
        raise JaxtecError("No map is on a whole hour with half of its cells. See `jaxtec info`.")
    return Dataset(_split(series, data), drivers, simulated)


def driver_names(setting: str) -> tuple[str, ...]:
    """The names in `data.driver_names`: a comma-separated list, or a file that holds them."""
    names = re.findall(r"[^\s,;\"']+", re.sub(r"#.*", "", _driver_list(setting)).lower())
    return tuple(dict.fromkeys(name for name in names if name != "none"))


def selection_periods(setting: str) -> list[Period]:
    """The maps on which `jaxtec select-drivers` chose a list. It notes them in comments."""
    noted = re.findall(r"#\s*(\d{4}-[\d:T-]+\.\.\d{4}-[\d:T-]+)", _driver_list(setting))
    return list(map(Period.parse, noted))


def _driver_list(setting: str) -> str:
    if not re.search(r"[/\\.]", setting):
        return setting
    try:
        return Path(setting).expanduser().read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise JaxtecError(
            f"data.driver_names takes names such as f107,dst, or a UTF-8 text file of them: {error}"
        ) from None


def usable_drivers(dataset: Dataset, names: Sequence[str]) -> tuple[str, ...]:
    """Those of `names` that the training part has values for."""
    choices = {*CATALOGUE, *map(str, dataset.drivers or ())}
    for name in names:
        if name not in choices:
            raise unknown_choice("driver", name, choices)
    present = np.isfinite(dataset.known("train", names)).any(0)
    return tuple(name for name, has_values in zip(names, present, strict=True) if has_values)


def _maps(paths: list[str]) -> MapSeries:
    try:
        archive = open_archive(paths)
    except JaxtecError as error:
        other = re.search(r"\.(nc4?|h5|zarr)\b", str(error))
        hint = " For other fields than TEC, add --config.data.kind=fields." if other else ""
        raise JaxtecError(f"{error}{hint}") from None
    if not all(file.contents.product.observed for file in archive.files):
        raise JaxtecError("The maps are predictions. Train on final or rapid maps.")
    return MapSeries.of(archive.maps, archive.closing)


def _fields(
    paths: list[str],
    data: ConfigDict,
    wanted: Sequence[Period] = (),
    continued: "Forecaster | None" = None,
) -> FieldSeries:
    fields = open_fields(paths, data.variables)
    if continued and (layout := continued.predictor.fields) and layout.y is None:
        # A model file without coordinates keeps its own way of reading seams and axes.
        series = series_for(continued, fields)
        return replace(series, layout=replace(series.layout, y=None, x=None))
    step, used = step_of(fields), inside(wanted, fields.time.values)
    if used.any() and fields.attrs["dated"]:
        fields = fields[used]
    return FieldSeries.of_fields(fields, data.padding, step)


def _wanted(data: ConfigDict) -> list[Period]:
    """The periods of the parts, if they are all that a run uses."""
    named = [item for part in PARTS for item in items(data[part])]
    complete = all(items(data[part]) for part in PARTS) and all(map(is_period, named))
    return list(map(Period.parse, named)) if complete else []


def _split(series: MapSeries, data: ConfigDict) -> Split:
    """Parts that the user has named take their periods, and the others share what is left."""
    excluded = _periods(data.exclude, data)
    named = {part: _periods(data[part], data) for part in PARTS}
    if not named["test"] and (published := series.source.attrs.get("test_from")):
        named["test"] = [Period(parse_time(published), series.times[-1])]
    taken = [*excluded, *(period for periods in named.values() for period in periods)]
    split = splits.by_periods(series.without(excluded), named)
    shares = [0 if named[part] else share for part, share in zip(PARTS, data.shares, strict=True)]
    if not any(shares):
        return split
    if data.split == "blocks":
        blocks = splits.blocks(series, data.block_days)
        rest = {part: blocks[part].without(taken) for part in PARTS}
    else:
        rest = splits.chronological(series.without(taken), shares)
    return {part: (split if named[part] else rest)[part] for part in PARTS}


def _periods(setting: str, data: ConfigDict) -> list[Period]:
    periods = []
    for item in items(setting):
        if is_period(item):
            periods.append(Period.parse(item))
        else:
            series = _fields([item], data) if data.kind == "fields" else _maps([item])
            periods += series.periods()
    return periods


def is_period(item: str) -> bool:
    return bool(re.fullmatch(r"\d[\d\s:./+TZU-]*", item, re.I)) and not Path(item).exists()


def items(setting: str) -> list[str]:
    return [item.strip() for item in setting.split(",") if item.strip()]
