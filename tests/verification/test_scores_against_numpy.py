"""Every metric and group against its definition, worked out on all forecasts held in memory."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
import xarray as xr
from skimage.metrics import structural_similarity

from jaxtec.errors import JaxtecError
from jaxtec.forecasting.loading import load
from jaxtec.grid import Grid
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import Prediction, WindowShape
from jaxtec.series.simulation import simulate
from jaxtec.times import HOUR
from jaxtec.verification.contenders import Contender, common_samples, lineup
from jaxtec.verification.groups import Disturbance, Group
from jaxtec.verification.scoring import score
from jaxtec.verification.statistics import OF_FORECAST, OF_TRUTH, Truth

GRID = Grid.regular(15, 30)
LEVELS = {
    "all": (-np.inf, np.inf),
    "quiet": (-30, np.inf),
    "minor": (-50, -30),
    "moderate": (-100, -50),
    "severe": (-np.inf, -100),
    "stormy": (-np.inf, -30),
}


def drifting(batch):
    """Yesterday's maps with an error that grows with the lead."""
    day = batch.inputs(WindowShape()).maps[:, -24:]
    tec = day * (1 + np.linspace(0, 0.2, 24, dtype=np.float32)[:, None, None])
    return Prediction(tec, 0.1 * tec)


@pytest.fixture(scope="module")
def world():
    """Ten days across a new year, with missing cells and a missing map."""
    maps, drivers = simulate(10, GRID, seed=3)
    time = np.datetime64("2022-12-26", "ns") + np.arange(240) * HOUR
    maps, drivers = maps.assign_coords(time=time), drivers.assign_coords(time=time)
    maps.values[np.random.default_rng(0).random(maps.shape) < 0.003] = np.nan
    maps[130] = np.nan
    drivers.dst[150:153] = np.nan
    contenders = lineup([Contender("drifting", drifting, WindowShape())])
    samples = common_samples(contenders, MapSeries.of(maps), drivers)
    targets = samples.origins[:, None] + np.arange(1, 25) * HOUR
    rows = (targets - time[0]) // HOUR
    return {
        "contenders": contenders,
        "samples": samples,
        "truth": maps.values[rows].astype(float),
        "forecasts": [contender.predict(samples) for contender in contenders],
        "dst": drivers.dst.values[rows],
        "dst_at_origin": drivers.dst.values[rows[:, :1] - 1],
        "year": targets.astype("datetime64[Y]").astype(str),
        "scores": {area: score(contenders, samples, by_area=area) for area in (False, True)},
    }


def slope(maps):
    south = np.diff(maps, axis=-2, append=np.full_like(maps[..., :1, :], np.nan))
    return np.hypot(np.roll(maps, -1, -1) - maps, south)


def expected(world, group, by_area):
    lat = np.broadcast_to(np.array(GRID.lat)[:, None], GRID.shape)
    degrees = np.abs(GRID.magnetic_latitude() if "magnetic" in group.zone else lat)
    south, north = {"all": (0, 91), "low": (0, 30), "mid": (30, 60), "high": (60, 91)}[
        group.zone.removeprefix("magnetic-")
    ]
    weight = (degrees >= south) * (degrees < north) * (np.cos(np.radians(lat)) if by_area else 1)
    low, high = LEVELS[group.level]
    chosen = ((world["dst"] > low) & (world["dst"] <= high)) | (group.level == "all")
    chosen &= (world["year"] == group.year) | (group.year == "all")
    chosen &= (np.arange(1, 25) == group.lead) | (group.lead == 0)
    chosen &= np.isfinite(world["truth"]).any((2, 3))
    truth = world["truth"][chosen]
    (tec, rms), (persistence, _) = ((t[chosen], r[chosen]) for t, r in world["forecasts"])

    def mean(values):
        return np.nansum(values * weight) / np.sum(np.isfinite(values) * weight)

    error = tec - truth
    rmse = mean(error**2) ** 0.5
    pair = [xr.DataArray(values, dims=("time", "lat", "lon")) for values in (tec, truth)]
    return {
        "samples": chosen.sum(),
        "rmse": rmse,
        "mae": mean(abs(error)),
        "bias": mean(error),
        "skill": 1 - rmse / mean((persistence - truth) ** 2) ** 0.5,
        "r2": 1 - rmse**2 / mean((truth - mean(truth)) ** 2),
        "correlation": mean(xr.corr(*pair, "time").values),
        "gradient_rmse": mean((slope(tec) - slope(truth)) ** 2) ** 0.5,
        "spread_ratio": mean(rms**2 + 0 * truth) ** 0.5 / rmse,
        "within_1_rms": mean((abs(error) <= rms) + 0 * truth),
        "within_2_rms": mean((abs(error) <= 2 * rms) + 0 * truth),
    }


