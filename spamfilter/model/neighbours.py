"""A second opinion where the linear model is in doubt: is the nearest of the user's own mail spam or ham?"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.model.recipe import Recipe
from spamfilter.model.result import Reason
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.vectorise import Hashes, Vector

# A cell is a bucket and a row in 32 bits. Buckets are hashes, so those that fit are a fair quarter of them.
_ROW_BITS = 14
_LAST_ROW, _SAMPLED_BUCKETS = np.uint32(2**_ROW_BITS - 1), np.uint32(2 ** (32 - _ROW_BITS))
MOST_OF_A_CLASS = 4000
# Common features are the linear model's business, and would be most of the work.
_COMMON_SHARE, _NEVER_COMMON = 0.015, 20
_FADE = 0.3  # of a margin, so that it does not jump at the ends of the doubtful band
_ALIKE = 0.1


class Opinion(NamedTuple):
    weight: float = 0.0  # added to the margin
    alike: int = 0  # how many of the nearest messages on that side are much like it

    def reason(self) -> Reason:
        label = "spam" if self.weight > 0 else "ham"
        many = {0: "a little like mail", 1: "like 1 message"}.get(self.alike, f"like {self.alike} messages")
        return Reason(f"neighbours:{many} that you marked as {label}", self.weight)


NO_OPINION = Opinion()


class _Stored(NamedTuple):
    near_cells: Hashes  # sorted
    near_ham_lengths: NDArray[np.float32]
    near_spam_lengths: NDArray[np.float32]


class Neighbours(_Stored):
    """Which of the newest messages have each rare feature. The rows are the ham, and then the spam."""

    @classmethod
    def of(cls, ham: Sequence[Vector], spam: Sequence[Vector], scorer: LinearScorer) -> "Neighbours":
        samples = [_sample(vector) for vector in (*ham, *spam)]
        lengths = np.array([np.sqrt(scorer.squared_scales(each).sum()) or 1 for each in samples], np.float32)
        cells = np.sort(np.concatenate([each << _ROW_BITS | row for row, each in enumerate(samples)]))
        buckets = cells >> _ROW_BITS
        is_rare = np.bincount(buckets) <= max(_COMMON_SHARE * len(samples), _NEVER_COMMON)
        return cls(cells[is_rare[buckets]], lengths[: len(ham)], lengths[len(ham) :])

    def opinion(self, vector: Vector, margin: float, scorer: LinearScorer, recipe: Recipe) -> Opinion:
        say = min(margin - recipe.doubt_from, recipe.doubt_to - margin, _FADE) / _FADE
        if say <= 0 or not len(sample := _sample(vector)):
            return NO_OPINION
        ham, spam = (
            _highest(each, recipe.nearest) for each in self._cosines(sample, scorer.squared_scales(sample))
        )
        weight = (recipe.near_spam_weight * sum(spam) - recipe.near_ham_weight * sum(ham)) / recipe.nearest
        return Opinion(say * weight, sum(cosine > _ALIKE for cosine in (spam if weight > 0 else ham)))

    @cached_property
    def _starts(self) -> NDArray[np.int32]:
        """Where each bucket's cells begin."""
        counts = np.bincount((self.near_cells >> _ROW_BITS) + 1, minlength=_SAMPLED_BUCKETS + 1)
        return counts.cumsum(dtype=np.int32)

    def _cosines(self, sample: Hashes, squares: NDArray[np.float32]) -> tuple[NDArray[np.float64], ...]:
        cells, ham, spam = self
        ends = self._starts[1:].take(sample)
        counts = ends - self._starts.take(sample)
        places = (ends - counts.cumsum()).repeat(counts)
        places += np.arange(len(places))
        shares = squares / (np.sqrt(squares.sum()) or 1)
        products = np.bincount(cells.take(places) & _LAST_ROW, shares.repeat(counts), len(ham) + len(spam))
        return products[: len(ham)] / ham, products[len(ham) :] / spam


def _highest(cosines: NDArray[np.float64], count: int) -> list[float]:
    """Empties their places. Partitioning is slow where most values are 0."""
    highest = []
    for _ in range(count):
        highest.append(float(cosines[row := cosines.argmax()]))
        cosines[row] = 0
    return highest


def _sample(vector: Vector) -> Hashes:
    return vector.indices[: vector.indices.searchsorted(_SAMPLED_BUCKETS)]
