import gzip
import re
import subprocess
import sys

import ncompress
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxtec import JaxtecError, open_maps
from jaxtec.io.ionex import fields
from jaxtec.io.ionex.reading import parse_ionex
from jaxtec.io.maps import open_archive
from tests.io.map_samples import LAT, LON, ionex, record, save, tecu, tenths

VALUES, RMS = tenths(), tenths(seed=1)
TEXT = ionex(VALUES, rms=RMS)


@pytest.mark.parametrize(
    ("name", "product", "shape", "first", "missing", "low", "high", "mean"),
    [
        ("codg0080.20i.Z", "COD-final", (25, 71), "2020-01-08", 0, 0, 32.9, 7.692),
        ("CODG0080.20I.gz", "COD-final", (25, 71), "2020-01-08", 0, 0, 32.9, 7.692),
        ("codg0090.20i.Z", "COD-final", (25, 71), "2020-01-09", 0, 0, 34.1, 8.310),
        ("CODG0760.15I.gz", "COD-final", (25, 71), "2015-03-17", 0, 0, 110.9, 25.134),
        ("c1pg0950.19i.Z", "COD-predicted-c1p", (25, 71), "2019-04-05", 0, 0, 42.3, 8.354),
        ("casg0940.19i.Z", "CAS-final", (49, 71), "2019-04-04", 0, 0, 46.8, 8.173),
        ("ckmg0930.19i.Z", "COD-model", (25, 71), "2019-04-03", 0, 9.2, 29.9, 11.278),
        ("emrg0950.19i.Z", "EMR-final", (25, 71), "2019-04-05", 4, 0, 46.3, 8.646),
        ("esag0950.19i.Z", "ESA-final", (13, 71), "2019-04-05", 0, 0, 43.4, 7.961),
        ("igrg0950.19i.Z", "IGS-rapid", (13, 71), "2019-04-05", 0, 0.6, 45.0, 9.191),
        ("uqrg0950.19i.Z", "UPC-rapid", (97, 71), "2019-04-05", 0, -1.4, 51.9, 9.076),
        ("ionex_file.00i", "UPC-final", (12, 71), "2000-01-01T01", 1536, 0, 117.6, 21.482),
        ("jammed-fields.14i", "SOMEONE-final", (2, 3), "2014-02-13T02", 0, 6.73, 111.76, 40.271),
        ("split-*", "COD-model", (7, 71), "2019-01-15", 0, 9.2, 24.4, None),
    ],
)
def test_real_forms(data, name, product, shape, first, missing, low, high, mean):
    maps = open_maps(data / "ionex-forms" / name)
    assert (maps.product, maps.dims, maps.shape) == (product, ("time", "lat", "lon"), (*shape, 73))
    assert maps.time.values[0] == np.datetime64(first)
    assert maps.isnull().sum() == missing
    assert_allclose(
        [maps.min(), maps.max(), maps.mean()], [low, high, mean or maps.mean()], 0, 6e-4
    )


def test_real_file_with_too_few_maps(data):
    with pytest.raises(JaxtecError, match=r"one_map\.xxi.* 1 of the 12 maps"):
        open_maps(data / "ionex-forms" / "one_map.xxi")


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def interleaved(text):
    head, *blocks = re.split(r"(?m)^(?=.{60}(?:START OF|END OF FILE))", text)
    return "".join([head, *(blocks[n] for n in (0, 3, 1, 4, 2, 5, 6))])