@pytest.mark.parametrize("by_area", [False, True])
def test_every_metric_in_crossed_groups(world, by_area):
    groups = [Group(level=level) for level in LEVELS]
    groups += [Group(lead=1), Group(zone="magnetic-mid", lead=24)]
    zones = ("low", "mid", "high", "magnetic-low", "magnetic-high")
    groups += [Group(year, "stormy", zone) for year, zone in product(("2022", "2023"), zones)]
    groups += [Group("2023", "quiet", "high", 7)]
    for group in groups:
        found = world["scores"][by_area].at(group)
        wanted = expected(world, group, by_area)
        assert found["samples"] == wanted.pop("samples") > 0
        if group.lead and group.level != "all":
            assert np.isnan(found["correlation"]).all()
            del wanted["correlation"]
        for name, value in wanted.items():
            assert found[name][0] == pytest.approx(value, rel=2e-5, abs=2e-5), (group, name)


def test_each_cell_has_its_own_scores(world):
    error = world["forecasts"][0].tec - world["truth"]
    maps = world["scores"][False].maps().sel(model="drifting")
    np.testing.assert_allclose(maps.rmse, np.nanmean(error**2, (0, 1)) ** 0.5, rtol=1e-5)
    stormy = world["scores"][False].maps("2023", "stormy").sel(model="drifting")
    chosen = (world["dst"] <= -30) & (world["year"] == "2023")
    np.testing.assert_allclose(stormy.bias, np.nanmean(error[chosen], 0), atol=1e-5)


@pytest.mark.parametrize("dst_at", ["origin", "minimum"])
def test_other_times_for_the_level(world, dst_at):
    dst = world["dst_at_origin"] if dst_at == "origin" else world["dst"].min(1, keepdims=True)
    observed = np.isfinite(world["truth"]).any((2, 3))
    scores = score(world["contenders"], world["samples"], dst_at=dst_at)
    assert scores.at(Group(level="intense"))["samples"] == (observed & (dst <= -100)).sum() > 0
    assert scores.at(Group(level="unknown"))["samples"] == (observed & np.isnan(dst)).sum() > 0


def test_storms_are_counted_once_however_many_samples_they_hold(world):
    dst = xr.full_like(world["samples"].drivers.dst, -29.9)
    dst[60:66], dst[80:84] = -100, -30  # one storm with two dips
    dst[200:205] = -50
    samples = common_samples(world["contenders"], world["samples"].series, dst.to_dataset())
    table = score(world["contenders"], samples).table.sel(year="all", zone="all", lead=0)
    assert table.storms.to_series().to_dict() == {
        **{"all": 2, "quiet": 0, "minor": 1, "moderate": 1, "severe": 1},
        **{"calm": 0, "stormy": 2, "intense": 1, "unknown": 0},
    }
    assert table.samples.sel(level="unknown") == 0
    assert table.rmse.sel(level="unknown").isnull().all()


def test_a_gap_in_dst_is_unknown_and_not_filled(world):
    times = world["samples"].drivers.time.values.astype("datetime64[h]")
    dst = Disturbance(world["samples"].drivers, times[0], times[-1] + HOUR).dst
    np.testing.assert_allclose(dst, [*world["samples"].drivers.dst.values, np.nan], rtol=1e-6)


@pytest.mark.parametrize("grid", [Grid.regular(), Grid.of(range(40, 49), range(7))])
def test_ssim_is_scikit_images(grid):
    maps = simulate(2, grid)[0].values
    truth, tec = maps[24:28], maps[:4] * 1.1 + np.random.default_rng(0).random(grid.shape, "f4")
    observed = Truth(truth, grid)
    ssim = observed.against(tec, tec)[OF_FORECAST.index("ssim")].sum(1)
    ssim /= observed.fields[OF_TRUTH.index("ssim_weight")].sum(1)
    theirs = [
        structural_similarity(y.astype(float), x.astype(float), data_range=np.ptp(y))
        for y, x in zip(truth, tec, strict=True)
    ]
    np.testing.assert_allclose(ssim, theirs, atol=1e-4)


