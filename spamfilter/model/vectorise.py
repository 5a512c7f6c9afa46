"""Tokens to a hashed sparse vector."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import SpamFilterError
from spamfilter.mail.addresses import domain_of, hosts_of, mailbox_of, site_of
from spamfilter.mail.message import Message
from spamfilter.model.readings import as_posted, readings
from spamfilter.model.recipe import RECIPE, Recipe
from spamfilter.model.signs import SIGN_BUCKETS, signs_of
from spamfilter.model.text import blank_punctuation, excerpt, lower, plain_bytes, shape
from spamfilter.patterns import lazy_pattern

TOKEN_KINDS = ("words", "ngrams", "both")
WEIGHTINGS = ("presence", "counts", "tfidf")
STYLES = ("letter case and layout", "addresses and mailer")
_STYLED_HEADERS = ("from", "to", "x-mailer", "user-agent", "message-id", "reply-to")
# Each style gets an alphabet of its own, with one digit, so that its n-grams differ from the text's.
_SALTS = [bytes((48 if 48 <= b <= 57 else b) ^ salt for b in range(256)) for salt in (0x80, 0xA5)]
_FIRST_SHARED_BUCKET = np.uint32(64)  # those below belong to the signs
_SPREAD = np.uint32(0x9E3779B1)
_ONE_WORD_EACH = bytes.maketrans(b" \n", b"_ ")

_WORD = lazy_pattern(r"[^\W\d_]{2,20}")

Hashes = NDArray[np.uint32]

_BASE = 0x01000193
_PAIR = np.uint32(0x85EBCA6B)
_BLANK_TO_ZERO = bytes.maketrans(b" \0", b"\0\1")


class FeatureOptions(NamedTuple):
    tokens: str = "both"
    weighting: str = "presence"
    stem: str | None = None
    bits: int = 20
    recipe: Recipe = RECIPE

    def checked(self) -> "FeatureOptions":
        if self.tokens not in TOKEN_KINDS or self.weighting not in WEIGHTINGS:
            raise ValueError(f"tokens must be one of {TOKEN_KINDS}, and weighting one of {WEIGHTINGS}")
        return self


class Tokens(NamedTuple):
    signs: list[str]
    facts: list[str]
    text: bytes  # the folded subject and body
    words: bytes  # with spaces between them
    styles: tuple[bytes, ...]  # more to take n-grams from, in the order of STYLES
    subject: bytes = b""  # folded
    is_whole: bool = True  # whether `text` has all of the body


class Vector(NamedTuple):
    indices: Hashes  # sorted and distinct
    counts: NDArray[np.uint8] | None  # None when only presence counts


def tokenise(message: Message, options: FeatureOptions) -> Tokens:
    message = as_posted(message, options.recipe.reads_footers)
    signs: set[str] = set()
    subject = plain_bytes(message.subject, signs)[: options.recipe.longest_subject]
    body = excerpt(message.text, signs, options.recipe.window)
    is_whole = len(message.text) <= 2 * options.recipe.window and len(body) < options.recipe.window
    plain = b" %b\n%b " % (subject, body)
    text, subject = lower(plain), lower(subject)
    headers, hosts = message.headers, message.link_hosts
    mailbox = mailbox_of(headers.get("from", ""))
    signs |= signs_of(message, mailbox, hosts, len(body))
    found = facts(message, mailbox, hosts)
    words = b""
    styles: tuple[bytes, ...] = ()
    if options.tokens != "ngrams":
        words = words_of(text, options)
        in_subject = words_of(subject, options).decode(errors="replace")
        found += map("subject:".__add__, in_subject.split())
    if options.tokens != "words":
        if "to" in headers and not options.recipe.reads_recipient:
            headers = headers | {"to": shape(headers["to"][:100].encode(errors="replace")).decode()}
        addresses = " ".join(filter(None, map(headers.get, _STYLED_HEADERS)))[:400]
        styles = (
            shape(plain).translate(_SALTS[0]),
            addresses.encode(errors="replace").translate(_SALTS[1]),
        )
    return Tokens(sorted(signs), found, text, words, styles, subject, is_whole)


def words_of(folded: bytes, options: FeatureOptions) -> bytes:
    words = blank_punctuation(folded)
    return b" ".join(map(stemmer(options.stem), words.split())) if options.stem else words


def buckets(tokens: Tokens, options: FeatureOptions) -> Hashes:
    """The bucket of every sign, fact and word, and then of every n-gram or else pair of words."""
    names = tokens.signs + tokens.facts
    joined = "\n".join(names).encode("utf-8", "replace").translate(_ONE_WORD_EACH)
    named = hash_words(b"%b %b" % (joined, tokens.words))
    rest = (
        four_grams(b"".join((tokens.text, *tokens.styles)))
        if tokens.styles
        else hash_pairs(named[len(names) :])
    )
    mixed = spread(np.concatenate((named, rest)), options)
    for position, sign in enumerate(tokens.signs):
        mixed[position] = SIGN_BUCKETS[sign]
    return mixed


def spread(hashes: Hashes, options: FeatureOptions) -> Hashes:
    """Turns hashes into buckets, in place."""
    hashes *= _SPREAD
    hashes >>= np.uint32(32 - options.bits)
    np.maximum(hashes, _FIRST_SHARED_BUCKET, out=hashes)
    return hashes


def vectorise(message: Message, options: FeatureOptions) -> Vector:
    return vector_of(tokenise(readings(message, options.recipe)[0], options), options)


def vector_of(tokens: Tokens, options: FeatureOptions) -> Vector:
    return to_vector(buckets(tokens, options), options)


def to_vector(found: Hashes, options: FeatureOptions) -> Vector:
    if options.weighting != "presence":
        indices, counts = np.unique(found, return_counts=True)
        return Vector(indices, counts.clip(max=255).astype(np.uint8))
    found = found.copy()
    return Vector(found.compress(sort_and_mark(found)), None)


def sort_and_mark(found: Hashes) -> NDArray[np.bool_]:
    """Sorts each row in place, and says which of its buckets are no repeats."""
    found.sort()
    is_new = np.empty(found.shape, bool)
    is_new[..., :1] = True
    np.not_equal(found[..., 1:], found[..., :-1], out=is_new[..., 1:])
    return is_new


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
        return bytes(stem(word.decode(errors="ignore")).encode()) or word

    return stem_word


def facts(message: Message, mailbox: str, link_hosts: set[str]) -> list[str]:
    """`mailbox` is the sender's."""
    found = [*map("header:".__add__, message.headers), *map("part:".__add__, message.structure[:20])]
    if mailbox:
        found += (f"from:{mailbox}", *_host_facts("from", mailbox.rpartition("@")[2]))
    if origin := domain_of(message.headers.get("message-id", "")):
        found.append(f"message-id:@{origin}")
    for host in sorted(link_hosts):
        found += _host_facts("link", host)
    for host in sorted(hosts_of(message.images)):
        found.append(f"image:{site_of(host)}")
    for name, kind in message.attachments:
        found += (f"attachment:{kind}", f"attachment:.{''.join(name.rpartition('.')[2][:8].lower().split())}")
        found += map("attachment:".__add__, _WORD.findall(name[:100].lower()))
    return found


def _host_facts(field: str, host: str) -> tuple[str, ...]:
    return (f"{field}:{host}", f"{field}:*.{site_of(host)}", f"{field}:*.{host.rpartition('.')[2]}")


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
