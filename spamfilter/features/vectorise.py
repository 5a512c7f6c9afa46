"""Tokens to a hashed sparse vector."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import SpamFilterError
from spamfilter.features.facts import facts
from spamfilter.features.text import blank_punctuation, fold
from spamfilter.mail.message import Message

# Raise this with any change that gives the same message another vector: weights are tied to it.
FEATURES_VERSION = 1
TOKEN_KINDS = ("words", "ngrams", "both")
WEIGHTINGS = ("presence", "counts", "tfidf")
GRAM_BYTES = 4
_SPREAD = np.uint32(0x9E3779B1)
_PAIR = np.uint32(0x85EBCA6B)

Hashes = NDArray[np.uint32]


class FeatureOptions(NamedTuple):
    tokens: str = "both"
    weighting: str = "presence"
    stem: str | None = None
    bits: int = 20


class Tokens(NamedTuple):
    facts: list[str]
    text: bytes  # the folded subject and body
    words: list[bytes]


class Vector(NamedTuple):
    indices: Hashes  # sorted and distinct
    counts: NDArray[np.uint8] | None  # None when only presence counts


def tokenise(message: Message, options: FeatureOptions) -> Tokens:
    signs: set[str] = set()
    subject = fold(message.subject, signs)[:300]
    text = b" %b %b " % (subject, fold(message.text, signs))
    found = facts(message, signs)
    if options.tokens != "ngrams":
        found += [f"subject:{word.decode(errors='replace')}" for word in words_of(subject, options)]
    return Tokens(found, text, words_of(text, options) if options.tokens != "ngrams" else [])


def words_of(folded: bytes, options: FeatureOptions) -> list[bytes]:
    words = blank_punctuation(folded).split()
    return list(map(stemmer(options.stem), words)) if options.stem else words


def hash_words(words: Iterable[bytes]) -> Hashes:
    return np.fromiter(map(crc32, words), np.uint32)


def hash_pairs(words: Hashes) -> Hashes:
    return words[:-1] * _PAIR + words[1:]


def buckets(tokens: Tokens, options: FeatureOptions) -> Hashes:
    """The bucket of every fact, then of every word, pair of words and n-gram, repeats included."""
    words = hash_words(tokens.words)
    hashes = [hash_words(fact.encode(errors="replace") for fact in tokens.facts), words, hash_pairs(words)]
    if options.tokens != "words" and len(tokens.text) >= GRAM_BYTES:
        # Overlapping 32-bit views of the text are its 4-grams, with no copy.
        hashes.append(np.ndarray(len(tokens.text) - GRAM_BYTES + 1, "<u4", tokens.text, strides=(1,)))
    mixed: Hashes = np.concatenate(hashes)
    mixed *= _SPREAD
    mixed >>= np.uint32(32 - options.bits)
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
