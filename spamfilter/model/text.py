"""Visible text: the plain, folded forms that words and n-grams are taken from, and its writing systems."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spamfilter.model.recipe import RECIPE
from spamfilter.patterns import lazy_pattern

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

# Format characters, fillers, variation selectors, tags and blank Braille; and marks stacked on a letter.
_INVISIBLE = (
    "\x7f-\x84\x86-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc"
    "\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
    "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff"
)
_IS_INVISIBLE = lazy_pattern(f"[{_INVISIBLE}]")
_NON_ASCII = lazy_pattern("([^\0-\x7f][^\0-\x7f]*+)")
# Inclusive ranges of code points. Big character classes take milliseconds to compile.
_STYLED = ((0x249C, 0x24E9), (0x1D400, 0x1D7FF), (0x1F130, 0x1F189))
_FULL_WIDTH = ((0xFF21, 0xFF3A), (0xFF41, 0xFF5A))
# Scripts written without spaces: each character stands as a word.
_UNSPACED = (
    (0xE00, 0xEFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3001, 0x30FF), (0x3400, 0x9FFF),
    (0x20000, 0x3134F),
)  # fmt: skip
# While a text is being undisguised, these record what stood there.
_WAS_INVISIBLE, _WAS_STYLED, _WAS_FULL_WIDTH, _WAS_UNSPACED = _MARKS = "\1\2\3\4"
_INVISIBLE_IN_WORD = lazy_pattern("\1(?<=[A-Za-z]\1)\1*+[A-Za-z]")

_FOREIGN_TWINS = {
    "a": "аАαΑᎪ", "b": "ВЬΒᏴ", "c": "сСϲϹᏟ", "d": "ԁᎠ", "e": "еЕΕεᎬ", "g": "ԌցᏀ", "h": "һНΗհᎻ",
    "i": "іІιΙӀᎥ", "j": "јЈϳᎫ", "k": "кКκΚᏦ", "l": "ӏᏞ", "m": "мМΜᎷ", "n": "пηΝո", "o": "оОοΟσօՕ",
    "p": "рРρΡᏢ", "q": "ԛզ", "r": "гᎡ", "s": "ѕЅՏᏚ", "t": "тТτΤᎢ", "u": "υսμ", "v": "νѵᏙ",
    "w": "ԝԜωѡᎳ", "x": "хХχΧ", "y": "уУүҮγΥ", "z": "ΖᏃ",
}  # fmt: skip
_TO_LATIN = {
    ord(twin): letter.upper() if twin.isupper() else letter
    for letter, twins in _FOREIGN_TWINS.items()
    for twin in twins
}
_TO_CYRILLIC = str.maketrans("aAeEoOpPcCyxXBHKMT", "аАеЕоОрРсСухХВНКМТ")
_FOREIGN = "\u0370-\u058f\u13a0-\u13ff"
_FOREIGN_RUN = lazy_pattern(f"[{_FOREIGN}]+")
_WORD = lazy_pattern(f"[A-Za-z{_FOREIGN}]+")
_MIXED = lazy_pattern(f"[A-Za-z](?:[{_FOREIGN}]|(?<=[{_FOREIGN}].))")
# Styles that Unicode does not normalise: small capitals, and white letters on black.
_PLAIN = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢɑɡ", "abcdefghijklmnopqrstuvwyzag") | {
    first + offset: ord("A") + offset for first in (0x1F150, 0x1F170) for offset in range(26)
}

_LATIN = frozenset(["latin"])
_NO_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_ASCII = bytes(range(128))
# Of the bytes of a text's letters. A name, a quotation or a link in another script is less.
_LEAST_SHARE = 0.25
_BY_NAME = {"cjk": "chinese", "hiragana": "japanese", "katakana": "japanese", "hangul": "korean"}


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


class _PlainCharacters(dict[int, str]):
    """A table for `str.translate` that works each character out when it is first met."""

    def __missing__(self, code: int) -> str:
        if len(self) > 30_000:
            self.clear()
        plain = self[code] = _plain_character(code)
        return plain


_PLAIN_CHARACTERS = _PlainCharacters()


def undisguise(text: str, signs: set[str]) -> str:
    """The text in plain letters. The disguises that it wore are added to `signs`."""
    # In stretches, since normalising takes quadratic time on a run of combining marks.
    stretches = [text[start : start + 1000] for start in range(0, len(text), 1000)]
    pieces = _NON_ASCII.split("".join([unicodedata.normalize("NFC", stretch) for stretch in stretches]))
    changed = "\0".join(pieces[1::2]).translate(_PLAIN_CHARACTERS)
    if changed:
        pieces[1::2] = changed.split("\0")
    plain = "".join(pieces)
    # Full-width letters are ordinary in Chinese and Japanese.
    if _WAS_STYLED in changed or (_WAS_FULL_WIDTH in changed and _WAS_UNSPACED not in changed):
        signs.add("styled letters")
    if _WAS_INVISIBLE in changed and _INVISIBLE_IN_WORD.search(plain):
        signs.add("invisible characters in words")
    for mark in _MARKS:
        plain = plain.replace(mark, "")
    if _WAS_UNSPACED in changed:
        plain = plain.replace("  ", " ")
    return _undo_look_alikes(plain, signs) if _FOREIGN_RUN.search(changed) else plain


def stands_alone(character: str) -> bool:
    """Whether it is a word by itself, as a Chinese character or an emoji is."""
    return _PLAIN_CHARACTERS[ord(character)].endswith(" ")


def _plain_character(code: int) -> str:
    def lies_in(ranges: tuple[tuple[int, int], ...]) -> bool:
        return any(first <= code <= last for first, last in ranges)

    character = chr(code)
    if _IS_INVISIBLE.match(character):
        return _WAS_INVISIBLE
    plain = unicodedata.normalize("NFKC", character.translate(_PLAIN)).replace("’", "'")
    if code in _PLAIN or lies_in(_STYLED):
        return _WAS_STYLED + plain
    if lies_in(_FULL_WIDTH):
        return _WAS_FULL_WIDTH + plain
    if lies_in(_UNSPACED):
        return f"{_WAS_UNSPACED} {plain} "
    is_symbol = not plain.isascii() and unicodedata.category(character)[0] in "PS"
    return f" {plain} " if is_symbol else plain


def _undo_look_alikes(text: str, signs: set[str]) -> str:
    # Real Russian or Greek is full of letters that resemble no Latin one.
    foreign = "".join(_FOREIGN_RUN.findall(text))
    unlike_latin = len(foreign) - len(foreign.translate(_TO_LATIN).encode("ascii", "ignore"))
    is_foreign = unlike_latin * 10 > len(foreign)
    if is_foreign and not _MIXED.search(text):
        return text

    def plain_word(found: re.Match[str]) -> str:
        word = found[0]
        latin_letters = len(word.encode("ascii", "ignore"))
        if latin_letters == len(word) or (is_foreign and not latin_letters):
            return word
        latin = word.translate(_TO_LATIN)
        plain = latin if latin.isascii() else word
        if is_foreign and (plain == word or latin_letters * 2 < len(word)):
            plain = word.translate(_TO_CYRILLIC)
        # A Russian typist's stray Latin letter is no disguise.
        if (
            plain != word
            and len(word) > 2
            and not (is_foreign and 1 in (latin_letters, len(word) - latin_letters))
        ):
            signs.add("look-alike letters")
        return plain

    return _WORD.sub(plain_word, text)


def scripts_of(text: bytes) -> frozenset[str]:
    """`text` is in UTF-8. One without letters is in no script."""
    letters = text.translate(None, _NO_LETTERS)
    foreign = letters.translate(None, _ASCII)
    if len(foreign) < _LEAST_SHARE * len(letters):
        return _LATIN
    sizes = Counter(latin=len(letters) - len(foreign))
    for character, count in Counter(foreign.decode(errors="ignore")).items():
        if script := _script(character):
            sizes[script] += count * len(character.encode())
    for borrower in ("japanese", "korean"):  # they use Chinese characters, but say nothing of Chinese mail
        if sizes[borrower] > _LEAST_SHARE * sizes["chinese"]:
            sizes[borrower] += sizes.pop("chinese", 0)
    least = max(_LEAST_SHARE * sizes.total(), 1)
    return frozenset(script for script, size in sizes.items() if size >= least)


@lru_cache(10_000)
def _script(character: str) -> str | None:
    """The standard library has no script property, but a letter's name starts with it."""
    if character == "\N{REPLACEMENT CHARACTER}":
        return "unreadable"  # mail that was damaged on its way would otherwise look like garbled spam
    if not character.isalpha():
        return None
    name = unicodedata.name(character, "cjk").lower().replace("-", " ").split()[0]
    return _BY_NAME.get(name, name)
