"""One fit: vectors to a scaled matrix, the matrix to an estimator, the estimator to a scorer."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.scoring.estimator import EstimatorScorer
from spamfilter.scoring.linear import Floats, LinearScorer
from spamfilter.scoring.settings import Settings
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Example

Scorer = LinearScorer | EstimatorScorer


class Design(NamedTuple):
    """What an estimator is fitted on."""

    matrix: Any
    is_spam: NDArray[np.bool_]
    columns: NDArray[np.uint32]  # the bucket behind each column
    scale: Floats  # for every bucket


def design(examples: list[Example], settings: Settings) -> Design:
    from scipy.sparse import csr_array
    from sklearn.preprocessing import normalize

    classifier = CLASSIFIERS[settings.classifier]
    size = 2**settings.features.bits
    is_spam = np.array([example.is_spam for example in examples])
    starts = np.cumsum([0, *(len(example.vector.indices) for example in examples)], dtype=np.int32)
    indices = np.concatenate([example.vector.indices for example in examples]).view(np.int32)
    in_spam = np.repeat(is_spam, np.diff(starts))
    ham, spam = (np.bincount(indices[side], minlength=size) for side in (~in_spam, in_spam))

    ratio = np.abs(np.log((spam + 1) / (spam + 1).sum()) - np.log((ham + 1) / (ham + 1).sum()))
    if classifier.binary:
        scale = np.ones(size)
    elif settings.features.weighting == "tfidf":
        scale = np.log((1 + len(examples)) / (1 + ham + spam)) + 1
    else:
        scale = np.sqrt(ratio)
    columns = np.flatnonzero(ham + spam)
    if classifier.dimensions:
        gap = np.abs(spam / is_spam.sum() - ham / (~is_spam).sum())
        columns = np.sort(
            columns[np.argsort(-(gap * ratio)[columns], kind="stable")[: classifier.dimensions]]
        )
        scale[np.setdiff1d(np.arange(size), columns)] = 0

    values = scale[indices]
    if settings.features.weighting != "presence" and not classifier.binary:
        values *= np.concatenate([example.vector.counts for example in examples])  # type: ignore[misc]
    matrix = csr_array((values, indices, starts), shape=(len(examples), size))[:, columns]
    if not classifier.binary:
        matrix = normalize(matrix, copy=False)
    return Design(matrix, is_spam, columns.astype(np.uint32), scale)


def fit_estimator(prepared: Design, settings: Settings) -> Any:
    estimator = make_estimator(settings.classifier, settings.params)
    matrix = prepared.matrix if CLASSIFIERS[settings.classifier].export else prepared.matrix.toarray()
    try:
        with warnings.catch_warnings(action="ignore"):  # held-out margins judge the fit, converged or not
            return estimator.fit(matrix, prepared.is_spam.astype(int))
    except (ValueError, TypeError) as error:
        raise TrainingError(f"{settings.classifier}: {str(error).splitlines()[0]}") from error


def to_scorer(estimator: Any, prepared: Design, settings: Settings) -> Scorer:
    classifier = CLASSIFIERS[settings.classifier]
    scale = prepared.scale[prepared.columns]
    if not classifier.export:
        return EstimatorScorer(estimator, prepared.columns, scale)
    weights, bias = classifier.export(estimator)
    table = np.zeros((len(prepared.scale), 2), np.float32)
    table[prepared.columns, 0] = weights * scale
    table[:, 1] = prepared.scale**2
    return LinearScorer(table, bias, normalise=not classifier.binary)


def fit_scorer(examples: list[Example], settings: Settings) -> Scorer:
    prepared = design(examples, settings)
    return to_scorer(fit_estimator(prepared, settings), prepared, settings)
