"""One fit: vectors to a scaled matrix, the matrix to an estimator, the estimator to a scorer."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.scoring.estimator import EstimatorScorer
from spamfilter.scoring.linear import Floats, LinearScorer
from spamfilter.scoring.model import Scorer
from spamfilter.scoring.settings import Settings
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Example, Rows, margins_of

Tally = NDArray[np.int32]  # for ham and for spam, how many messages have each bucket

# The features of about 12,000 messages. The solver keeps 28 bytes for each, in every process.
MAX_FITTED_FEATURES = 18_000_000


class Columns(NamedTuple):
    """The buckets that an estimator sees, and the scale of every bucket."""

    buckets: NDArray[np.uint32]
    scale: Floats


def tally(examples: Sequence[Example], settings: Settings) -> Tally:
    counts = np.zeros((2, 2**settings.features.bits), np.int32)
    for example in examples:
        np.add.at(counts[int(example.is_spam)], example.vector.indices, np.int32(1))
    return counts


def choose_columns(examples: list[Example], counts: Tally, settings: Settings) -> Columns:
    """A feature weighs more the rarer it is, and the more it belongs to one class."""
    classifier = CLASSIFIERS[settings.classifier]
    spam_count = sum(example.is_spam for example in examples)
    # What only one message has says nothing of the next, and would let the fit explain any mistake away.
    seen = np.flatnonzero(counts[0] + counts[1] > 1)
    ham, spam = counts[:, seen]
    ham_share, spam_share, one = ham / (len(examples) - spam_count), spam / spam_count, 2 / len(examples)
    one_sided = np.abs(np.log((spam_share + one) / (ham_share + one)))
    rarity = np.log((1 + len(examples)) / (1 + ham + spam)) + 1
    if not len(seen):
        raise TrainingError("no two of these messages have anything in common to learn from")
    if classifier.binary:
        weight = np.ones(len(seen))
    else:
        weight = rarity if settings.features.weighting == "tfidf" else one_sided**0.4 * rarity**0.85
    scale = np.full(counts.shape[1], _other_scale(settings), np.float32)
    if classifier.dimensions:
        best = np.argsort(-one_sided * np.abs(spam_share - ham_share), kind="stable")[: classifier.dimensions]
        seen, weight = seen[np.sort(best)], weight[np.sort(best)]
    scale[seen] = weight
    return Columns(seen.astype(np.uint32), scale)


def _other_scale(settings: Settings) -> float:
    """Features with no column still lengthen a vector, so unfamiliar mail scores nearer the boundary."""
    return 0.0 if CLASSIFIERS[settings.classifier].dimensions else 2.0


def to_matrix(examples: list[Example], columns: Columns, settings: Settings) -> Any:
    """A row for each message. Its length is 1, counting the rare features that have no column."""
    from scipy.sparse import csr_array

    binary = CLASSIFIERS[settings.classifier].binary
    column_of = np.full(len(columns.scale), -1, np.int32)
    column_of[columns.buckets] = np.arange(len(columns.buckets))
    room = sum(example.size for example in examples)
    data, positions = np.empty(room), np.empty(room, np.int32)
    starts = np.zeros(len(examples) + 1, np.int32)
    end = 0
    for row, example in enumerate(examples, 1):
        indices, counts = example.vector
        values, found = columns.scale.take(indices), column_of.take(indices)
        if not binary:
            if counts is not None:
                values *= counts
            values /= np.sqrt(values @ values) or 1
        kept = (found >= 0).nonzero()[0]
        start, end = end, end + len(kept)
        data[start:end], positions[start:end], starts[row] = values.take(kept), found.take(kept), end
    return csr_array((data[:end], positions[:end], starts), shape=(len(examples), len(columns.buckets)))


def fit_estimator(
    examples: list[Example], columns: Columns, settings: Settings, background: Sequence[Example] = ()
) -> Any:
    classifier = CLASSIFIERS[settings.classifier]
    estimator = make_estimator(settings.classifier, settings.params)
    matrix = to_matrix([*examples, *background], columns, settings)
    labels = np.array([example.is_spam for example in (*examples, *background)], int)
    weighting = {}
    if classifier.background_weight:
        from sklearn.utils.class_weight import compute_sample_weight

        # The classes are balanced among the user's own mail.
        own = compute_sample_weight(getattr(estimator, "class_weight", None), labels[: len(examples)])
        weighting["sample_weight"] = np.append(own, np.full(len(background), classifier.background_weight))
        estimator.class_weight = None
    try:
        with warnings.catch_warnings(action="ignore"):  # held-out margins judge the fit, converged or not
            return estimator.fit(matrix if classifier.export else matrix.toarray(), labels, **weighting)
    except (ValueError, TypeError) as error:
        raise TrainingError(f"{settings.classifier}: {str(error).splitlines()[0]}") from error


def to_scorer(estimator: Any, columns: Columns, settings: Settings) -> Scorer:
    classifier = CLASSIFIERS[settings.classifier]
    scale = columns.scale[columns.buckets]
    if not classifier.export:
        return EstimatorScorer(estimator, columns.buckets, scale)
    weights, bias = classifier.export(estimator)
    return LinearScorer(
        columns.buckets,
        weights.astype(np.float32),
        scale,
        size=len(columns.scale),
        other_scale=_other_scale(settings),
        bias=bias,
        normalise=not classifier.binary,
    )


def fit_scorer(
    examples: list[Example], background: Sequence[Example], counts: Tally, settings: Settings
) -> Scorer:
    """Of more mail than fits in memory, an even sample is fitted, and then what that gets most wrong."""
    columns = choose_columns([*examples, *background], counts, settings)

    def fitted(rows: Rows) -> Scorer:
        estimator = fit_estimator([examples[row] for row in rows], columns, settings, background)
        return to_scorer(estimator, columns, settings)

    share = MAX_FITTED_FEATURES / max(sum(example.size for example in examples), 1)
    if share >= 1:
        return fitted(np.arange(len(examples)))
    is_spam = np.array([example.is_spam for example in examples])
    room = int(share * len(examples))
    scorer = fitted(_even_sample(is_spam, room))
    if not CLASSIFIERS[settings.classifier].by_boundary:
        return scorer
    by_doubt = np.argsort(margins_of(scorer, examples) * np.where(is_spam, 1, -1), kind="stable")
    return fitted(np.union1d(by_doubt[: room * 3 // 4], _even_sample(is_spam, room // 4)))


def _even_sample(is_spam: NDArray[np.bool_], size: int) -> Rows:
    """Half from each class, spread over all of its time."""
    classes = (np.flatnonzero(~is_spam), np.flatnonzero(is_spam))
    return np.unique([rows[np.linspace(0, len(rows) - 1, size // 2, dtype=int)] for rows in classes])
