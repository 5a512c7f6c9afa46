"""Spam that the model would not know for spam, had it not been fitted on that very message.

A forged bank notice is such a message, and the fit lifts the real notices with it. So the model remembers
how far it lifted each one, and can tell what the margin of a look-alike would have been without.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.model.likeness import CAMPAIGN_LIKENESS, CAMPAIGN_REPORTS, sketch_of_vector
from spamfilter.model.vectorise import Vector

SKETCH_SIZE = 128
# With less of its features in common, no message was lifted to the threshold.
_UNRELATED = 0.4


class LoneSpam(NamedTuple):
    """A row for each message. `lone_lifts` is its margin less the one that it had before it was fitted."""

    lone_sketches: NDArray[np.uint16]
    lone_sums: NDArray[np.uint32]
    lone_lifts: NDArray[np.float32]

    @classmethod
    def of(cls, vectors: list[Vector], lifts: NDArray[np.float64], bits: int) -> "LoneSpam":
        sketches = np.array([_sketch(vector, bits) for vector in vectors], np.uint16).reshape(-1, SKETCH_SIZE)
        return cls(sketches, np.array(list(map(_sum, vectors)), np.uint32), lifts.astype(np.float32))

    def own_lift(self, vector: Vector) -> float:
        return float(self.lone_lifts[self.lone_sums == _sum(vector)].max(initial=0))

    def lift(self, vector: Vector, bits: int) -> float:
        """How much of this vector's margin it owes to a single one of them, other than itself."""
        if not len(self.lone_lifts):
            return 0.0
        agreeing = (self.lone_sketches == _sketch(vector, bits)).sum(axis=1, dtype=np.uint8)
        rows = (agreeing > int(_UNRELATED * SKETCH_SIZE)).nonzero()[0]
        if not len(rows) or _sum(vector) in self.lone_sums[rows]:
            return 0.0
        likeness = agreeing[rows] / SKETCH_SIZE
        if (likeness >= CAMPAIGN_LIKENESS).sum() >= CAMPAIGN_REPORTS:
            return 0.0
        # A linear model passes on a lift by the cosine, which is near the Dice coefficient.
        return float((self.lone_lifts[rows] * 2 * likeness / (1 + likeness)).max())


def _sketch(vector: Vector, bits: int) -> NDArray[np.uint16]:
    return sketch_of_vector(vector.indices, bits, SKETCH_SIZE).astype(np.uint16)


def _sum(vector: Vector) -> np.uint32:
    return np.uint32(vector.indices.sum(dtype=np.uint32))


NO_LONE_SPAM = LoneSpam.of([], np.empty(0), 0)
