import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from statsmodels.stats.dist_dependence_measures import distance_correlation

from jaxtec.errors import JaxtecError
from jaxtec.grid import Grid
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.omni import WORDS
from jaxtec.selection import steps
from jaxtec.selection.importance import count_retained, target_values
from jaxtec.selection.priorities import BUILT_IN, read_priorities
from jaxtec.selection.redundancy import Dependence, dependence
from jaxtec.selection.sample import blocked_folds, forward_folds
from jaxtec.series.examples import Batch
from jaxtec.series.samples import Inputs
from jaxtec.times import HOUR


@pytest.mark.parametrize(
    ("shares", "count"),
    [
        ([50, 30, 10, 6, 4], 4),  # 90 % after three, and one more
        ([50, 35, 10, 3, 2], 4),  # exactly 85 % does not exceed the cut
        ([90, 5, 5], 2),
        ([60, 40], 2),
        ([100, 0], 1),  # a driver that no tree used is no candidate
        ([0, 0], 0),
    ],
)
def test_the_cut_keeps_one_more(shares, count):
    assert count_retained(np.array(shares, float), 0.85) == count


@given(st.lists(st.sampled_from([1, 1, 2, 30]), min_size=400, max_size=400))
def test_folds_keep_two_days_apart(gaps):
    origins = np.datetime64("2020-01-01T00") + np.cumsum(gaps) * HOUR
    forward, blocked = list(forward_folds(origins)), list(blocked_folds(origins))
    assert len(forward) == 5
    for fitted, scored in forward:
        assert origins[scored].min() - origins[fitted].max() >= 48 * HOUR
    for fitted, scored in blocked:
        assert np.abs(origins[fitted, None] - origins[scored]).min() >= 72 * HOUR
    assert np.concatenate([scored for _, scored in blocked]).tolist() == list(range(400))


@pytest.mark.parametrize("target", ["persistence-error", "persistence-rmse", "tec"])
def test_targets_by_magnetic_zone(target):
    grid, random = Grid.regular(20, 60), np.random.default_rng(0)
    maps = random.uniform(5, 50, (6, 72, *grid.shape))
    maps[:, 48::2] = np.nan  # a 2-hourly product
    batch = Batch(Inputs(maps[:, :48], *[None] * 4), maps[:, 48:])
    high = np.abs(grid.magnetic_latitude()) >= 60
    last, ahead = maps[:, 24:48][..., high], maps[:, 49::2][..., high]
    errors = (ahead - last[:, 1::2]) / last.mean((1, 2), keepdims=True)
    expected = {
        "persistence-error": errors.mean((1, 2)),
        "persistence-rmse": np.sqrt((errors**2).mean((1, 2))),
        "tec": ahead.mean((1, 2)),
    }[target]
    found = target_values(target, batch, grid)[:, 2]
    np.testing.assert_allclose(found, (expected - expected.mean()) / expected.std(), atol=1e-4)


def test_correlations_match_other_libraries():
    random = np.random.default_rng(0)
    one = random.normal(size=200).round(1)
    other = one**2 + 0.3 * one + random.normal(0, 0.2, 200)
    expected = spearmanr(one[9:], other[9:]).statistic, distance_correlation(one[9:], other[9:])
    one[:9] = np.nan
    assert dependence(one, other) == pytest.approx(expected)
    assert dependence(other, 0 * other) == (0, 0)


def test_the_table_decides_among_copies_and_within_a_process():
    table = read_priorities(BUILT_IN)
    names = ["ssn", "ae", "al", "mine", "twin", "density", "pressure", "f107"]
    ranked = [steps.Candidate(name, 1, table.get(name), None) for name in names]
    ranked[-1].drop("importance", "")
    links = {(one, other): Dependence(0, 0.1) for one in names for other in names}
    links["ssn", "f107"], links["ae", "al"] = Dependence(0.9, 0.9), Dependence(-0.9, 0.5)
    links["mine", "twin"] = Dependence(0, 0.85)
    finalists = steps._prefer(steps._group(ranked, links, 0.8), table, links)
    assert [candidate.name for candidate in finalists] == ["f107", "ae", "mine", "pressure"]
    assert {c.name: c.dropped_at for c in ranked if c.dropped_at} == {
        "ssn": "priority",
        "al": "redundancy",
        "twin": "redundancy",
        "density": "priority",
    }


def test_the_built_in_table_covers_omni2_and_leads_with_the_studys_five():
    table = read_priorities(BUILT_IN)
    assert set(WORDS) <= set(table) <= set(CATALOGUE)
    leaders = {process: name for name, process in reversed(table.items())}
    assert list(leaders.values())[:-6:-1] == ["f107", "dst", "au", "speed", "alpha_ratio"]


@pytest.mark.parametrize(
    "text",
    [
        "Sun: f107, ssn\nMine: my_index\n",
        "\ufeff# note\r\n\r\nSun :\tF10.7 ; Sunspot number, # best first\r\nMine: My index\r\n",
        "Sun: f107 SSN\nMine: 'my_index',\nsun: f107\nEmpty:\n",
    ],
)
def test_a_table_as_people_type_it(tmp_path, text):
    (path := tmp_path / "table.txt").write_bytes(text.encode())
    found = read_priorities(path, ["my_index"])
    assert list(found.items()) == [("f107", "Sun"), ("ssn", "Sun"), ("my_index", "Mine")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# a\nSun: f170", "line 2.*Did you mean 'f107'"),
        (b"Sun,f107", "line 1.*colon"),
        (b"Sun: f107\nStorm: dst, f107", "line 2.*under 'Sun' too"),
        (b"Sun: f107 Storm: dst", "line 1.*one process"),
        ("Sun: f107".encode("utf-16"), "UTF-8"),
        (b"", "names no driver"),
        (b"#" * 200_000, "bytes"),
    ],
    ids=range(7),
)
def test_a_faulty_table_is_refused(tmp_path, content, message):
    (path := tmp_path / "table.txt").write_bytes(content)
    with pytest.raises(JaxtecError, match=message):
        read_priorities(path)