SAME_MAPS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "padded": each_line(lambda line: line.ljust(80)),
    "padded past 80": each_line(lambda line: line.ljust(83)),
    "stripped": each_line(str.rstrip),
    "padded here and there": each_line(lambda line: line + " " * (sum(line.encode()) % 3)),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-8": lambda text: text.replace("test    ", "Zürich é"),
    "latin-1": lambda text: text.replace("test  ", "Zürich").encode("latin-1"),
    "no last newline": str.rstrip,
    "no END OF FILE": lambda text: text[:-81],
    "blank lines": lambda text: text.replace("END OF TEC MAP      \n", "END OF TEC MAP\n\n") + "\n",
    "no exponent": lambda text: text.replace(record("    -1", "EXPONENT"), ""),
    "hour 24": lambda text: text.replace("    21     0     0", "    20    24     0"),
    "decimal seconds": lambda text: re.sub(r"     0( {24}EPOCH)", r"  0.00\1", text),
    "all maps counted": lambda text: text.replace(
        record("     3", "# OF MAPS IN FILE"), record("     6", "# OF MAPS IN FILE")
    ),
    "labels in a comment": lambda text: text.replace(
        record("", "COMMENT"), record("END OF HEADER EXPONENT", "COMMENT")
    ),
    "interleaved": interleaved,
    "gzip": lambda text: gzip.compress(text.encode()),
    "lzw": lambda text: ncompress.compress(text.encode()),
}


@pytest.mark.parametrize("form", SAME_MAPS)
def test_spellings_of_one_file(tmp_path, form):
    content = SAME_MAPS[form](TEXT)
    assert content != TEXT
    archive = open_archive(save(tmp_path / "any name.Z", content))
    assert_array_equal(archive.maps, tecu(VALUES))
    assert_array_equal(archive.lazy("rms"), tecu(RMS))
    assert_array_equal(
        archive.maps.time, np.datetime64("2023-04-20T00") + np.array([0, 12, 24], "m8[h]")
    )


def test_exponent_inside_a_map_holds_from_there_on():
    rows = [found.start() for found in re.finditer(r"(?m)^.{60}LAT/LON1", TEXT)]
    at = rows[len(LAT) + 2]
    parsed = parse_ionex((TEXT[:at] + record("    -2", "EXPONENT") + TEXT[at:]).encode())
    expected = VALUES / 10
    expected[1, 2:] /= 10
    expected[2] /= 10
    assert_allclose(parsed.tec, expected, 1e-7)
    assert_allclose(parsed.rms, RMS / 100, 1e-7)


def test_the_same_exponent_line_in_every_map():
    text = re.sub(r"(?m)^(?=     0\.0-180)", record("     0", "EXPONENT"), TEXT)
    expected = VALUES.astype(float)
    expected[0, :2] /= 10
    assert_allclose(parse_ionex(text.encode()).tec, expected, 1e-7)


@given(st.lists(st.integers(-9999, 99999), min_size=1, max_size=40))
def test_fields_decode_like_int(numbers):
    content = b"pad" + b"".join(b"%5d" % number for number in numbers)
    assert fields.decode(content, 3 + 5 * np.arange(len(numbers))).tolist() == numbers


def test_only_9999_is_missing():
    values = tenths()
    values[0, 0, :5] = 9999, 0, -14, 10157, 999
    assert_array_equal(parse_ionex(ionex(values).encode()).tec, tecu(values))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f"{VALUES[2, 1, 3]:5d}{VALUES[2, 1, 4]:5d}", "*****    1", r"'\*+' is not a number"),
        (f"{VALUES[1, 1, 3]:5d}{VALUES[1, 1, 4]:5d}", " 1 23    1", "' 1 23' is not a number"),
        (f"{VALUES[1, 1, 3]:5d}{VALUES[1, 1, 4]:5d}", "    1", "line 36: expected 16 values"),
        ("    30.0-180.0", "    31.0-180.0", "not on the header's grid"),
        ("    30.0-180.0", "    60.0-180.0", "repeated"),
        ("    20    12", "    20     0", "not later"),
        ("    20    12", "    20    25", "time of day"),
        ("     2" + " " * 54 + "MAP DIM", "     3" + " " * 54 + "MAP DIM", "3-D"),
        ("  EXPONENT", "EXPONENT", "expected EXPONENT from column 61"),
        ("LAT1 / LAT2", "LAT", "no LAT1"),
        ("END OF FILE         \n", "END OF FILE\n" + TEXT, "more maps after END OF FILE"),
        ("  2023", "  9023", "limit of the years"),
        ("60.0 -60.0 -30.0", "60.0 -60.0-.0001", "limit of 7,000,000 cells"),
        (record("     3", "# OF MAPS IN FILE"), record("999999", "# OF MAPS IN FILE"), "limit"),
    ],
    ids=range(14),
)
def test_faults_are_named(tmp_path, old, new, message):
    assert old in TEXT
    with pytest.raises(JaxtecError, match=rf"codg1100\.23i.*{message}"):
        open_maps(save(tmp_path / "codg1100.23i", TEXT.replace(old, new)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, ncompress.compress])
