"""Visible text to the folded form that words and n-grams are taken from."""

from itertools import pairwise

WINDOW = 3000  # bytes of folded text that become features
_LOOK_AHEAD = 2 * WINDOW
_LONGEST_WORD = 300
_CONTROLS = bytes([*range(9), *range(14, 28), 127])
_KEEP_IN_WORDS = b"$%'"
_WORD_BYTES = bytes(b if b > 127 or bytes([b]).isalnum() or b in _KEEP_IN_WORDS else 32 for b in range(256))


def fold(text: str, signs: set[str]) -> bytes:
    """The start of the text, undisguised and single-spaced, in lower-case UTF-8."""
    folded = _fold(text[:_LOOK_AHEAD], signs)
    if len(text) > WINDOW and _is_padding(folded[:WINDOW], len(text)):
        folded = _without_repeats(_fold(text, signs))
    return folded[:WINDOW]


def blank_punctuation(folded: bytes) -> bytes:
    return folded.translate(_WORD_BYTES)


def _fold(text: str, signs: set[str]) -> bytes:
    if not text.isascii():
        from spamfilter.features import disguises  # its patterns take milliseconds to compile

        text = " ".join(text.split())
        if not text.isascii():
            text = disguises.space_out(disguises.undisguise(text, signs))
    return b" ".join(text.lower().encode(errors="replace").translate(None, _CONTROLS).split())


def _is_padding(window: bytes, text_length: int) -> bool:
    """Whether there is more to read behind blanks, rules or filler that repeats."""
    if len(window) < WINDOW:
        return text_length > _LOOK_AHEAD
    return len(set(blank_punctuation(window).split())) < WINDOW // 40


def _without_repeats(folded: bytes) -> bytes:
    words = (word[-_LONGEST_WORD:] for word in [b"", *folded.split()])
    return b" ".join(word for _, word in dict.fromkeys(pairwise(words)))
