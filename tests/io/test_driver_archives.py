"""Real files: known values, and agreement between sources that overlap."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from jaxtec import open_drivers
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.omni import WORDS

OMNI_TABLE, SWPC_TABLE = "tables/omni2_*", "tables/daily_solar_data_*"


@pytest.fixture(scope="module")
def read(data):
    return cache(lambda name: open_drivers(data / "drivers" / name))


def test_storm_minima(read):
    for year, hour, lowest in [("2023", "2023-04-24T05", -213), ("2024", "2024-05-11T02", -406)]:
        dst = read("omni2").dst.sel(time=year)
        assert (dst.idxmin(), dst.min()) == (np.datetime64(hour), lowest)


def test_omni2_columns_obey_their_definitions(read):
    omni = read("omni2/omni2_2000.dat")
    assert set(omni) == set(WORDS) <= set(CATALOGUE)
    pairs = [
        (omni.ae, omni.au - omni.al, 2),
        (omni.pressure, 1.67e-6 * omni.density * omni.speed**2 * (1 + 4 * omni.alpha_ratio), 0.1),
        (omni.electric_field, -1e-3 * omni.speed * omni.bz, 0.01),
        (omni.b_vector, np.sqrt(omni.bx**2 + omni.by_gse**2 + omni.bz_gse**2), 0.2),
    ]
    for given, derived, tolerance in pairs:
        assert abs(given - derived).quantile(0.99) <= tolerance


@pytest.mark.parametrize(
    ("one", "other", "names", "tolerance"),
    [
        ("omni2", "celestrak", ["kp", "ap", "f107", "ssn"], 1e-4),
        ("gfz/*2020*", "celestrak", ["kp", "ap", "f107", "ssn"], 1e-4),
        (OMNI_TABLE, "celestrak", ["kp", "ap", "f107", "ssn"], 1e-4),
        (SWPC_TABLE, "swpc", ["f107", "xray", "ssn_swpc", "c_flares", "sunspot_area"], 0),
        (SWPC_TABLE, "celestrak", ["f107"], 0.6),  # SWPC rounds the observed flux
        (OMNI_TABLE, "kyoto", ["dst"], 8),  # two issues of Dst
    ],
)
def test_sources_agree_on_nine_hours_in_ten(read, one, other, names, tolerance):
    for name in names:
        difference = abs(read(one)[name] - read(other)[name]).dropna("time")
        assert difference.size > 900
        assert difference.quantile(0.9) <= tolerance, name


def test_celestrak_has_neither_predictions_nor_bursts(read, data):
    flux = read("celestrak").f107
    assert flux.time[-1] == np.datetime64("2025-03-24T23")
    assert flux.sel(time=["2005-09-09", "2011-03-07", "2024-07-30"]).isnull().all()
    table = pd.read_csv(data / "drivers/celestrak/SW-All.csv", index_col=0, parse_dates=True)
    kept = flux[::24].dropna("time")
    assert_allclose(kept, table["F10.7_ADJ"][kept.time.values], rtol=1e-6)
    assert kept.size > 0.998 * (table["F10.7_DATA_TYPE"] == "OBS").sum()


def test_a_table_of_omni2_has_only_known_drivers_and_no_fills(read):
    table = read(OMNI_TABLE)
    assert set(table) == set(WORDS)
    assert table.protons_1mev.isnull().all()
    assert table.alpha_ratio.max() < 1


def test_the_feeds(read):
    feeds = read("swpc/*.json")
    assert feeds.dst.sel(time="2026-10-15T17") == -20
    assert_allclose(feeds.kp.sel(time="2026-10-15T14"), 8 / 3)
    assert 1e-7 < feeds.xray.sel(time="2026-10-15T00") < 1e-6
