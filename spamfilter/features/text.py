"""Visible text to the folded forms that words and n-grams are taken from."""

from itertools import pairwise
from typing import TypeVar

import numpy as np

WINDOW = 3000  # bytes of a text that become features: two thirds from its start, the rest from its end
_LONGEST_WORD = 200
_FEWEST_DISTINCT_WORDS = 40
_CONTROLS = bytes([*range(9), *range(14, 28), 127])
_KEEP_IN_WORDS = b"$%'"
_WORD_BYTES = bytes(b if b > 127 or bytes([b]).isalnum() or b in _KEEP_IN_WORDS else 32 for b in range(256))
_LOWER = bytes(range(256)).lower().translate(bytes.maketrans(b"\t\n\v\f\r", b"     "))
_SHAPES = bytes.maketrans(
    b"123456789BCDEFGHIJKLMNOPQRSTUVWXYZbcdefghijklmnopqrstuvwxyz" + bytes(range(128, 256)),
    b"0" * 9 + b"A" * 25 + b"a" * (25 + 128),
)

Text = TypeVar("Text", str, bytes)


def excerpt(text: str, signs: set[str]) -> bytes:
    """The start and the end of a text, undisguised and without padding, in UTF-8."""
    lines = "\n".join(filter(None, map(str.strip, _ends(text, 10 * WINDOW).splitlines())))
    found = _ends(plain_bytes(_ends(lines, 2 * WINDOW), signs), WINDOW)
    is_cut = len(lines) > WINDOW or len(text) > 10 * WINDOW
    if is_cut and len(set(found[: WINDOW // 2].split())) < _FEWEST_DISTINCT_WORDS:
        return _ends(_without_repeats(plain_bytes(text, signs)), WINDOW)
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


def _ends(text: Text, size: int) -> Text:
    return text if len(text) <= size else text[: size * 2 // 3] + text[-size // 3 :]


def plain_bytes(text: str, signs: set[str]) -> bytes:
    if not text.isascii():
        from spamfilter.features.disguises import undisguise  # its patterns take milliseconds to compile

        text = undisguise(text, signs)
    return text.encode(errors="replace").translate(None, _CONTROLS)


def _without_repeats(plain: bytes) -> bytes:
    """Blanks, rules and filler fall away, since each pair of words is kept only once."""
    words = (word[-_LONGEST_WORD:] for word in [b"", *plain.split()])
    return b" ".join(word for _, word in dict.fromkeys(pairwise(words)))
