"""Each archive's form on made-up files, and how they merge."""

import gzip
import json
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError, open_drivers
from jaxtec.io.drivers.summary import summarize
from tests.io import driver_samples as samples
from tests.io.driver_samples import AP, AT_1_AU, DAY, KP, save

NAN = np.nan
FORMAT = """  FORMAT OF THE SUBSETTED FILE

    ITEMS                      FORMAT

 1 YEAR                          I4
 2 DOY                           I4
 3 Hour                          I3
 4 BZ, nT (GSM)                  F6.1
 5 E elecrtric field             F7.2
 6 Kp index                      I3
"""


@pytest.fixture
def read(tmp_path):
    return lambda text: open_drivers(save(tmp_path, text))


def test_omni2_masks_fills_column_by_column(read):
    drivers = read(samples.omni2())
    assert drivers.time[0] == np.datetime64(DAY)
    assert_array_equal(drivers.dst, [-5, -213, NAN])
    assert drivers.speed.isnull().all()
    assert_allclose([drivers.kp[0], drivers.ssn[0], drivers.ae[0]], [17 / 3, 99, 999])


@pytest.mark.parametrize("form", [samples.gfz, samples.celestrak_text, samples.celestrak_csv])
def test_daily_rows_give_thirds_and_adjusted_flux_but_no_predictions(read, form):
    drivers = read(form()).dropna("time", how="all")
    assert list(drivers) == ["f107", "ssn", "kp", "ap"]
    assert_allclose(drivers.kp, np.repeat(KP, 3))
    assert_array_equal(drivers.ap, np.repeat(AP, 3))
    assert_allclose([drivers.f107, drivers.ssn], [[131.4] * 24, [88] * 24])


def test_celestrak_with_columns_deleted_still_leaves_out_predictions(read):
    text = f"DATE;F10.7_OBS;F10.7_DATA_TYPE\n22.04.2023;1;INT\n{DAY};130,0;OBS\n24.04.2023;9;PRD"
    assert_allclose(read(text).f107, [NAN] * 24 + [130 * AT_1_AU] * 24, rtol=3e-4)
    with pytest.raises(JaxtecError, match="marks CelesTrak's predictions"):
        read(samples.celestrak_csv().replace("F10.7_DATA_TYPE", "kind"))


def test_gfz_three_hourly_file(read):
    text = "#YYY MM DD hh.h hh._m days days_m Kp ap D\n2023 04 23 03.0 04.50 1.1 1.2 5.667 67 1\n"
    drivers = read(text)
    assert drivers.time[0] == np.datetime64(f"{DAY}T03")
    assert_allclose([drivers.kp, drivers.ap], [[17 / 3] * 3, [67] * 3])


def test_kyoto_adds_the_base_to_touching_fields(read):
    drivers = read(samples.kyoto([-106, -213, *[9999] * 22], base=-1))
    assert_array_equal(drivers.dst, [-206, -313, *[NAN] * 22])


def test_daily_solar_data_is_adjusted_and_on_the_new_calibration(read):
    drivers = read(samples.daily_solar_data())
    first = drivers.isel(time=23).to_dataarray()
    assert_allclose(first, [130 * AT_1_AU, 87, 350, 2, 4.4e-7, 5, 1, 0], rtol=3e-4)
    assert drivers.isel(time=24).to_dataarray().isnull().all()
    assert_allclose(read(samples.daily_solar_data().replace("2023", "2015")).xray[0], 4.4e-7 / 0.7)


