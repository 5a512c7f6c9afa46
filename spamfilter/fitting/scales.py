"""Which features an estimator sees and how much each weighs; the matrix that gives; and the way back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.features.vectorise import FeatureOptions
from spamfilter.fitting.classifiers import Classifier
from spamfilter.fitting.corpus import Example
from spamfilter.scoring.estimator import EstimatorScorer
from spamfilter.scoring.linear import Floats, LinearScorer
from spamfilter.scoring.model import Scorer


class Columns(NamedTuple):
    buckets: NDArray[np.uint32]
    scale: Floats  # of every bucket
    other_scale: float  # of those that are no column
    normalise: bool


def choose_columns(
    examples: list[Example], is_spam: Any, features: FeatureOptions, most: int | None, binary: bool
) -> Columns:
    """`is_spam` is None if the mail has no labels."""
    recipe, counts = features.recipe, np.zeros((2, 2**features.bits), np.int32)
    labels = np.zeros(len(examples), int) if is_spam is None else is_spam.astype(int)
    for example, label in zip(examples, labels, strict=True):
        np.add.at(counts[label], example.vector.indices, np.int32(1))
    # What only one message has says nothing of the next, and would let the fit explain any mistake away.
    seen = np.flatnonzero(counts[0] + counts[1] > 1)
    if not len(seen):
        raise TrainingError("no two of these messages have anything in common to learn from")
    ham_share, spam_share = counts[:, seen] / np.bincount(labels, minlength=2).clip(1)[:, None]
    one = 2 / len(examples)
    one_sided = np.abs(np.log((spam_share + one) / (ham_share + one)))
    weight = np.log((1 + len(examples)) / (1 + counts[:, seen].sum(axis=0))) + 1
    if features.weighting != "tfidf" and is_spam is not None:
        weight = one_sided**recipe.one_sided_power * weight**recipe.rarity_power
    if most:
        best = np.sort(np.argsort(-one_sided * np.abs(spam_share - ham_share), kind="stable")[:most])
        seen, weight = seen[best], weight[best]
    other_scale = 0.0 if most else recipe.unknown_scale
    scale = np.full(counts.shape[1], other_scale, np.float32)
    scale[seen] = 1 if binary else weight
    return Columns(seen.astype(np.uint32), scale, other_scale, not binary)


def to_matrix(examples: list[Example], columns: Columns) -> Any:
    """A row for each message. Its length is 1, counting the rare features that have no column."""
    from scipy.sparse import csr_array

    column_of = np.full(len(columns.scale), -1, np.int32)
    column_of[columns.buckets] = np.arange(len(columns.buckets))
    room = sum(example.size for example in examples)
    data, positions = np.empty(room), np.empty(room, np.int32)
    starts = np.zeros(len(examples) + 1, np.int32)
    end = 0
    for row, example in enumerate(examples, 1):
        indices, counts = example.vector
        values, found = columns.scale.take(indices), column_of.take(indices)
        if columns.normalise:
            if counts is not None:
                values *= counts
            values /= np.sqrt(values @ values) or 1
        kept = (found >= 0).nonzero()[0]
        start, end = end, end + len(kept)
        data[start:end], positions[start:end], starts[row] = values.take(kept), found.take(kept), end
    return csr_array((data[:end], positions[:end], starts), shape=(len(examples), len(columns.buckets)))


def to_scorer(estimator: Any, classifier: Classifier, columns: Columns) -> Scorer:
    buckets, scale, other_scale, normalise = columns
    if not classifier.export:
        return EstimatorScorer(estimator, buckets, scale[buckets])
    weights, bias = classifier.export(estimator)
    return LinearScorer(
        buckets, weights.astype(np.float32), scale[buckets], len(scale), other_scale, bias, normalise
    )
