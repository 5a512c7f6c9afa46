"""Which features an estimator sees and how much each weighs; the matrix that gives; and the way back."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.model.example import Example
from spamfilter.model.model import Scorer
from spamfilter.model.recipe import SIGN_HALVED_AT, Recipe
from spamfilter.model.scorers import EstimatorScorer, Floats, LinearScorer
from spamfilter.model.signs import SIGNS
from spamfilter.model.vectorise import FeatureOptions, Vector
from spamfilter.training.classifiers import Classifier


class Columns(NamedTuple):
    buckets: NDArray[np.uint32]
    scale: Floats  # of every bucket
    other_scale: float  # of those that are no column
    normalise: bool


def choose_columns(
    examples: list[Example],
    is_spam: Any,
    features: FeatureOptions,
    most: int | None,
    binary: bool,
    weights: Any = None,
) -> Columns:
    """`is_spam` is None if the mail has no labels. Each message counts for its `weights`, or 1."""
    recipe, counts = features.recipe, np.zeros((2, 2**features.bits), np.complex64)
    labels = np.zeros(len(examples), int) if is_spam is None else is_spam.astype(int)
    weights = np.ones(len(examples)) if weights is None else np.asarray(weights)
    # As a complex number, one pass adds up both the weights and the messages.
    for example, label, both in zip(examples, labels, (weights + 1j).astype(np.complex64), strict=True):
        np.add.at(counts[label], example.vector.indices, both)
    # What only one message has says nothing of the next, and would let the fit explain any mistake away.
    seen = np.flatnonzero(counts.imag.sum(axis=0) > 1)
    if not len(seen):
        raise TrainingError("no two of these messages have anything in common to learn from")
    if recipe.most_features:
        seen = np.sort(
            seen[np.argsort(-counts.imag.sum(axis=0)[seen], kind="stable")[: recipe.most_features]]
        )
    having, total = counts.real[:, seen], weights.sum()
    ham_share, spam_share = having / np.bincount(labels, weights, 2).clip(1)[:, None]
    one_sided = np.abs(np.log((spam_share + 2 / total) / (ham_share + 2 / total)))
    weight = np.log((1 + total) / (1 + having.sum(axis=0))) + 1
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


def sign_weights(ham: list[Vector], spam: list[Vector], recipe: Recipe) -> list[float]:
    """What each sign adds to a margin: less, the more of the user's mail it would mislead about."""
    prior = np.array(list(SIGNS.values()))
    misleads = np.where(prior > 0, _sign_shares(ham), _sign_shares(spam))
    discounted = np.sign(prior) * (np.abs(prior) - recipe.sign_discount).clip(0)
    weights: list[float] = (discounted / (1 + misleads / SIGN_HALVED_AT)).tolist()
    return weights


def _sign_shares(vectors: list[Vector]) -> Floats:
    first = np.concatenate([each.indices[: len(SIGNS)] for each in vectors])
    return np.bincount(first[first < len(SIGNS)], minlength=len(SIGNS)) / len(vectors)


def to_scorer(estimator: Any, classifier: Classifier, columns: Columns, matrix: Any, is_spam: Any) -> Scorer:
    """`estimator` was fitted on `matrix`."""
    buckets, scale, other_scale, normalise = columns
    if classifier.export:
        weights, bias = classifier.export(estimator)
        return LinearScorer(
            buckets, weights.astype(np.float32), scale[buckets], len(scale), other_scale, bias, normalise
        )
    # The line from the mean ham to the mean spam, scaled so that they lie 1 apart on it.
    line = matrix[is_spam].mean(axis=0) - matrix[~is_spam].mean(axis=0)
    return EstimatorScorer(
        estimator, buckets, scale[buckets], line / (line @ line or 1) if classifier.votes else None
    )
