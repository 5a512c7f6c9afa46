"""Visible text to the folded forms that words and n-grams are taken from."""

from itertools import pairwise

import numpy as np

from spamfilter.features.disguises import undisguise
from spamfilter.features.recipe import RECIPE

_LONGEST_WORD = 200
_FEWEST_DISTINCT_WORDS = 25
_CONTROLS = bytes([*range(9), *range(14, 28), 127])
_KEEP_IN_WORDS = b"$%'"
_WORD_BYTES = bytes(b if b > 127 or bytes([b]).isalnum() or b in _KEEP_IN_WORDS else 32 for b in range(256))
_LOWER = bytes(range(256)).lower().translate(bytes.maketrans(b"\t\n\v\f\r", b"     "))
_SHAPES = bytes.maketrans(
    b"123456789BCDEFGHIJKLMNOPQRSTUVWXYZbcdefghijklmnopqrstuvwxyz" + bytes(range(128, 256)),
    b"0" * 9 + b"A" * 25 + b"a" * (25 + 128),
)


def excerpt(text: str, signs: set[str], window: int = RECIPE.window) -> bytes:
    """The start of a text, undisguised and without padding, in UTF-8."""
    lines = "\n".join(filter(None, map(str.strip, text[: 10 * window].splitlines())))
    found = plain_bytes(lines[: 2 * window], signs)[:window]
    is_cut = len(lines) > window or len(text) > 10 * window
    if is_cut and _is_padding(found, window // 4):
        return _without_repeats(plain_bytes(text, signs))[:window]
    return found


def lower(plain: bytes) -> bytes:
    """In lower case and on one line, so that it does not matter where the lines were wrapped."""
    if not plain.isascii():
        plain = plain.decode(errors="ignore").lower().encode()
    return plain.translate(_LOWER)


def fold(text: str, signs: set[str]) -> bytes:
    return lower(excerpt(text, signs))


def shape(plain: bytes) -> bytes:
    """Letter case, digits, punctuation and layout, without the words: `Win $500!` gives `Aa $0!`."""
    classes = np.frombuffer(b"\0" + plain.translate(_SHAPES), np.uint8)
    return classes[1:].compress(classes[1:] != classes[:-1]).tobytes()


def blank_punctuation(folded: bytes) -> bytes:
    return folded.translate(_WORD_BYTES)


def _is_padding(text: bytes, size: int) -> bool:
    return any(map(_has_few_words, (text[:size], text[-size:])))


def _has_few_words(text: bytes) -> bool:
    first = text.split(None, 2 * _FEWEST_DISTINCT_WORDS)[:-1]  # nearly always enough to tell
    return len(set(first)) < _FEWEST_DISTINCT_WORDS and len(set(text.split())) < _FEWEST_DISTINCT_WORDS


def plain_bytes(text: str, signs: set[str]) -> bytes:
    if not text.isascii():
        text = undisguise(text, signs)
    return text.encode(errors="replace").translate(None, _CONTROLS)


def _without_repeats(plain: bytes) -> bytes:
    """Blanks, rules and filler fall away, since each pair of words is kept only once."""
    words = (word[-_LONGEST_WORD:] for word in [b"", *plain.split()])
    return b" ".join(word for _, word in dict.fromkeys(pairwise(words)))
