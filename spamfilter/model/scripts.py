"""Which writing systems a text is in."""

import unicodedata
from collections import Counter
from functools import lru_cache

_LATIN = frozenset(["latin"])
_NO_LETTERS = bytes(byte for byte in range(128) if not chr(byte).isalpha())
_ASCII = bytes(range(128))
# Of the bytes of a text's letters. A name, a quotation or a link in another script is less.
_LEAST_SHARE = 0.25
_BY_NAME = {"cjk": "chinese", "hiragana": "japanese", "katakana": "japanese", "hangul": "korean"}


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
