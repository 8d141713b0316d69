import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxtec.times import DAY, HOUR
from jaxtec.verification.bootstrap import LEAST_BLOCKS, blocks_of, difference_of

START = np.datetime64("2023-01-01T00", "h")


def mean(totals):
    return totals[..., 1] / totals[..., 0]


def blocks(values):
    return np.stack([np.ones(len(values)), values], 1)


@given(days=st.integers(3, 2000), step=st.sampled_from([1, 2, 24]), hours=st.integers(1, 168))
def test_blocks_outlast_three_days_and_the_forecast(days, step, hours):
    labels = blocks_of(START + np.arange(0, 24 * days, step) * HOUR, hours)
    lengths = np.bincount(labels) * step
    assert (np.diff(labels) >= 0).all()
    assert lengths.min() >= 72
    assert len(lengths) == 1 or lengths.min() >= hours + 48
    assert len(lengths) <= 210


def test_no_block_spans_two_runs():
    run = START + np.arange(7 * 24) * HOUR
    labels = blocks_of(np.concatenate([run, run[:30] + 100 * DAY]), 24)
    assert np.bincount(labels).tolist() == [84, 84, 30]


def test_too_few_blocks_give_no_verdict():
    assert difference_of(blocks(np.ones(LEAST_BLOCKS - 1)), mean).significant is None
    assert difference_of(blocks(np.ones(LEAST_BLOCKS)), mean).significant is True


@pytest.mark.parametrize("count", [LEAST_BLOCKS, 12, 60])
def test_equal_models_are_called_different_about_one_time_in_twenty(count):
    draws = np.random.default_rng(0).standard_normal((600, count))
    rate = np.mean([difference_of(blocks(values), mean).significant for values in draws])
    assert 0.025 < rate < 0.08


def test_the_interval_of_many_blocks_is_students():
    values = np.random.default_rng(1).normal(1, 2, 100)
    theirs = stats.ttest_1samp(values, 0).confidence_interval()
    assert difference_of(blocks(values), mean)[1:] == pytest.approx(theirs, abs=0.03)
