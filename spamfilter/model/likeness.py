"""The measure of how alike two messages are: the share of their word pairs that they have in common.

A sketch is a MinHash of the pairs, so two sketches agree in about that share of their entries.
"""

from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamfilter.model.recipe import CAMPAIGN_REPORTS, MANY_SIMILAR, SAME_CAMPAIGN, SIMILAR
from spamfilter.model.text import blank_punctuation
from spamfilter.model.vectorise import Vector, hash_pairs, hash_words

Sketch = NDArray[np.uint16]
SKETCH_SIZE = 32
_FEWEST_PAIRS = 5
_MULTIPLIERS = np.array([[crc32(b"sketch %d" % n) | 1] for n in range(SKETCH_SIZE)], np.uint32)


def sketch_of(folded_text: bytes) -> Sketch:
    """All zeros for a text of a few words or none, which is like nothing."""
    pairs = hash_pairs(hash_words(blank_punctuation(folded_text)))
    if len(pairs) < _FEWEST_PAIRS:
        return np.zeros(SKETCH_SIZE, np.uint16)
    sketch: Sketch = (_MULTIPLIERS * pairs).min(axis=1).astype(np.uint16)
    return sketch


def likeness(sketches: Sketch, sketch: Sketch) -> NDArray[np.float64]:
    """From 0 to 1, for each row of `sketches`."""
    shares: NDArray[np.float64] = (sketches == sketch).sum(axis=1, dtype=np.uint8) / len(sketch)
    return shares if sketch.any() else np.zeros(len(sketches))


def is_campaign(likenesses: NDArray[np.float64]) -> bool:
    return bool((likenesses >= SAME_CAMPAIGN).sum() >= CAMPAIGN_REPORTS)


def count_templates(sketches: Sketch) -> int:
    """How many are left if near copies count once. Those very likely agree in some run of four entries."""
    is_first = np.ones(len(sketches), bool)
    for runs in sketches.view(np.uint64).T:
        _, firsts, which = np.unique(runs, return_index=True, return_inverse=True)
        is_first &= (firsts[which] == np.arange(len(runs))) | (runs == 0)
    return int(is_first.sum())


class LoneSpam(NamedTuple):
    """The spam that the model missed when it was held out, and knows only by having been fitted on it.

    A forged bank notice is such a message, and fitting it raises the margin of the real notices too.
    """

    lone_sketches: Sketch
    lone_sums: NDArray[np.uint32]  # checksums, by which each is told from its look-alikes
    lone_lifts: NDArray[np.float32]  # how far the fit raised each one's margin

    def share_of_margin(self, folded_text: bytes, vector: Vector, bits: int) -> float:
        """How much of a message's margin it owes to resembling a single one of them."""
        if not len(self.lone_lifts):
            return 0.0
        width = self.lone_sketches.shape[1]
        sketch = sketch_of(folded_text) if width == SKETCH_SIZE else _format_1_sketch(vector, bits, width)
        alike = likeness(self.lone_sketches, sketch)
        rows = (alike > SIMILAR).nonzero()[0]
        if not 0 < len(rows) < MANY_SIMILAR or checksum(vector) in self.lone_sums[rows] or is_campaign(alike):
            return 0.0
        # A linear model passes the rise on in proportion to the cosine, which is near the Dice coefficient.
        return float((self.lone_lifts[rows] * 2 * alike[rows] / (1 + alike[rows])).max())


NO_LONE_SPAM = LoneSpam(
    np.empty((0, SKETCH_SIZE), np.uint16), np.empty(0, np.uint32), np.empty(0, np.float32)
)


def checksum(vector: Vector) -> np.uint32:
    return np.uint32(vector.indices.sum(dtype=np.uint32))


def _format_1_sketch(vector: Vector, bits: int, size: int) -> Sketch:
    """Those models sketched a vector, by its first bucket in each slice of their range."""
    starts = np.arange(1, size + 1, dtype=np.uint32) * (2**bits // (size + 1))
    indices = vector.indices if len(vector.indices) else np.zeros(1, np.uint32)
    return np.asarray(indices.take(indices.searchsorted(starts), mode="clip"), np.uint16)
