"""Undoing letters that are meant to be read by people but not by filters."""

import re
import unicodedata

# Format characters, fillers, variation selectors, tags and blank Braille; and marks stacked on a letter.
_INVISIBLE = (
    "\x7f-\x84\x86-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc"
    "\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
    "\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff"
)
_INVISIBLE_RUN = re.compile(f"[{_INVISIBLE}]+")
_INVISIBLE_IN_WORD = re.compile(f"[{_INVISIBLE}](?<=[A-Za-z].)[{_INVISIBLE}]*+[A-Za-z]")
_STYLED = re.compile("[\u249c-\u24e9\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff\U0001f130-\U0001f189]")
_CJK = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3]")
# Scripts written without spaces: each character stands as a word, so pairs of them are features too.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\U00020000-\U0003134f])"
)
_PUNCTUATION = re.compile(
    "([\xa1\xab\xbb\xbf\u2010-\u2027\u20a0-\u20bf\xa3\u2190-\u2bff\U0001f300-\U0001faff])"
)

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
_FOREIGN_RUN = re.compile(f"[{_FOREIGN}]+")
_WORD = re.compile(f"[A-Za-z{_FOREIGN}]+")
# Styles that Unicode does not normalise: small capitals, and white letters on black.
_PLAIN = str.maketrans("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡʏᴢɑɡ", "abcdefghijklmnopqrstuvwyzag") | {
    first + offset: ord("A") + offset for first in (0x1F150, 0x1F170) for offset in range(26)
}
_UNNORMALISED = re.compile("[" + "".join(map(chr, _PLAIN)) + "]")


def undisguise(text: str, signs: set[str]) -> str:
    """The text in plain letters. The disguises that it wore are added to `signs`."""
    plain = unicodedata.normalize("NFKC", text)
    if plain != text and _STYLED.search(text) and not _CJK.search(text):
        signs.add("styled letters")
    if _INVISIBLE_RUN.search(plain):
        if _INVISIBLE_IN_WORD.search(plain):
            signs.add("invisible characters in words")
        plain = _INVISIBLE_RUN.sub("", plain)
    if _UNNORMALISED.search(plain):
        signs.add("styled letters")
        plain = plain.translate(_PLAIN)
    if _FOREIGN_RUN.search(plain):
        plain = _undo_look_alikes(plain, signs)
    return plain


def space_out(text: str) -> str:
    """Put spaces where other scripts and symbols leave them out, and straighten apostrophes."""
    return " ".join(_UNSPACED.split(" ".join(_PUNCTUATION.split(text.replace("’", "'")))))


def _undo_look_alikes(text: str, signs: set[str]) -> str:
    # Real Russian or Greek is full of letters that resemble no Latin one.
    foreign = "".join(_FOREIGN_RUN.findall(text))
    unlike_latin = len(foreign) - len(foreign.translate(_TO_LATIN).encode("ascii", "ignore"))
    is_foreign = unlike_latin * 10 > len(foreign)

    def plain_word(found: re.Match[str]) -> str:
        word = found[0]
        latin_letters = len(word.encode("ascii", "ignore"))
        if latin_letters == len(word) or (is_foreign and not latin_letters):
            return word
        latin = word.translate(_TO_LATIN)
        plain = latin if latin.isascii() else word
        if is_foreign and (plain == word or latin_letters * 2 < len(word)):
            plain = word.translate(_TO_CYRILLIC)
        if plain != word and len(word) > 2:
            signs.add("look-alike letters")
        return plain

    return _WORD.sub(plain_word, text)
