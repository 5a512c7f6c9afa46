"""Hashes of all the words in a buffer at once, with no Python step for each word."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]

_BASE = 0x01000193
_PAIR = np.uint32(0x85EBCA6B)
_BLANK_TO_ZERO = bytes.maketrans(b" \0", b"\0\1")


def hash_words(text: bytes) -> Hashes:
    """A polynomial hash of each run between spaces."""
    data = np.frombuffer((b" %b ." % text).translate(_BLANK_TO_ZERO), np.uint8)  # the dot ends the last word
    in_word = data.astype(bool)
    starts = (in_word[1:] > in_word[:-1]).nonzero()[0]
    powers, inverses = _powers(len(data).bit_length())
    # Blanks add nothing to a sum, and the inverse takes the word's position out of it.
    sums = np.add.accumulate(data * powers[: len(data)], dtype=np.uint32).take(starts)
    hashes: Hashes = sums[1:] - sums[:-1]
    hashes *= inverses.take(starts[:-1])
    return hashes


def hash_pairs(words: Hashes) -> Hashes:
    return words[:-1] * _PAIR + words[1:]


def four_grams(text: bytes) -> Hashes:
    """Overlapping 32-bit views of the bytes, with no copy."""
    return np.ndarray(max(len(text) - 3, 0), "<u4", text, strides=(1,))


@cache
def _powers(bits: int) -> tuple[Hashes, Hashes]:
    powers, inverses = (np.full(2**bits, base, np.uint32) for base in (_BASE, pow(_BASE, -1, 2**32)))
    powers[0] = 1  # for the blank in front
    return powers.cumprod(dtype=np.uint32), inverses.cumprod(dtype=np.uint32)