def test_a_file_cut_anywhere_is_refused_or_has_all_its_tec(tmp_path, pack):
    whole = pack(TEXT.encode())
    accepted = 0
    for length in range(0, len(whole), len(whole) // 70):
        try:
            maps = open_maps(save(tmp_path / "cut.23i", whole[:length]))
        except JaxtecError as error:
            assert "cut.23i" in str(error)
        else:
            accepted += 1
            assert_array_equal(maps, tecu(VALUES))
    assert accepted <= 2  # between the TEC and RMS maps, and within END OF FILE


def values_by_column(content):
    """Every TEC value line, read in the most obvious way."""
    numbers, inside = [], False
    for line in content.split(b"\n"):
        if re.search(rb"[A-Z]", line):
            inside = b"START OF TEC" in line or (inside and b"END OF TEC" not in line)
        elif inside:
            numbers += [int(line[at : at + 5]) for at in range(0, len(line.rstrip()), 5)]
    return np.array(numbers)


@settings(max_examples=600)
@given(
    st.integers(TEXT.index("END OF HEADER"), len(TEXT)),
    st.integers(0, 6) | st.sampled_from([26, 81, 162]),
    st.binary(max_size=6) | st.text(" 0123456789-+.\n\r", max_size=6).map(str.encode),
)
def test_damaged_maps_give_what_the_text_says_or_our_error(at, removed, inserted):
    content = TEXT.encode()[:at] + inserted + TEXT.encode()[at + removed :]
    try:
        parsed = parse_ionex(content)
    except JaxtecError:
        return
    assert_array_equal(parsed.tec.ravel(), tecu(values_by_column(content)))


@settings(max_examples=400)
@given(
    st.integers(0, TEXT.index("END OF HEADER")),
    st.sampled_from(["", "0", "-", "nan", "inf", "1e308", "1e-320", "999999", "\n", "\0", "é"]),
)
def test_damaged_headers_give_the_maps_or_our_error(at, text):
    content = (TEXT[:at] + text + TEXT[at + max(1, len(text)) :]).encode()
    try:
        parsed = parse_ionex(content)
    except JaxtecError:
        return
    assert (tuple(parsed.lat), tuple(parsed.lon)) == (LAT, LON)
    if content.count(b"    -1      "):
        assert_array_equal(parsed.tec, tecu(VALUES))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_huge_files_are_refused_under_a_memory_cap(tmp_path):
    import h5netcdf

    head = TEXT[: TEXT.index("START OF TEC") - 60].encode()
    save(tmp_path / "bomb.23i.gz", gzip.compress(head) + gzip.compress(b" " * 2**24) * 400)
    save(tmp_path / "blank.23i.gz", gzip.compress(head) + gzip.compress(b"\n" * 2**24) * 10)
    for name, sizes in {"long.nc": (10**9, 2, 2), "wide.nc": (2, 10**5, 10**9)}.items():
        with h5netcdf.File(tmp_path / name, "w") as file:
            file.dimensions = dict(zip(("time", "lat", "lon"), sizes, strict=True))
            for axis in file.dimensions:
                file.create_variable(axis, (axis,), float, chunks=(2,))
            file.create_variable("tec", tuple(file.dimensions), "f4", chunks=(1, 2, 2))
    script = """if True:
        import resource, sys, jaxtec, xarray, h5netcdf
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 700 * 2**20,) * 2)
        for path in sys.argv[1:]:
            try:
                jaxtec.open_maps(path)
            except jaxtec.JaxtecError as error:
                print(error)
    """
    paths = sorted(tmp_path.iterdir())
    output = subprocess.check_output([sys.executable, "-c", script, *paths], text=True, timeout=120)
    reasons = ["too many lines", "256 MiB", "3,000,000 maps", "7,000,000 cells"]
    assert all(reason in line for reason, line in zip(reasons, output.splitlines(), strict=True))
