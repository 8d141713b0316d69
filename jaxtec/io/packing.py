"""The bytes of a plain, gzip or LZW (.Z) file, told apart by content: archives misname them."""

import io
import os
import shutil
from contextlib import suppress
from pathlib import Path

import ncompress
from isal import igzip, isal_zlib

from jaxtec.errors import JaxtecError

SIZE_LIMIT = 256 * 2**20  # unpacked; a day of 15-minute global maps takes 6 MiB
_GZIP, _LZW = b"\x1f\x8b", b"\x1f\x9d"
_START_BYTES, _PIECE_BYTES = 256, 2**17


class _BoundedBuffer(io.BytesIO):
    """Stops a decoder as soon as it passes a limit."""

    limit: int

    def write(self, piece: bytes) -> int:  # type: ignore[override]
        if self.tell() >= self.limit:
            raise OverflowError
        return super().write(piece)


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (_GZIP, _LZW)


def read_start(path: Path) -> bytes:
    """Enough of the content to tell its format."""
    return _read(path, _START_BYTES)[:_START_BYTES]


def read_unpacked(path: Path) -> bytes:
    """The file's content. LZW has no end mark, so a cut .Z file just gives fewer bytes."""
    content = _read(path, SIZE_LIMIT + 1)
    if len(content) > SIZE_LIMIT:
        raise JaxtecError(
            f"{path} holds more than {SIZE_LIMIT >> 20} MiB, the limit for one file. "
            "Split it into shorter periods."
        )
    return content


def _read(path: Path, enough: int) -> bytes:
    try:
        with Path(path).open("rb") as file:
            magic = file.peek(2)[:2]
            if magic not in (_GZIP, _LZW):
                return file.read(min(enough, os.fstat(file.fileno()).st_size or enough))
            buffer = _BoundedBuffer()
            buffer.limit = enough
            with suppress(OverflowError):
                if magic == _GZIP:
                    shutil.copyfileobj(igzip.open(file), buffer, min(enough, _PIECE_BYTES))
                else:
                    ncompress.decompress(file, buffer)
            return buffer.getvalue()
    except (EOFError, ValueError, igzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise JaxtecError(
            f"{path} is cut short or damaged ({error}). Download or copy it again."
        ) from None
    except OSError as error:
        raise JaxtecError(
            f"{path} cannot be read ({error.strerror}). Check the file and its permissions."
        ) from None
