"""Recognising each driver file by its content."""

import re

from jaxtec.errors import JaxtecError
from jaxtec.io.drivers import omni, swpc
from jaxtec.io.drivers.records import Record
from jaxtec.io.packing import read_unpacked
from jaxtec.io.paths import Paths, find_files


def read_files(paths: Paths) -> list[Record]:
    records = []
    for path in find_files(paths):
        text = read_unpacked(path).decode("utf-8-sig", errors="replace")
        try:
            if text.startswith(":Product: Daily Solar Data"):
                records += swpc.read_daily_solar_data(text)
            elif re.match(r"\d{4} +\d+ +\d+ ", text):
                records += omni.read_omni2(text)
            else:
                raise JaxtecError("it is neither OMNI2 nor SWPC daily solar data")
        except JaxtecError as error:
            raise JaxtecError(f"Cannot read {path}: {error}. Download it again.") from None
    return records
