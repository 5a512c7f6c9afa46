"""A threshold for any classifier, so that ham is rarely lost."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from spamfilter.errors import TrainingError
from spamfilter.estimators.inputs import two_classes
from spamfilter.model.recipe import RECIPE
from spamfilter.model.scorers import margins_from
from spamfilter.model.settings import Target
from spamfilter.model.tuning import HeldOut
from spamfilter.parallel import map_in_order
from spamfilter.training.threshold import calibrate, choose_thresholds, footing_of


class Tuned(ClassifierMixin, BaseEstimator):
    """`decision_function` gives margins, and spam lies above `threshold_`."""

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        spam = np.array([self.calibration_.probability(margin) for margin in self.decision_function(X)])
        return np.column_stack([1 - spam, spam])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class ThresholdTuner(MetaEstimatorMixin, Tuned):
    """Scores every message out of fold, sets the threshold by that, and fits `estimator` on all of them.

    Give the mail oldest first: folds are blocks of it, unless `cv` is a splitter. `svm_scale` says that the
    estimator puts ham at -1 and spam at 1, so that the scale of its margins need not be measured.
    """

    def __init__(
        self,
        estimator: Any,
        max_ham_loss: float = Target().max_ham_loss,
        min_precision: float | None = None,
        spam_share: float | None = None,
        cv: Any = RECIPE.folds,
        svm_scale: bool = False,
        n_jobs: int | None = 1,
    ) -> None:
        self.estimator, self.cv, self.svm_scale, self.n_jobs = estimator, cv, svm_scale, n_jobs
        self.max_ham_loss, self.min_precision, self.spam_share = max_ham_loss, min_precision, spam_share

    def fit(
        self, X: Any, y: Any, ham_breadth: int = 0, progress: Callable[[str], None] | None = None
    ) -> Self:
        """`ham_breadth` is how many independent ham these are worth, if that is fewer."""
        target = Target(self.max_ham_loss, self.min_precision, self.spam_share).checked()
        self.classes_, is_spam = two_classes(y)
        X, labels = indexable(X, is_spam.astype(int))
        folds = list(check_cv(self.cv, labels, classifier=True).split(X, labels))

        def fit_without(fold: int) -> Any:
            if fold < 0:
                return clone(self.estimator).fit(X, labels)
            rest, held = folds[fold]
            fitted = clone(self.estimator).fit(_safe_indexing(X, rest), labels[rest])
            return margins_from(fitted, _safe_indexing(X, held))

        outcomes = map_in_order(
            fit_without, range(-1, len(folds)), None if self.n_jobs == -1 else self.n_jobs
        )
        self.estimator_, margins = next(outcomes), np.full(len(labels), np.nan)
        for fold, outcome in enumerate(outcomes):
            margins[folds[fold][1]] = outcome
            if progress:
                progress(f"Fitted {fold + 2} of {len(folds) + 1}")
        if not np.isfinite(margins).all():
            raise TrainingError("the classifier and its folds do not give every message a finite margin")
        self.held_out_ = HeldOut(margins, is_spam, np.arange(len(labels), dtype=np.uint64))
        self.footing_ = footing_of(self.held_out_, ham_breadth or int((~is_spam).sum()), self.svm_scale)
        self.thresholds_ = choose_thresholds(self.held_out_, target, self.footing_, self.svm_scale)
        self.threshold_, self.calibration_ = self.thresholds_.spam, calibrate(self.held_out_)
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
