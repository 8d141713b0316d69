import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.series import splits
from jaxtec.series.examples import Examples
from jaxtec.series.filling import between
from jaxtec.series.maps import MapSeries
from jaxtec.series.samples import WindowShape
from jaxtec.times import HOUR, Period
from jaxtec.windows import training_batches

START = np.datetime64("2020-01-01T00", "h")
GRID = Grid.regular(45, 90)


def clock_maps(hours, grid=GRID):
    """Every cell holds its map's hour, so that a window shows where it came from."""
    hours = np.asarray(hours)
    values = np.broadcast_to(hours[:, None, None], (len(hours), *grid.shape)).astype(np.float32)
    coords = {"time": START + hours * HOUR, "lat": list(grid.lat), "lon": list(grid.lon)}
    return xr.DataArray(values, coords, ("time", "lat", "lon"))


@given(st.lists(st.sampled_from([1, 1, 1, 1, 2, 3, 4, 5, 30]), min_size=1, max_size=60))
def test_windows_fill_short_gaps_for_input_only_and_never_cross_long_ones(steps):
    hours = np.cumsum([0, *steps])
    examples = Examples.of(MapSeries.of(clock_maps(hours)), None, WindowShape(6, 6, 4))

    def unbroken(origin):
        before, after = hours[hours <= origin - 5], hours[hours >= origin + 4]
        if not before.size or not after.size:
            return False
        return np.diff(hours[(hours >= before[-1]) & (hours <= after[0])]).max() <= 4

    origins = [hour for hour in hours if unbroken(hour)]
    assert ((examples.origins - START) // HOUR).tolist() == origins
    for index, origin in enumerate(origins):
        inputs, targets = examples.batch(np.array([index]))
        np.testing.assert_allclose(inputs.maps[0, :, 0, 0], origin + np.arange(-5, 1), atol=1e-4)
        leads = origin + np.arange(1, 5)
        expected = np.where(np.isin(leads, hours), leads, np.nan)
        np.testing.assert_array_equal(targets[0, :, 0, 0], expected)


def test_a_filled_hour_turns_its_neighbours_five_degrees_towards_each_other():
    grid = Grid.regular()
    before, after = np.random.default_rng(0).random((2, *grid.shape))
    expected = (np.roll(before, -1, -1) + np.roll(after, 1, -1)) / 2
    np.testing.assert_allclose(between(before, after, 1, 1, grid), expected)


def test_missing_cells_are_filled_in_the_history_and_stay_missing_as_targets():
    maps = clock_maps(range(12))
    maps[:, 1, 2] = np.nan
    inputs, targets = Examples.of(MapSeries.of(maps), None, WindowShape(6, 6, 4)).batch([0])
    np.testing.assert_array_equal(inputs.maps[0, :, 1, 2], np.arange(6))
    assert np.isnan(targets[0, :, 1, 2]).all()
    assert np.isfinite(targets).sum() == 4 * 11


def test_optional_context_repeats_a_later_day_and_is_marked_absent():
    series = MapSeries.of(clock_maps(range(48)))
    maps, present = series.history(START + 47 * HOUR, 72)
    assert present.tolist() == [False] * 24 + [True] * 48
    np.testing.assert_array_equal(maps[:, 0, 0], [*range(24), *range(48)])


def test_as_issued_starts_from_the_closing_map():
    series = MapSeries.of(clock_maps(range(60)), closing=clock_maps([24, 48]) + 0.5)
    examples = Examples.of(series, None, WindowShape(6, 6, 4)).issued()
    inputs = examples.inputs(np.arange(2))
    np.testing.assert_array_equal(inputs.maps[:, -2:, 0, 0], [[23, 24.5], [47, 48.5]])


@given(st.integers(100, 300), st.integers(1, 2), st.sampled_from(["chronological", "blocks"]))
def test_no_window_reads_a_map_of_another_part(count, step, kind):
    series = MapSeries.of(clock_maps(np.arange(count) * step))
    split = getattr(splits, kind)(series, (2, 1, 1))
    for part in split.values():
        own = (part.times - START) // HOUR
        for inputs, targets in Examples.of(part, None, WindowShape(6, 30, 4)).batches(64):
            used = np.concatenate([inputs.maps.ravel(), targets[np.isfinite(targets)]])
            assert np.isin(np.round(used) // step * step, own).all()
    times = np.concatenate([part.times for part in split.values()])
    assert len(np.unique(times)) == len(times)


def test_an_excluded_hour_between_two_maps_still_breaks_the_series():
    series = MapSeries.of(clock_maps(range(0, 24, 2)))
    cut = series.without([Period.parse("2020-01-01T11:00..2020-01-01T11:00")])
    assert len(cut) == 12
    assert len(cut.periods()) == 2


def test_parts_that_overlap_are_refused():
    days = {"train": "2020-01-01..2020-01-02", "validation": "2020-01-02", "test": "2020-01-03"}
    periods = {part: [Period.parse(text)] for part, text in days.items()}
    with pytest.raises(JaxtecError, match="share 24 maps"):
        splits.by_periods(MapSeries.of(clock_maps(range(96))), periods)


def test_an_epoch_holds_each_window_once_and_any_step_or_host_can_join_the_stream():
    examples = Examples.of(MapSeries.of(clock_maps(range(29))), None, WindowShape(6, 6, 4))

    def origins(count, **place):
        batches = training_batches(examples, 4, seed=3, **place)
        return np.array([next(batches).inputs.maps[:, -1, 0, 0] for _ in range(count)])

    whole = origins(10)
    assert sorted(whole[:5].ravel()) == list(range(5, 25))
    assert (whole[:5] != whole[5:]).any()
    np.testing.assert_array_equal(origins(3, start=7), whole[7:])
    np.testing.assert_array_equal(origins(10, host=1, hosts=2), whole[:, 2:])
