"""Tokens to a hashed sparse vector."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import SpamFilterError
from spamfilter.features.facts import facts
from spamfilter.features.signs import SIGNS, signs_of
from spamfilter.features.text import blank_punctuation, excerpt, lower, shape
from spamfilter.mail.message import Message

# Raise this with any change that gives the same message another vector: weights are tied to it.
FEATURES_VERSION = 1
TOKEN_KINDS = ("words", "ngrams", "both")
WEIGHTINGS = ("presence", "counts", "tfidf")
GRAM_BYTES = 4
STYLES = ("letter case and layout", "addresses and mailer", "HTML markup")
_STYLED_HEADERS = ("from", "to", "x-mailer", "message-id", "reply-to")
# Each style gets an alphabet of its own, with one digit, so that its n-grams differ from the text's.
_SALTS = [bytes((48 if 48 <= b <= 57 else b) ^ salt for b in range(256)) for salt in (0x80, 0xA5, 0xDB)]
_LONGEST_SUBJECT = 300
_FIRST_SHARED_BUCKET = np.uint32(64)  # those below belong to the signs
_SPREAD = np.uint32(0x9E3779B1)
_PAIR = np.uint32(0x85EBCA6B)

Hashes = NDArray[np.uint32]


class FeatureOptions(NamedTuple):
    tokens: str = "both"
    weighting: str = "presence"
    stem: str | None = None
    bits: int = 20


class Tokens(NamedTuple):
    signs: list[str]
    facts: list[str]
    text: bytes  # the folded subject and body
    words: list[bytes]
    styles: tuple[bytes, ...]  # more to take n-grams from, in the order of STYLES


class Vector(NamedTuple):
    indices: Hashes  # sorted and distinct
    counts: NDArray[np.uint8] | None  # None when only presence counts


def tokenise(message: Message, options: FeatureOptions) -> Tokens:
    signs: set[str] = set()
    subject = excerpt(message.subject, signs)[:_LONGEST_SUBJECT]
    body = excerpt(message.text, signs)
    plain = b"%b\n%b" % (subject, body)
    text = b" %b " % lower(plain)
    hosts = message.link_hosts
    signs |= signs_of(message, hosts, len(body))
    found, words, styles = facts(message, hosts), [], []
    if options.tokens != "ngrams":
        words = words_of(text, options)
        found += [f"subject:{word.decode(errors='replace')}" for word in words_of(lower(subject), options)]
    if options.tokens != "words":
        addresses = " ".join([message.headers.get(name, "") for name in _STYLED_HEADERS])[:400]
        styles = [shape(plain), addresses.encode(errors="replace"), message.markup.encode(errors="replace")]
    return Tokens(sorted(signs), found, text, words, tuple(map(bytes.translate, styles, _SALTS)))


def words_of(folded: bytes, options: FeatureOptions) -> list[bytes]:
    words = blank_punctuation(folded).split()
    return list(map(stemmer(options.stem), words)) if options.stem else words


def hash_words(words: list[bytes]) -> Hashes:
    return np.fromiter(map(crc32, words), np.uint32, len(words))


def hash_pairs(words: Hashes) -> Hashes:
    return words[:-1] * _PAIR + words[1:]


def buckets(tokens: Tokens, options: FeatureOptions) -> Hashes:
    """The bucket of every sign, fact and word, and then of every n-gram or else pair of words."""
    names = [name.encode(errors="replace") for name in tokens.signs + tokens.facts]
    named = hash_words(names + tokens.words)
    if options.tokens == "words":
        rest = hash_pairs(named[len(names) :])
    else:
        # Overlapping 32-bit views of the bytes are their 4-grams, with no copy.
        joined = b"".join((tokens.text, *tokens.styles))
        rest = np.ndarray(len(joined) - GRAM_BYTES + 1, "<u4", joined, strides=(1,))
    mixed: Hashes = np.concatenate((named, rest))
    mixed *= _SPREAD
    mixed >>= np.uint32(32 - options.bits)
    np.maximum(mixed, _FIRST_SHARED_BUCKET, out=mixed)
    for position, sign in enumerate(tokens.signs):
        mixed[position] = SIGNS.index(sign)
    return mixed


def vectorise(message: Message, options: FeatureOptions) -> Vector:
    found = buckets(tokenise(message, options), options)
    if options.weighting != "presence":
        indices, counts = np.unique(found, return_counts=True)
        return Vector(indices, counts.clip(max=255).astype(np.uint8))
    found.sort()
    is_new = np.empty(len(found), bool)
    is_new[:1] = True
    np.not_equal(found[1:], found[:-1], out=is_new[1:])
    return Vector(found.compress(is_new), None)


@lru_cache
def stemmer(language: str) -> Callable[[bytes], bytes]:
    from nltk.stem.snowball import SnowballStemmer

    if language not in SnowballStemmer.languages:
        raise SpamFilterError(
            f"no stemmer for {language!r}; choose from {', '.join(SnowballStemmer.languages)}"
        )
    stem = SnowballStemmer(language).stem

    @lru_cache(maxsize=50_000)
    def stem_word(word: bytes) -> bytes:
        return bytes(stem(word.decode(errors="ignore")).encode())

    return stem_word
