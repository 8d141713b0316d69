"""Five-column integers, to and from text, without a Python loop over them."""

import re
from functools import cache

import numpy as np

WIDTH, PER_LINE, MISSING = 5, 16, 9999
_PADDING = 8 - WIDTH  # a field is handled as the top five bytes of a little-endian word


@cache
def _spellings() -> np.ndarray:
    """The word of each number from 0 to 9999, as Fortran's I5 writes it."""
    numbers, powers = np.arange(10**4)[:, None], 10 ** np.arange(WIDTH)[::-1]
    text = np.zeros((len(numbers), 8), np.uint8)
    text[:, _PADDING:] = np.where(
        (numbers >= powers) | (powers == 1), numbers // powers % 10 + ord("0"), ord(" ")
    )
    return text.view("<u8")[:, 0]


def encode(numbers: np.ndarray) -> np.ndarray:
    """The characters, on a new last axis, of numbers from 0 to 9999."""
    return _spellings()[numbers][..., None].view(np.uint8)[..., _PADDING:]


def decode(content: bytes, starts: np.ndarray) -> np.ndarray:
    """The numbers in the fields that begin at `starts`. Raises ValueError for a bad one."""
    every_word = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    words = every_word[starts - _PADDING] & np.uint64(0xFFFFFFFFFF000000)
    # A blank's low four bits are a zero's. Each multiplication joins neighbouring digit groups.
    joined = (words & np.uint64(0x0F0F0F0F0F0F0F0F)) * np.uint64(10 << 8 | 1) >> 8
    joined = (joined & np.uint64(0x00FF00FF00FF00FF)) * np.uint64(100 << 16 | 1) >> 16
    joined = (joined & np.uint64(0x0000FFFF0000FFFF)) * np.uint64(10000 << 32 | 1) >> 32
    numbers = joined.view(np.int64)
    # Spelling each number back finds those with a sign, five digits or damage.
    unusual = _spellings().take(numbers, mode="clip") != words
    if unusual.any():
        distinct, which = np.unique(words[unusual], return_inverse=True)
        numbers[unusual] = np.array([_integer(word) for word in distinct.tolist()])[which]
    return numbers


def _integer(word: int) -> int:
    field = word.to_bytes(8, "little")[_PADDING:]
    if not re.fullmatch(rb" *[-+]?\d+", field):
        raise ValueError(f"{field.decode('latin-1')!r} is not a number")
    return int(field)
