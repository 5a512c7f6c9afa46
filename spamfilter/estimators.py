"""The filter as scikit-learn estimators. Each takes a list or a Series of raw messages or plain texts."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from spamfilter.labels import Label, Verdict
from spamfilter.mail.message import as_raw
from spamfilter.mail.parse import parse
from spamfilter.model.example import Example
from spamfilter.model.model import HeldOut
from spamfilter.model.recipe import DEFAULT_HAM_LOSS, FOLDS
from spamfilter.model.result import Result
from spamfilter.model.scorers import margins_from
from spamfilter.model.settings import Settings, Target
from spamfilter.model.vectorise import FeatureOptions, vectorise
from spamfilter.parallel import batches
from spamfilter.sources.item import Mail
from spamfilter.sources.vocabulary import CLASS_WORDS, label_key
from spamfilter.training.corpus import collect
from spamfilter.training.fit import fit, fit_and_hold_out
from spamfilter.training.matrix import choose_columns, to_matrix
from spamfilter.training.threshold import calibrate, choose_thresholds

__all__ = ["MailVectorizer", "SpamClassifier", "ThresholdTuner"]


class _TakesMail:
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class _Tuned(ClassifierMixin, BaseEstimator):
    """`decision_function` gives margins, and spam lies above `threshold_`."""

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        spam = np.array([self.calibration_.probability(margin) for margin in self.decision_function(X)])
        return np.column_stack([1 - spam, spam])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class MailVectorizer(_TakesMail, TransformerMixin, BaseEstimator):
    """Hashes words, n-grams, facts and signs. `fit` learns which are columns, and how much each weighs.

    `max_features` keeps only the most telling. With `binary`, a row says only which features are present.
    """

    def __init__(
        self,
        tokens: str = "both",
        weighting: str = "presence",
        stem: str | None = None,
        max_features: int | None = None,
        binary: bool = False,
    ) -> None:
        self.tokens, self.weighting, self.stem = tokens, weighting, stem
        self.max_features, self.binary = max_features, binary

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Without labels, features weigh by their rarity alone."""
        self.features_ = FeatureOptions(self.tokens, self.weighting, self.stem).checked()
        is_spam = None if y is None else _two_classes(y)[1]
        self.columns_ = choose_columns(
            self._examples(X), is_spam, self.features_, self.max_features, self.binary, sample_weight
        )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "columns_")
        return to_matrix(self._examples(X), self.columns_)

    def _examples(self, X: Any) -> list[Example]:
        return [Example.of(vectorise(parse(raw), self.features_)) for raw in _raw_messages(X)]


