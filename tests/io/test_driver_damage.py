"""Damaged and oversized driver files: sound values or our error, never a traceback."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest

from jaxtec import JaxtecError, open_drivers
from jaxtec.io.drivers import feeds, forms, goes, sheets
from tests.io import driver_samples as samples
from tests.io.driver_samples import save

SCRAPS = [
    *(bytes([byte]) for byte in b"\n\r\t ,;|\"'#*-+.:/0189eTZ[]{}\0\xff\x0c"),
    *(b"nan", b"inf", b"1e999", b"1e308", b"9" * 30, b"null", b"true", b"[]", b"{}", b"\n\n"),
    *(b"0000", b"9999", b"-1", b"time", b"kp", b"hour", "\u0663\u00b2\u2028".encode()),
]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
        scrap = chance.choice([b"", chance.choice(SCRAPS), content[other : other + 30]])
        content[start : start + chance.choice([0, 1, 1, 4, 40])] = scrap
    return bytes(content)


@pytest.mark.parametrize("form", samples.TEXTS)
def test_random_damage(tmp_path, form):
    chance = random.Random(0)
    for _ in range(120):
        path = save(tmp_path, damaged(form().encode(), chance))
        try:
            drivers = open_drivers(path)
        except JaxtecError as error:
            assert str(path) in str(error)
        else:
            assert not any(np.isinf(driver).any() for driver in drivers.values())
            assert "kp" not in drivers or not ((drivers.kp < 0) | (drivers.kp > 9)).any()


@pytest.mark.parametrize("form", [form for form in samples.TEXTS if form is not samples.table])
def test_a_cut_file_never_gives_a_wrong_value(tmp_path, form):
    text = form()
    whole = open_drivers(save(tmp_path, text))
    for length in {*range(0, len(text), 7), *range(len(text) - 30, len(text))}:
        with suppress(JaxtecError):
            part = open_drivers(save(tmp_path, text[:length]))
            assert part.equals(whole.sel(time=part.time)), length


def test_cut_netcdf(tmp_path):
    content = samples.goes(tmp_path / "goes.nc", [1e-7] * 100).read_bytes()
    for length in range(4, len(content), len(content) // 5):
        with pytest.raises(JaxtecError, match="not a whole NetCDF"):
            open_drivers(save(tmp_path, content[:length]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"1\n" * (forms.MOST_LINES + 1), 1), "limit of 2,000,000 lines"),
        ("1 " * forms.LONGEST_LINE, "20,000 characters"),
        ("[" * 100_000, "JSON is cut short or damaged"),
        ("date" + ",a" * sheets.MOST_COLUMNS + "\n2023-04-23,1\n", "limit of 500 columns"),
        ("date,ap\n1066-10-14,3\n", "outside 1930 to 2100"),
        (
            "date,x" + ",x".join(map(str, range(99))) + f"\n1930-01-01{',1' * 99}"
            f"\n2100-01-01{',1' * 99}",
            "limit of 100,000,000 hourly values",
        ),
    ],
    ids=["lines", "line length", "nesting", "columns", "year", "span"],
)
def test_limits(tmp_path, content, message):
    with pytest.raises(JaxtecError, match=message):
        open_drivers(save(tmp_path, content))


def test_limits_on_feeds_and_netcdf(tmp_path, monkeypatch):
    monkeypatch.setattr(feeds, "LARGEST_FEED", 100)
    monkeypatch.setattr(goes, "MOST_SAMPLES", 100)
    for path in save(tmp_path, samples.kp_feed()), samples.goes(tmp_path / "a.nc", [1e-7] * 101):
        with pytest.raises(JaxtecError, match="past the limit"):
            open_drivers(path)
