"""Recognising each driver file by its content."""

import logging
import re
from pathlib import Path

import numpy as np

from jaxtec.errors import JaxtecError
from jaxtec.io.download.cache import resolve
from jaxtec.io.drivers import celestrak, feeds, gfz, goes, kyoto, omni, omniweb, swpc, tables
from jaxtec.io.drivers.catalogue import CATALOGUE
from jaxtec.io.drivers.records import LARGEST_VALUE, Record, UnknownFormError
from jaxtec.io.drivers.sheets import read_sheet
from jaxtec.io.packing import read_unpacked
from jaxtec.io.paths import Paths, find_files

log = logging.getLogger(__name__)

MOST_LINES, LONGEST_LINE = 2_000_000, 20_000  # all of OMNI2 has 560,000 lines of 343 characters
_DATA_SUFFIXES = {".csv", ".tsv", ".dat", ".lst", ".xls", ".xlsx"}
# A pattern for the top of each form of text, and its reader.
_TEXT_FORMS = (
    (r"\A\s*\d{4} +\d+ +\d+( +\S+){52}", omni.read_omni2),
    (r"^:Product: +Daily Solar Data|^#.*Daily Solar Data\s*$", swpc.read_daily_solar_data),
    (r"^DST\d\d[ \d]\d\*", kyoto.read_kyoto),
    (r"^#YYY MM DD .* Kp|\A\d{4} \d\d \d\d +\d+ +\d+\.5 ", gfz.read_gfz),
    (r"^DATATYPE CssiSpaceWeather", celestrak.read_celestrak_text),
    (omniweb.PAGE_HEADER.pattern, omniweb.read_page),
)


def read_files(paths: Paths) -> list[Record]:
    """Reads every driver file. A folder or glob may hold notes and the like beside them."""
    names = resolve(paths, "drivers")
    named = {Path(name).expanduser() for name in names}
    records: list[Record] = []
    skipped = []
    for path in find_files(names):
        if path.suffix.lower() == ".md" and path not in named:  # its tables would pass for data
            continue
        try:
            records += read_file(path)
        except UnknownFormError:
            if path in named or path.suffix.lower() in _DATA_SUFFIXES:
                raise
            skipped.append(path)
    if not records:
        raise JaxtecError(
            f"There are no driver values in {', '.join(map(str, names)) or 'an empty list'}. Give "
            "files of OMNI2, OMNIWeb, CelesTrak, GFZ, Kyoto, SWPC or GOES data, or CSV tables."
        )
    if skipped:
        log.warning("Skipped %d files without drivers, such as %s.", len(skipped), skipped[0])
    return records


def read_file(path: Path) -> list[Record]:
    """The file's drivers. Raises `UnknownFormError` for a file of some other kind."""
    try:
        content = read_unpacked(path)
    except OSError as error:
        raise JaxtecError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        return [_checked(record) for record in _read(content, path) if record.starts.size]
    except JaxtecError as error:
        # A reader that knows a better remedy ends its sentence.
        remedy = "" if str(error).endswith(".") else ". Correct the file or download it again."
        raise type(error)(f"Cannot read {path}: {error}{remedy}") from None


def _read(content: bytes, path: Path) -> list[Record]:
    if content.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        return goes.read_goes(content)
    if b"\0" in content[:1024]:
        raise UnknownFormError("it is not UTF-8 text. Save a table as CSV in UTF-8.")
    if b"\0" in content:
        raise JaxtecError("it has zero bytes among its text")
    text = content.decode("utf-8-sig", errors="replace")
    if not text.strip():
        raise JaxtecError("it is empty")
    if re.match(r"\s*(\[\s*[\[{\]]|\{)", text):
        return feeds.read_feed(text)
    lines = _lines(text)
    top = "\n".join(line[:400] for line in lines[:100])
    for pattern, read in _TEXT_FORMS:
        if re.search(pattern, top, re.MULTILINE):
            return read(lines)
    if "FORMAT OF THE SUBSETTED FILE" in top:  # read along with its listing
        return []
    if re.match(r"\s*\d{4} +\d+ +\d+ [^,;]*\n", top + "\n"):
        return omniweb.read_listing(lines, path)
    sheet = read_sheet(lines)
    if celestrak.is_celestrak(sheet):
        return celestrak.read_celestrak_sheet(sheet)
    return tables.read_table(sheet, path)


def _lines(text: str) -> list[str]:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", MOST_LINES)
    if len(lines) > MOST_LINES or max(map(len, lines)) > LONGEST_LINE:
        raise JaxtecError(
            f"it is past the limit of {MOST_LINES:,} lines of {LONGEST_LINE:,} characters. "
            "Split it into shorter periods."
        )
    return lines


def _checked(record: Record) -> Record:
    """Masks what no measurement gives, such as the -1 of GFZ and SWPC."""
    driver = CATALOGUE.get(record.name)
    valid = np.abs(record.values) < LARGEST_VALUE
    if driver and not driver.signed:
        valid &= record.values > 0 if driver.name == "f107" else record.values >= 0
    values = np.where(valid, record.values, np.nan).astype(np.float32)
    if record.name == "kp" and (values > 9).any():
        raise JaxtecError(f"it has a Kp of {np.nanmax(values):g}, above the scale's end at 9")
    return record._replace(values=values)