class ThresholdTuner(MetaEstimatorMixin, _Tuned):
    """Scores every message out of fold, sets the threshold by that, and fits `estimator` on all of them.

    Give the mail oldest first: folds are blocks of it, unless `cv` is a splitter. `svm_scale` says that the
    estimator puts ham at -1 and spam at 1, so that the scale of its margins need not be measured.
    """

    def __init__(
        self,
        estimator: Any,
        max_ham_loss: float = DEFAULT_HAM_LOSS,
        min_precision: float | None = None,
        spam_share: float | None = None,
        cv: Any = FOLDS,
        svm_scale: bool = False,
        n_jobs: int | None = 1,
    ) -> None:
        self.estimator, self.cv, self.svm_scale, self.n_jobs = estimator, cv, svm_scale, n_jobs
        self.max_ham_loss, self.min_precision, self.spam_share = max_ham_loss, min_precision, spam_share

    def fit(self, X: Any, y: Any) -> Self:
        target = Target(self.max_ham_loss, self.min_precision, self.spam_share).checked()
        self.classes_, is_spam = _two_classes(y)
        X, labels = indexable(X, is_spam.astype(int))
        self.estimator_, rows, margins = fit_and_hold_out(
            lambda rows: clone(self.estimator).fit(_safe_indexing(X, rows), labels[rows]),
            lambda fitted, rows: margins_from(fitted, _safe_indexing(X, rows)),
            len(labels),
            list(check_cv(self.cv, labels, classifier=True).split(X, labels)),
            _jobs(self.n_jobs),
        )
        held_out = HeldOut(margins, is_spam[rows], rows.astype(np.uint64))
        self.thresholds_ = choose_thresholds(held_out, target, int((~held_out.is_spam).sum()), self.svm_scale)
        self.threshold_, self.calibration_ = self.thresholds_.spam, calibrate(held_out)
        self.__dict__.update(
            (name, value) for name, value in vars(self.estimator_).items() if name.endswith("_in_")
        )
        return self

    def decision_function(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self, "threshold_")
        return margins_from(self.estimator_, X)

    def predict(self, X: Any) -> Any:
        is_spam = self.decision_function(X) > self.threshold_
        return self.classes_[is_spam.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


class SpamClassifier(_TakesMail, _Tuned):
    """The parameters are the options of `train`. `predict` calls mail that is `unsure` ham."""

    def __init__(
        self,
        classifier: str = Settings().classifier,
        params: Mapping[str, Any] | None = None,
        tokens: str = "both",
        weighting: str = "presence",
        stem: str | None = None,
        max_ham_loss: float = DEFAULT_HAM_LOSS,
        min_precision: float | None = None,
        spam_share: float | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.classifier, self.params, self.n_jobs = classifier, params, n_jobs
        self.tokens, self.weighting, self.stem = tokens, weighting, stem
        self.max_ham_loss, self.min_precision, self.spam_share = max_ham_loss, min_precision, spam_share

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, is_spam = _two_classes(y)
        labels = (Label.of(each) for each in is_spam)
        mails = (Mail("", raw, label) for raw, label in zip(_raw_messages(X), labels, strict=True))
        features = FeatureOptions(self.tokens, self.weighting, self.stem).checked()
        target = Target(self.max_ham_loss, self.min_precision, self.spam_share)
        settings, jobs = Settings(self.classifier, self.params or {}, features, target), _jobs(self.n_jobs)
        self.model_ = fit(collect(mails, features, jobs), settings, jobs)
        self.threshold_, self.calibration_ = self.model_.thresholds.spam, self.model_.calibration
        return self

    def results(self, X: Any) -> list[Result]:
        """For each message, what `spamfilter score` says with the saved model."""
        check_is_fitted(self, "model_")
        groups = batches(_raw_messages(X), len)
        return [result for raws in groups for result in self.model_.score_messages(list(map(parse, raws)))]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return np.array([result.margin for result in self.results(X)])

    def predict(self, X: Any) -> Any:
        is_spam = [int(result.verdict is Verdict.SPAM) for result in self.results(X)]
        return self.classes_[is_spam]

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        self.model_.save(path)


def _jobs(n_jobs: int | None) -> int | None:
    return None if n_jobs == -1 else n_jobs


def _raw_messages(X: Any) -> list[bytes]:
    """A table must have one column. pandas reads an empty cell as NaN, which is an empty text here."""
    from pandas import isna

    if isinstance(X, str | bytes) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        raise ValueError("X must be a list or one column of messages, each bytes or str")
    items: Iterable[Any] = np.asarray(X, object).ravel() if hasattr(X, "shape") else X
    return [as_raw(item if isinstance(item, str | bytes) or not isna(item) else "") for item in items]


def _two_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of ham and of spam, and which mail is spam. As in scikit-learn, it is the later label."""
    y = column_or_1d(y, warn=True)
    if (kind := type_of_target(y, "y", raise_unknown=True)) != "binary":
        raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
    classes, is_spam = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has one class, and needs both ham and spam")
    first, second = (CLASS_WORDS.get(label_key(str(each))) for each in classes)
    if first is Label.SPAM or second is Label.HAM:
        raise ValueError(f"{classes[1]!s} would count as spam: use 'ham' and 'spam', 0 and 1, or booleans")
    return classes, is_spam.astype(bool)
