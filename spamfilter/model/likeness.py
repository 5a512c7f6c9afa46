"""Telling near copies of a message from messages that only share a footer."""

from zlib import crc32

import numpy as np

from spamfilter.mail.message import Message
from spamfilter.model.hashing import Hashes, hash_pairs, hash_words
from spamfilter.model.text import blank_punctuation, fold

SKETCH_SIZE = 32
# So many spam, each so like a message, are a campaign. Fewer may be forgeries of mail that is real.
CAMPAIGN_REPORTS, CAMPAIGN_LIKENESS = 3, 0.85
_FEWEST_WORDS = 6
_MULTIPLIERS = np.array([[crc32(b"sketch %d" % n) | 1] for n in range(SKETCH_SIZE)], np.uint32)


def sketch(message: Message) -> Hashes:
    """A MinHash of the word pairs: two sketches agree in about the share of pairs that the texts share."""
    words = blank_punctuation(fold(f"{message.subject} {message.text}", set()))
    pairs = hash_pairs(hash_words(words))
    if len(pairs) < _FEWEST_WORDS - 1:
        return np.zeros(SKETCH_SIZE, np.uint32)
    smallest: Hashes = (_MULTIPLIERS * pairs).min(axis=1)
    return smallest


def sketch_of_vector(indices: Hashes, bits: int, size: int = SKETCH_SIZE) -> Hashes:
    """Buckets are sorted hashes already, so the first in each slice of their range is a MinHash for free."""
    if not len(indices):
        return np.zeros(size, np.uint32)
    step = 2**bits // (size + 1)
    return indices.take(indices.searchsorted(np.arange(step, step * size + 1, step, dtype="u4")), mode="clip")


def bands(sketch: Hashes) -> bytes:
    """Keys of 8 bytes, of which near copies very likely share one."""
    pairs = sketch.astype("<u4").view("<u8")
    keys: bytes = ((pairs[0::2] * np.uint64(0x9E3779B97F4A7C15) + pairs[1::2]) >> np.uint64(1)).tobytes()
    return keys
