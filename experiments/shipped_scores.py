"""Errors and their predicted size on runs left out, as the model card's tables."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import erf

from experiments.results import table
from jaxtec.forecasting.forecaster import Forecaster
from jaxtec.series.examples import Examples
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import Inputs, Prediction
from jaxtec.verification.groups import ZONES, cell_weights

SUMS = ("cells", "error_squared", "error_size", "rms_squared", "within_1", "within_2", "crps")
NO_DRIVERS = "shipped, no drivers"
# Hours for which each model is scored.
_REACH = {"shipped": 72, "persistence": 72, NO_DRIVERS: 24, "spectral": 24, "recent-mean": 24}
_LATER_DAYS_EVERY = 5  # origins; neighbouring ones add little but time
_LEADS = (1, 2, 4, 6, 12, 24, 48, 72)


def gaussian_crps(error: np.ndarray, rms: np.ndarray) -> np.ndarray:
    """The continuous ranked probability score of a normal distribution, in TECU."""
    z = error / rms
    return rms * (z * erf(z / 2**0.5) + (2**0.5 * np.exp(-(z**2) / 2) - 1) / np.pi**0.5)


def score_run(
    models: dict[str, Forecaster], series: MapSeries, drivers: xr.Dataset | None
) -> xr.DataArray:
    """Sums on (start, model, sum, lead, zone), from every origin and from midnights as issued."""
    ordinary = Examples.of(series, drivers, models["shipped"].shape)
    zones = cell_weights(series.grid, by_area=False).T
    totals = np.zeros((2, len(_REACH), len(SUMS), 72, len(ZONES)))
    for of_start, examples in zip(totals, (ordinary, ordinary.issued()), strict=True):
        for index, (inputs, targets) in enumerate(examples.batches(1)):
            far = examples.as_issued[index] or index % _LATER_DAYS_EVERY == 0
            for total, (name, reach) in zip(of_start, _REACH.items(), strict=True):
                hours = reach if far else 24
                leads = np.flatnonzero(np.isfinite(targets[0, :hours]).any((1, 2)))
                tec, rms = (x[0, leads] for x in _forecast(models, name, inputs, series, hours))
                error, rms = (x.reshape(len(leads), -1) for x in (tec - targets[0, leads], rms))
                fields = _fields(error, rms, in_full=name == "shipped")
                total[: len(fields), leads] += fields @ zones
    axes = {
        "start": ["ordinary", "issued"],
        "model": list(_REACH),
        "sum": list(SUMS),
        "lead": np.arange(1, 73),
        "zone": list(ZONES),
    }
    return xr.DataArray(totals, axes, attrs={"origins": (len(ordinary), len(ordinary.issued()))})


def _forecast(
    models: dict[str, Forecaster], name: str, inputs: Inputs, series: MapSeries, hours: int
) -> Prediction:
    model = models["shipped" if name == NO_DRIVERS else name]
    recent = np.s_[:, -model.shape.context :]
    drivers = inputs.drivers[..., : len(model.shape.drivers)]
    inputs = inputs._replace(
        maps=inputs.maps[recent],
        present=inputs.present[recent],
        drivers=np.full_like(drivers, np.nan) if name == NO_DRIVERS else drivers,
    )
    return model.predict(inputs, series.grid, hours)


def _fields(error: np.ndarray, rms: np.ndarray, in_full: bool) -> np.ndarray:
    size = np.abs(error)
    fields = [np.ones_like(error), error**2, size, rms**2]
    if in_full:
        fields += [size <= rms, size <= 2 * rms, gaussian_crps(error, rms)]
    return np.where(np.isfinite(error), np.stack(fields), 0)


def metrics(sums: xr.DataArray, first: int = 1, last: int = 24) -> xr.Dataset:
    """Pooled over these leads; NaN where nothing was scored."""
    total = sums.sel(lead=slice(first, last)).sum("lead").to_dataset("sum")
    mean = total / total.cells.where(total.cells > 0)
    rmse = np.sqrt(mean.error_squared)
    return mean.assign(
        rmse=rmse,
        skill=100 * (1 - rmse / rmse.sel(model="persistence", drop=True)),
        ratio=np.sqrt(mean.rms_squared) / rmse,
        within_1=100 * mean.within_1,
        within_2=100 * mean.within_2,
    )


def tables(scores: dict[str, xr.DataArray], left_out: Sequence[str]) -> str:
    """Means and pooled figures are over the runs in `left_out`; the others follow them."""
    sums = xr.concat(scores.values(), "run").assign_coords(run=list(scores))
    whole = sums.sel(zone="all")

    def column(
        metric: str, model: str = "shipped", start: str = "ordinary", day: int = 1
    ) -> xr.DataArray:
        return metrics(whole.sel(start=start), 24 * day - 23, 24 * day)[metric].sel(model=model)

    def by_run(title: str, columns: dict[str, tuple[xr.DataArray, int]]) -> str:
        def row(name: str, runs: Sequence[str]) -> list[str]:
            return [
                name,
                *(_cell(x.sel(run=runs).mean(), digits) for x, digits in columns.values()),
            ]

        rows = [row(run, [run]) for run in scores]
        rows.insert(len(left_out), row("**Mean**", left_out))
        return f"{title}\n\n{table(['Run', *columns], rows)}"

    def skills(start: str) -> dict[str, tuple[xr.DataArray, int]]:
        origins = [score.origins[start == "issued"] for score in scores.values()]
        return {
            "Origins": (xr.DataArray(origins, {"run": list(scores)}), 0),
            "Persistence RMSE": (column("rmse", "persistence", start), 2),
            "RMSE": (column("rmse", start=start), 2),
            "Skill": (column("skill", start=start), 1),
            "Without drivers": (column("skill", NO_DRIVERS, start), 1),
            "Spectral prior": (column("skill", "spectral", start), 1),
            "`recent-mean`": (column("skill", "recent-mean", start), 1),
        }

    later = {
        f"Day {day}{label}": (column("skill", start=start, day=day), 1)
        for start, label in (("ordinary", ""), ("issued", " as issued"))
        for day in (2, 3)
    }
    spread = {
        "Ratio": (column("ratio"), 2),
        "Without drivers": (column("ratio", NO_DRIVERS), 2),
        "As issued": (column("ratio", start="issued"), 2),
        "Within 1": (column("within_1"), 1),
        "Within 2": (column("within_2"), 1),
        "CRPS": (column("crps"), 2),
        "MAE": (column("error_size"), 2),
        "Ratio of `persistence`": (column("ratio", "persistence"), 2),
    }
    pooled = sums.sel(run=left_out, start="ordinary").sum("run")
    return "\n\n".join(
        [
            by_run("First day, from every origin", skills("ordinary")),
            by_run("First day, as issued", skills("issued")),
            by_run("Skill on later days", later),
            by_run("Uncertainty on the first day", spread),
            _by_zone_and_lead(pooled),
        ]
    )


def _by_zone_and_lead(pooled: xr.DataArray) -> str:
    by_lead = [metrics(pooled, lead, lead).sel(model="shipped") for lead in range(1, 73)]
    leads = xr.concat(by_lead, "lead").assign_coords(lead=pooled.lead)
    rows = [
        [zone, *(_cell(ratio.sel(lead=lead), 2) for lead in _LEADS), _range(ratio)]
        for zone in ZONES
        for ratio in [leads.ratio.sel(zone=zone)]
    ]
    skill = leads.skill.sel(zone="all")
    rows.append(["Skill, all zones", *(_cell(skill.sel(lead=lead), 1) for lead in _LEADS), ""])
    header = ["Zone", *(f"+{lead} h" for lead in _LEADS), "All 72 leads"]
    return f"Ratio by zone and lead, pooled over runs\n\n{table(header, rows)}"


def _range(values: xr.DataArray) -> str:
    return f"{_cell(values.min(), 2)} to {_cell(values.max(), 2)}"


def _cell(value: xr.DataArray, digits: int) -> str:
    return "" if np.isnan(value) else f"{float(value):.{digits}f}"
