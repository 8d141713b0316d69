"""The bytes of a plain, gzip or LZW (.Z) file, told apart by content: archives misname them."""

import io
from pathlib import Path

import ncompress
from isal import igzip, isal_zlib

from jaxtec.errors import JaxtecError

SIZE_LIMIT = 256 * 2**20  # unpacked; a day of 15-minute global maps takes 6 MiB
_GZIP, _LZW = b"\x1f\x8b", b"\x1f\x9d"


class _BoundedBuffer(io.BytesIO):
    """Stops a decoder as soon as it passes the limit."""

    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        if self.tell() > SIZE_LIMIT:
            raise OverflowError
        return super().write(chunk)


def read_unpacked(path: Path) -> bytes:
    """The file's content. LZW has no end mark, so a cut .Z file just gives fewer bytes."""
    with Path(path).open("rb") as file:
        magic = file.peek(2)[:2]
        try:
            if magic == _LZW:
                buffer = _BoundedBuffer()
                ncompress.decompress(file, buffer)
                content = buffer.getvalue()
            else:
                content = (igzip.open(file) if magic == _GZIP else file).read(SIZE_LIMIT + 1)
            if len(content) > SIZE_LIMIT:
                raise OverflowError
        except OverflowError:
            raise JaxtecError(
                f"{path} holds more than {SIZE_LIMIT >> 20} MiB, the limit for one file. "
                "Split it into shorter periods."
            ) from None
        except (EOFError, ValueError, igzip.BadGzipFile, isal_zlib.error) as error:
            raise JaxtecError(
                f"{path} is cut short or damaged ({error}). Download or copy it again."
            ) from None
    return content