def test_feeds_in_every_layout(read):
    rows = json.loads(samples.kp_feed())
    old = [list(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    gfz = {"meta": {}, "datetime": [row["time_tag"] + "Z" for row in rows], "Kp": list(KP)}
    forecast = [*rows, {**rows[0], "time_tag": "2023-04-24T00:00:00", "observed": "predicted"}]
    for content in (rows, old, gfz, forecast):
        assert_allclose(read(json.dumps(content)).kp, np.repeat(KP, 3))
    flux = read(json.dumps([{"time_tag": f"{DAY}T20:00:00", "flux": 130}])).f107
    assert_allclose(flux, [130 * AT_1_AU] * 24, rtol=3e-4)


def test_solar_wind_is_the_hourly_mean_of_the_active_spacecraft(read):
    minutes = [("01:10", True, 700), ("00:30", True, None), ("00:20", False, 900)]
    minutes += [("00:20", True, 400), ("00:10", True, -9999), ("00:00", True, 500)]
    rows = [{"time_tag": f"{DAY}T{t}:00", "active": a, "proton_speed": v} for t, a, v in minutes]
    assert_array_equal(read(json.dumps(rows)).speed, [450, 700])


def test_omniweb_listing_with_its_format_file(tmp_path):
    listing = save(tmp_path, "2023 113  0  -3.5 999.99 33\n2023 113  1 999.9   1.25 99\n", "a.lst")
    with pytest.raises(JaxtecError, match=r"beside it as a\.fmt"):
        open_drivers(listing)
    save(tmp_path, FORMAT, "a.fmt")
    for path in (listing, tmp_path):
        drivers = open_drivers(path)[["bz", "electric_field", "kp"]]
        assert_allclose(drivers.to_dataarray(), [[-3.5, NAN], [NAN, 1.25], [10 / 3, NAN]])


def test_omniweb_page(read):
    assert_allclose(read(samples.omniweb_page()).to_dataarray(), [[17 / 3, NAN], [-5, NAN]])


def test_goes_background_ignores_flares_eclipses_and_fills(tmp_path):
    flux = np.repeat([2e-7, 9e-7, 4e-7, 5e-7, 1e-7, 5e-7], 480)
    flags = np.full(len(flux), 4)
    flux[:60], flux[100:130], flux[200:320], flags[200:320] = -9999, 1e-4, 1e-9, 1
    meanings = {"flag_masks": [3, 1, 4], "flag_meanings": "good_data eclipse e_contam_significant"}
    path = samples.goes(tmp_path / "g16.nc", flux, xrsb_flag=("time", flags, meanings))
    assert_allclose(open_drivers(path).xray, np.repeat([3e-7, 1e-7], 24), rtol=1e-6)


def test_operational_goes_flux_is_put_on_the_new_calibration(tmp_path):
    path = samples.goes(tmp_path / "g15.nc", [7e-7] * 1440, name="B_AVG")
    assert_allclose(open_drivers(path).xray, 1e-6, rtol=1e-6)


def test_goes_flare_summary_counts_peaks(tmp_path):
    status = ["EVENT_START", *["EVENT_PEAK"] * 4, "EVENT_END"]
    peaks = [2e-6, 9e-7, 1e-6, 9.9e-6, 1e-4, 5e-5]
    drivers = open_drivers(samples.goes(tmp_path / "flsum.nc", peaks, status=("time", status)))
    assert {name: drivers[name][0] for name in drivers} == {
        "c_flares": 2, "m_flares": 0, "x_flares": 1,
    }  # fmt: skip


def test_precedence_does_not_depend_on_names_or_order(tmp_path):
    texts = [f"time,dst\n{DAY} 00:00,1\n{DAY} 01:00,\n", samples.omni2([2, 2, 99999])]
    texts += [samples.kyoto([3] * 3 + [9999] * 21), samples.kyoto([4] * 24, version=0)]
    for names in list(permutations("abcd"))[::7]:
        dst = open_drivers([save(tmp_path, *pair) for pair in zip(texts, names, strict=True)]).dst
        assert_array_equal(dst[:4], [1, 2, 3, 4])
        assert dst.sources == "table, OMNI2, Kyoto provisional, Kyoto quick-look"


def test_a_burst_is_dropped_from_every_source_without_looking_ahead(tmp_path, caplog):
    flux = [130, 135, 140, 900, 145, 150, 700]
    rows = "".join(f"2023-04-{20 + day},{value}\n" for day, value in enumerate(flux))
    save(tmp_path, "date,f107\n" + rows, "own.csv")
    assert_array_equal(open_drivers(tmp_path).f107[::24], [130, 135, 140, NAN, 145, 150, NAN])
    assert "radio burst on 2 days, first on 2023-04-23" in caplog.text
    save(tmp_path, samples.gfz(), "gfz.txt")
    assert open_drivers(tmp_path).f107[72] == np.float32(131.4)


def test_a_folder_may_hold_notes_but_not_damaged_data(tmp_path, caplog):
    save(tmp_path, gzip.compress(samples.omni2().encode()), "omni2.dat.gz")
    notes = save(tmp_path, "Downloaded in April, 2023.\n", "README")
    assert "dst" in open_drivers(tmp_path)
    assert "README" in caplog.text
    with pytest.raises(JaxtecError, match="README: it is not a driver file"):
        open_drivers(notes)
    save(tmp_path, samples.omni2()[:-2], "cut.dat")
    with pytest.raises(JaxtecError, match=r"cut\.dat: its last row is cut short"):
        open_drivers(tmp_path)


def test_summary(read):
    line = summarize(read(samples.kyoto([1, 9999, 2, 3, *[9999] * 20]))).splitlines()[1]
    assert " ".join(line.split()) == f"dst nT {DAY} 00:00 {DAY} 03:00 75 % yes Kyoto provisional"
