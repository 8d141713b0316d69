import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError
from jaxtec.series.drivers import known_at, model_units, note_missing

START, HOURS = np.datetime64("2023-04-20T00"), 240
BLOCKS = {"dst": 1, "kp": 3, "f107": 24, "own_hourly": 1, "own_daily": 24}
NAMES = list(BLOCKS)


def at(hours):
    return START + np.array(hours).astype("m8[h]")


def random_drivers(seed, gaps=0.0):
    random = np.random.default_rng(seed)
    variables = {}
    for name, block in BLOCKS.items():
        values = random.uniform(1, 9, HOURS // block).astype(np.float32)
        values[random.random(len(values)) < gaps] = np.nan
        variables[name] = ("time", np.repeat(values, block))
    return xr.Dataset(variables, {"time": at(range(HOURS))})


@given(st.integers(0, 999), st.sampled_from([0, 0.5, 0.9]), st.integers(-5, HOURS + 90))
def test_known_values_match_a_plain_search(seed, gaps, now):
    drivers = random_drivers(seed, gaps)
    for name in ("dst", "kp", "f107", "own_daily"):
        block, values, expected = BLOCKS[name], drivers[name].values, np.nan
        for end in range(block, HOURS + 1, block):
            if 0 <= now - end <= max(6, 3 * block) and not np.isnan(values[end - 1]):
                expected = values[end - 1]
        assert_array_equal(known_at(drivers, [name], at([now])), [[expected]])


@given(st.integers(0, 999), st.sampled_from([0, 0.5]), st.integers(1, HOURS - 1))
def test_what_is_not_yet_knowable_changes_nothing(seed, gaps, origin):
    drivers, other = random_drivers(seed, gaps), random_drivers(seed + 1, gaps)
    times = at(range(origin + 1))
    rewritten = drivers.copy(deep=True)
    for name, block in BLOCKS.items():
        rewritten[name][origin // block * block :] = other[name][origin // block * block :]
        rewritten[name][origin:] = other.dst[origin:]  # nor does the cadence of later rows count
    expected = known_at(drivers, NAMES, times)
    assert_array_equal(known_at(rewritten, NAMES, times), expected)
    assert_array_equal(known_at(drivers, NAMES, at(range(HOURS)))[: origin + 1], expected)


def test_each_value_counts_as_soon_as_its_block_ends():
    drivers = random_drivers(0)
    known = known_at(drivers, NAMES, at([[48, 50]]))
    rows = {name: [47, 49 if block == 1 else 47] for name, block in BLOCKS.items()}
    assert_array_equal(known[0].T, [drivers[name][rows[name]] for name in NAMES])


def test_datasets_that_users_build():
    drivers, noon = random_drivers(0), at([36])
    expected = known_at(drivers, NAMES, noon)
    assert_array_equal(known_at(drivers.isel(time=slice(None, None, -1)), NAMES, noon), expected)
    daily = drivers.resample(time="1D").mean()
    assert known_at(daily, ["dst"], noon) == daily.dst.values[0]
    minutes = xr.Dataset(
        {"dst": ("time", np.ones(99))}, {"time": START + np.arange(99).astype("m8[m]")}
    )
    assert known_at(minutes, ["dst"], at([1])) == 1
    with pytest.raises(JaxtecError, match="coordinate 'time'"):
        known_at(drivers.rename(time="date"), NAMES, noon)


def test_the_user_is_told_what_is_stale_or_absent(caplog):
    drivers = random_drivers(0)
    assert note_missing(drivers, NAMES, at(HOURS + 6)) == []
    assert not caplog.text
    assert note_missing(drivers, ["dst", "f107", "au"], at(HOURS + 7)) == ["dst", "au"]
    assert "dst (last given for 2023-04-29 23:00); au (not given)" in caplog.text
    assert note_missing(drivers, ["f107"], at(12)) == ["f107"]
    assert "no value known yet" in caplog.text


def test_model_units_take_logarithms_of_heavy_tails_only():
    values = np.array([[-213, 400, 1e-6, -5], [np.nan] * 4], np.float32)
    scaled = model_units(values, ["dst", "ap", "xray", "own"])
    assert_allclose(scaled, [[-213, np.log(401), np.log(101), -5], [np.nan] * 4], rtol=1e-6)