def test_ssim_leaves_out_each_window_that_has_a_missing_cell(world):
    values = []
    for y, x in zip(world["truth"][:, 0], world["forecasts"][0].tec[:, 0], strict=True):
        if np.isfinite(y).any():
            span, filled = np.nanmax(y) - np.nanmin(y), np.nan_to_num(y)
            _, cells = structural_similarity(filled, x.astype(float), data_range=span, full=True)
            holes = np.lib.stride_tricks.sliding_window_view(np.isnan(y), (7, 7)).any((2, 3))
            values += cells[3:-3, 3:-3][~holes].tolist()
    found = world["scores"][False].at(Group(lead=1))["ssim"][0]
    assert found == pytest.approx(np.mean(values), abs=1e-5)


def test_the_studys_figure_interpolates_and_counts_the_seam_twice():
    maps = simulate(6, GRID)[0][::2]
    contenders = lineup([Contender("drifting", drifting, WindowShape())])
    samples = common_samples(contenders, MapSeries.of(maps), None)
    scores = score(contenders, samples, by_area=True)
    targets = xr.DataArray((samples.origins[:, None] + np.arange(1, 25) * HOUR).astype("M8[ns]"))
    truth = maps.interp(time=targets).values
    error = np.pad(drifting(samples).tec - truth, [(0, 0)] * 3 + [(0, 1)], "wrap")
    assert scores.all_hours()["rmse"][0] == pytest.approx(np.mean(error**2) ** 0.5, rel=1e-5)
    assert scores.all_hours()["mae"][0] == pytest.approx(np.abs(error).mean(), rel=1e-5)
    assert scores.at(Group(lead=3))["samples"] == 0
    assert scores.at()["samples"] == 12 * len(samples.origins)


@pytest.mark.parametrize("batch_size", [1, 7, 500])
def test_batch_size_changes_no_bit(world, batch_size):
    other = score(world["contenders"][:1] + lineup([]), world["samples"], batch_size=batch_size)
    exact = {"model": "drifting"}
    xr.testing.assert_equal(other.table.sel(exact), world["scores"][False].table.sel(exact))
    xr.testing.assert_equal(other.maps().sel(exact), world["scores"][False].maps().sel(exact))


def test_memory_does_not_follow_the_period():
    maps, contenders, peaks = simulate(16, Grid.regular(7.5, 15))[0], lineup([]), []
    for days in (4, 6, 16):  # the first one compiles
        samples = common_samples(contenders, MapSeries.of(maps[: 24 * days]), None)
        tracemalloc.start()
        score(contenders, samples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    forecasts_of_ten_days = 240 * 24 * maps[0].nbytes
    assert peaks[2] - peaks[1] < forecasts_of_ten_days / 8


def test_a_forecast_that_is_not_finite_is_an_error_and_not_a_gap(world):
    def broken(batch):
        tec, rms = drifting(batch)
        tec[:, 3, 2, 2] = np.nan
        return Prediction(tec, rms)

    with pytest.raises(JaxtecError, match=r"broken from 2022-12-27 23:00 is not finite"):
        score(lineup([Contender("broken", broken, WindowShape())]), world["samples"])


def test_flat_maps_on_a_small_region_give_no_made_up_scores():
    maps = xr.full_like(simulate(4, Grid.of([40, 45], [0, 5, 10]))[0], 7)
    contenders = lineup([load("recent-mean")])
    scores = score(contenders, common_samples(contenders, MapSeries.of(maps), None))
    found = scores.at()
    assert found["rmse"].tolist() == found["skill"].tolist() == [0, 0]
    assert np.isnan([found["r2"], found["ssim"], found["correlation"]]).all()
    assert scores.at(Group(zone="high"))["samples"] == 0


@pytest.mark.parametrize(("first", "step", "hour"), [(0, 1, 0), (0, 2, 0), (1, 2, 23)])
def test_as_issued_takes_each_days_last_map(first, step, hour):
    series = MapSeries.of(simulate(7, GRID)[0][first::step])
    origins = common_samples(lineup([]), series, None, as_issued=True).origins
    assert (origins.astype(int) % 24).tolist() == [hour] * 4
