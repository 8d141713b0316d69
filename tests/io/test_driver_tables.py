"""CSV as people save it: the clean result, or a message that names the ambiguity."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError, open_drivers
from jaxtec.series.drivers import known_at
from tests.io.driver_samples import AT_1_AU, DAY, gfz, save, table

NAN = np.nan
CLEAN = table()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return lambda text: open_drivers(save(folder, text, "own.csv"))


def column(heading, *cells, separator=","):
    rows = (f"{DAY} {hour:02}:00{separator}{cell}\n" for hour, cell in enumerate(cells))
    return f"time{separator}{heading}\n" + "".join(rows)


def stamped(heading, cell):
    """The clean table with another spelling of its times."""
    text = re.sub(rf"{DAY} 0(\d):00", lambda match: cell(int(match[1])), CLEAN)
    return text.replace("time", heading)


SAVED = {
    "semicolons and decimal commas": re.sub(r"(?<!F10)\.", ",", CLEAN.replace(",", ";")),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "upper case": CLEAN.upper(),
    "title": "sep=,\nMy drivers, April,,,\nDate:,2024-01-31\nPlace,47.1,8.2\n\n" + CLEAN,
    "empty rows and comments": CLEAN.replace("5\n", "5\n\n,,,,\n  \n# checked\n"),
    "quotes and spaces": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row numbers": "," + re.sub(r"\n(?=.)", "\n7,", CLEAN),
    "saved twice over": CLEAN + CLEAN,
    "newest first": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    "units": CLEAN.replace("F10.7,Dst", "F10.7 [sfu],Dst index (nT)"),
    "typography": CLEAN.replace(",-", ",\N{MINUS SIGN}").replace("1234.5", '"1,234.5"'),
    "Z": stamped("Timestamp", lambda h: f"{DAY}T0{h}:00:00.000Z"),
    "offset": stamped("time", lambda h: f"2023-04-22T{19 + h}:00-05:00"),
    "half-hour offset": stamped("time", lambda h: f"{DAY} {5 + h}:30 +0530"),
    "offset in the heading": stamped("Time (UTC+2)", lambda h: f"{DAY} {2 + h}:00"),
    "column of zones": stamped("time,time zone", lambda h: f"{DAY} {2 + h}:00,+02:00"),
    "local and UT": stamped("local time,UTC", lambda h: f"{DAY} {2 + h}:00,{DAY} {h}:00"),
    "other dates": stamped("updated,Date,Hour", lambda h: f"2024-01-31 12:00,{DAY},{h}"),
    "mid-hour": stamped("time", lambda h: f"{DAY} 0{h}:30"),
    "American": stamped("Date", lambda h: f"4/23/23 {h or 12}:00 AM"),
    "German": stamped("Zeit", lambda h: f"23.04.2023 0{h}:00"),
    "month name": stamped("date", lambda h: f'"April 23, 2023 {h}:00"'),
    "compact": stamped("datetime", lambda h: f"202304230{h}"),
    "date and clock": stamped("Date,Time", lambda h: f"23-Apr-2023,0{h}:00"),
    "date and hour": stamped("Date,Hour", lambda h: f"{DAY},{h}"),
    "day of year": stamped("YEAR,DOY,HR", lambda h: f"2023,113,{h}"),
    "calendar": stamped("year,month,day,hour,minute", lambda h: f"2023,4,23,{h},0"),
}


@pytest.mark.parametrize("text", [CLEAN, *SAVED.values()], ids=["clean", *SAVED])
def test_every_way_of_saving_gives_the_clean_result(read, text):
    drivers = read(text)
    assert_array_equal(drivers.time, np.datetime64(DAY) + np.arange(4).astype("m8[h]"))
    assert list(drivers) == ["f107", "kp", "dst", "my_index"]
    expected = [[135.2] * 4, [7 / 3] * 3 + [3], [-12, -15, -8, 4], [1.5, 1234.5, 0.25, NAN]]
    assert_allclose(drivers.to_dataarray(), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,ap\n01/02/2024,3\n", "row 2 .*'01/02/2024' is ambiguous: 2024-02-01 or 2024-01-02"),
        ("date,ap\n13/02/2024,3\n02/14/2024,3\n", "row 3 .*'02/14/2024' is not a date"),
        ("date,ap\n2023-02-30,3\n", "'2023-02-30' is not a date"),
        ("date,ap\n45039,3\n", "serial numbers"),
        ("dst,ap\n-3,3\n", "no column of times"),
        (f"time,ap\n{DAY} 00:00 CST,3\n", "zone 'CST' is ambiguous"),
        (f"time (CET),ap\n{DAY} 01:00,3\n", "zone 'CET' is ambiguous"),
        (f"time,ap\n{DAY} 00:00+02:00,3\n{DAY} 03:00,3\n", "row 3 .*no time zone"),
        (f"date,hour,ap\n{DAY},24,3\n", "'24' is no hour"),
        (column("ae", "1,234", separator=";"), "'1,234' is ambiguous"),
        (column("ae", "1,5", "1.234", separator=";"), "row 3 .*'1.234' is ambiguous"),
        (column("ae", "1,5"), "row 2 has 3 cells under 2 headings"),
        ("All times are UTC+2\n" + CLEAN, "title mentions the time zone UTC"),
        (column("Kp index", 3, 3), "Kp or Kp times 10"),
        (column("kp", 0, 3, 7), "Kp or Kp times 10"),
        (column("kp", 2.3, 33), "row 3 .*Kp or Kp times 10"),
        (column("own", 1, 2, "3..5"), "row 4 under 'own', '3..5' is not a number"),
        (column("Dst,dst_index", "1,2"), "both give dst"),
        (CLEAN + f"{DAY} 01:00,135.2,-99,2.33,\n", "rows 3 and 6 give different values of 'Dst'"),
        (CLEAN + f"{DAY} 04:00,13", "row 6 has 2 cells"),
        (CLEAN + "Total,1,2,3,4\n", "row 6 .*'Total' is not a date"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_what_is_unclear_is_named(read, text, message):
    with pytest.raises(JaxtecError, match=rf"own\.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        (column("Kp", 3, 33, 99), "kp", [1 / 3, 10 / 3, NAN]),
        (column("Kp*10", 0, 3, 7), "kp", [0, 1 / 3, 2 / 3]),
        (column("Kp", "3-", "3o", "3+"), "kp", [8 / 3, 3, 10 / 3]),
        (column("F10.7 obs", 130, 130), "f107", [130 * AT_1_AU] * 2),
        (column("f107_obs,f107_adj", "130,131", "130,131"), "f107", [131, 131]),
        (column("X-ray flux", "B4.4", "4.4e-7", "*"), "xray", [4.4e-7, 4.4e-7, NAN]),
        (column("dst", -20, 99999, 9999, -999, "-1e31"), "dst", [-20, NAN, NAN, NAN, NAN]),
        (column("AE", 999, 800, 9999, -1), "ae", [999, 800, NAN, NAN]),
        (column("speed (m/s)", 4e5, -999.9, 5e5), "speed_m_s", [4e5, -999.9, 5e5]),
        (column("own", 4, -999.9, "#N/A"), "own", [4, NAN, NAN]),
        (f"time,bz\n{DAY} 00:00,1\n{DAY} 00:05,4\n{DAY} 01:05,7\n", "bz", [2.5, 7]),
    ],
)
def test_conventions_and_fills(read, text, name, expected):
    assert_allclose(read(text)[name][: len(expected)], expected, rtol=3e-4)


def test_text_columns_are_left_out_with_a_note(read, caplog):
    assert list(read(column("dst,notes", "1,quiet", '2,"a storm,\nat last"'))) == ["dst"]
    assert "'notes'" in caplog.text


def test_daily_rows_at_local_midnight_keep_their_date(read):
    assert read(f"date,f107\n{DAY}T00:00+02:00,130\n").time[0] == np.datetime64(DAY)


def test_daily_means_are_unknown_until_their_day_ends_and_yield_to_finer_values(tmp_path):
    save(tmp_path, "date,Ap,own\n2023-04-22,10,1\n2023-04-23,20,2\n", "own.csv")
    save(tmp_path, gfz())
    times = np.array(["2023-04-22T23", "2023-04-23T00", "2023-04-23T23"], "M8[h]")
    known = known_at(open_drivers(tmp_path), ["ap", "own"], times)
    assert_array_equal(known, [[NAN, NAN], [10, 1], [236, 1]])


def test_two_hourly_rows_do_not_move_kp_into_an_earlier_block(read):
    assert_array_equal(
        read(f"time,kp\n{DAY} 01:00,1\n{DAY} 03:00,8\n{DAY} 05:00,8\n").kp[2:4], [1, 8]
    )


@given(
    start=st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)),
    values=st.lists(st.integers(-50_000, 50_000), min_size=2, max_size=5),
    form=st.sampled_from(["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%Y%m%dT%H%M"]),
    decimals=st.integers(0, 4),
    mark=st.sampled_from(".,"),
)
def test_a_table_is_read_right_or_called_ambiguous(read, start, values, form, decimals, mark):
    numbers = np.array(values) / 10**decimals
    rows = [
        f"{start + timedelta(hours=hour):{form}};" + f"{number:.{decimals}f}".replace(".", mark)
        for hour, number in enumerate(numbers)
    ]
    try:
        own = read("\n".join(["time;own", *rows])).own
    except JaxtecError as error:
        assert "ambiguous" in str(error)
    else:
        assert own.time[0] == np.datetime64(start, "h")
        assert_allclose(own, numbers, rtol=1e-6)
