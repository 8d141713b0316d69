"""The cache's door: a file enters only after it parses, and gets a receipt."""

import json
import re
import zlib
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from jaxtec.errors import JaxtecError, NetworkError
from jaxtec.io.download.products import Item
from jaxtec.io.download.transfer import Reply
from jaxtec.io.paths import replacing
from jaxtec.times import HOUR, show

_WEB_PAGE = re.compile(rb"<(!doctype html|html|head|body|form)\b", re.IGNORECASE)


class Receipt(NamedTuple):
    """Kept beside a cached file, to notice damage to it and changes on the server."""

    url: str
    conditions: dict[str, str]
    checksum: int
    last_time: str

    @classmethod
    def of(cls, file: Path) -> Self | None:
        """None unless the file is there as it was admitted."""
        try:
            receipt = cls(**json.loads(_receipt_path(file).read_bytes()))
            return receipt if receipt.checksum == zlib.crc32(file.read_bytes()) else None
        except (FileNotFoundError, ValueError, TypeError):
            return None


def admit(reply: Reply, url: str, item: Item, file: Path, held: Receipt | None) -> bool:
    """Puts a download in the cache, and says whether it differs from what was there."""
    if not reply.content:
        raise NetworkError(f"{url}: the server sent an empty file")
    if _WEB_PAGE.search(reply.content, 0, 1000):
        raise NetworkError(f"{url}: the server sent a web page, perhaps a login, not the file")
    checksum = zlib.crc32(reply.content)
    if held and held.checksum == checksum:
        last_time = held.last_time
    else:
        with replacing(file) as partial:
            partial.write_bytes(reply.content)
            try:
                last_time = _last_time(partial, item)
            except JaxtecError as error:
                cause = str(error).replace(str(partial), "it").removeprefix("Cannot read it: ")
                cause = cause.partition(". ")[0].rstrip(".")  # its remedy is for local files
                raise NetworkError(f"{url}: not a usable file: {cause}") from None
            # Text that is cut between two rows still parses.
            if held and last_time < held.last_time:
                raise NetworkError(
                    f"{url}: ends at {last_time}, earlier than {file} (delete that to accept it)"
                )
    with replacing(_receipt_path(file)) as partial:
        partial.write_text(
            json.dumps(Receipt(url, reply.conditions, checksum, last_time)._asdict())
        )
    return not held or held.checksum != checksum


def _receipt_path(file: Path) -> Path:
    return file.with_name(f".{file.name}.json")


def _last_time(path: Path, item: Item) -> str:
    # The readers load pandas and xarray, which a run with nothing new never needs.
    if item.product.kind == "drivers":
        from jaxtec.io.drivers.forms import read_files

        return show(np.concatenate([record.starts for record in read_files([path])]).max())

    from jaxtec.io.maps.sources import opened

    with opened(path) as (contents, _):
        first, last = contents.times[[0, -1]]
    assert item.period
    if abs(first - item.period.start) > HOUR or last < item.period.end - HOUR:
        raise JaxtecError(f"it holds {show(first)} to {show(last)}, not the whole day of its name")
    return show(item.period.end)
