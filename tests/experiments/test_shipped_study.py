import numpy as np
import pytest
import xarray as xr

import jaxtec
from experiments import shipped, shipped_scores
from jaxtec.grid import Grid
from jaxtec.series.simulation import simulate
from jaxtec.times import DAY


def test_the_crps_is_the_integral_that_defines_it():
    from scipy.stats import norm

    values = np.linspace(-40, 40, 400_001)
    integral = np.trapezoid((norm.cdf(values, 0, 2) - (values >= 3)) ** 2, values)
    assert shipped_scores.gaussian_crps(np.array(3.0), np.array(2.0)) == pytest.approx(
        integral, 1e-3
    )


def test_each_run_is_scored_by_a_fit_that_has_not_seen_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(shipped, "BASELINES", ("persistence", "recent-mean"))
    runs = {}
    for seed, name in enumerate(["early", "late"]):
        maps = simulate(6, Grid.regular(20, 30), seed)[0][::2].drop_attrs()
        runs[name] = maps.assign_coords(time=maps.time + 100 * seed * DAY)
        (tmp_path / name).mkdir()
        runs[name].to_netcdf(tmp_path / name / "maps.nc", engine="h5netcdf")
    small = ["--config.prior.waves=4", "--config.prior.hidden=8", "--config.prior.steps=120"]
    folders = [str(tmp_path / name) for name in runs]
    assert shipped.main([*folders, f"--out={tmp_path}", f"--weights={tmp_path}", *small]) == 0

    assert len(jaxtec.load(tmp_path / "shipped.safetensors").seen) == 2
    assert (tmp_path / "forecast.png").stat().st_size < 300_000
    fold, maps = jaxtec.load(tmp_path / "shipped/without-late"), runs["late"]
    assert not any(period.holds(maps.time.values).any() for period in fold.seen)

    origins = maps.time.values[24:-12]
    errors = xr.concat([fold.forecast(maps, origin=at).tec - maps for at in origins], "time")
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("| late"))
    count, _, rmse = map(float, row.split("|")[2:5])
    assert count == len(origins)
    assert rmse == pytest.approx(float((errors**2).mean() ** 0.5), abs=0.006)
