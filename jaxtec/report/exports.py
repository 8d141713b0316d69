"""Scores as tidy CSV and as NetCDF."""

from itertools import product
from pathlib import Path

import pandas as pd
import xarray as xr

from jaxtec.io.paths import replacing
from jaxtec.verification.groups import ALL, LEVELS, ZONES, Group
from jaxtec.verification.scores import COUNTS, Scores
from jaxtec.verification.statistics import UNITS
from jaxtec.verification.summary import FORMAT_VERSION, judged


def write_scores_csv(scores: Scores, path: Path, simulated: bool) -> None:
    """A row for each model in each group. An empty group has no samples and blank metrics."""
    rows = scores.table[[*COUNTS, *UNITS]].to_dataframe(["model", *Group._fields]).reset_index()
    hindcasts = [contender.name for contender in scores.contenders if contender.hindcast]
    _write_csv(rows.assign(hindcast=rows.model.isin(hindcasts)), path, simulated)


def write_differences_csv(scores: Scores, reference: str, path: Path, simulated: bool) -> None:
    """Each model minus the reference: for each lead, and for each crossing of the other groups."""
    groups = [Group(*labels) for labels in product(scores.table.year.values, LEVELS, ZONES)]
    groups += [Group(lead=lead) for lead in range(1, scores.samples.hours + 1)]
    models = [name for name in scores.names if name != reference]
    rows = []
    for group in groups:
        found = scores.at(group)
        counts = [int(found[name]) for name in COUNTS]
        for model, metric in product(models if counts[0] else (), ("rmse", "mae")):
            difference = judged(scores, scores.difference(model, reference, metric, group))
            rows.append([model, reference, *group, *counts, metric, *difference.values()])
    columns = ["model", "reference", *Group._fields, *COUNTS, "metric", "difference"]
    _write_csv(
        pd.DataFrame(rows, columns=[*columns, "low", "high", "significant"]), path, simulated
    )


def write_scores_netcdf(scores: Scores, path: Path, simulated: bool) -> None:
    """The crossed table, and as `cell_rmse` and so on each metric by Dst level and grid cell."""
    cells = xr.concat([scores.maps(level=level).astype("float32") for level in LEVELS], "level")
    cells = cells.rename({name: f"cell_{name}" for name in UNITS}).transpose("model", ...)
    dataset = scores.table.merge(cells.assign_coords(level=list(LEVELS)))
    dataset["hindcast"] = "model", [int(bool(c.hindcast)) for c in scores.contenders]
    dataset.lat.attrs["units"], dataset.lon.attrs["units"] = "degrees_north", "degrees_east"
    dataset.attrs = {
        "title": "Forecast scores from jaxtec",
        "version": FORMAT_VERSION,
        "simulated": int(simulated),
        "area_weighted": int(scores.by_area),
        "dst_at": scores.dst_at,
    }
    packed = {name: {"zlib": True, "complevel": 1} for name in cells.data_vars}
    with replacing(path) as partial:
        dataset.to_netcdf(partial, engine="h5netcdf", encoding=packed)


def _write_csv(rows: pd.DataFrame, path: Path, simulated: bool) -> None:
    rows = rows.assign(lead=rows.lead.astype(str).replace("0", ALL), simulated=simulated)
    for column in {"model", "reference"} & set(rows):
        # A spreadsheet would run a name that starts like a formula.
        rows[column] = rows[column].astype(str).str.replace(r"^(?=[=+\-@\s])", "'", regex=True)
    with replacing(path) as partial:
        rows.to_csv(partial, index=False, float_format="%.7g")
