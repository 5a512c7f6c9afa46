"""The whole recipe: tokenizer, vectoriser, classifier and tuner. `spamfilter train` is this class."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.validation import check_is_fitted

from spamfilter.estimators.compiled import CompiledPipeline
from spamfilter.estimators.inputs import TakesMail, raw_messages, two_classes
from spamfilter.estimators.tuner import ThresholdTuner, Tuned
from spamfilter.labels import Label, Verdict
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.model.result import Result
from spamfilter.model.settings import Settings, Target
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.parallel import batches
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import make_estimator
from spamfilter.training.corpus import Corpus, Progress, collect
from spamfilter.training.doubts import with_doubts
from spamfilter.training.folds import assign_folds, ham_breadth
from spamfilter.training.threshold import require_enough

_WORTH_FORKING = 500


class SpamClassifier(TakesMail, Tuned):
    """The parameters are the options of `train`. `predict` calls mail that is `unsure` ham."""

    def __init__(
        self,
        classifier: str = Settings().classifier,
        params: Mapping[str, Any] | None = None,
        tokens: str = "both",
        weighting: str = "presence",
        stem: str | None = None,
        max_ham_loss: float = Target().max_ham_loss,
        min_precision: float | None = None,
        spam_share: float | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.classifier, self.params, self.n_jobs = classifier, params, n_jobs
        self.tokens, self.weighting, self.stem = tokens, weighting, stem
        self.max_ham_loss, self.min_precision, self.spam_share = max_ham_loss, min_precision, spam_share

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, is_spam = two_classes(y)
        labels = (Label.of(each) for each in is_spam)
        mails = (Mail("", raw, label) for raw, label in zip(raw_messages(X), labels, strict=True))
        features = FeatureOptions(self.tokens, self.weighting, self.stem).checked()
        return self.fit_corpus(collect(mails, features, self.n_jobs))

    def fit_corpus(
        self, corpus: Corpus, progress: Progress | None = None, previous: Model | None = None
    ) -> Self:
        """`previous` is the model that this one is to replace."""
        target = Target(self.max_ham_loss, self.min_precision, self.spam_share)
        settings = Settings(self.classifier, self.params or {}, corpus.features, target)
        require_enough(corpus.is_spam)
        make_estimator(settings.classifier, settings.params)  # fails early, and is imported for all workers
        folds = PredefinedSplit(assign_folds(corpus))
        jobs = self.n_jobs if len(corpus) >= _WORTH_FORKING else 1
        tuner = ThresholdTuner(CompiledPipeline(settings), *target, folds, settings.has_svm_scale, jobs)
        tuner.fit(corpus.examples, corpus.is_spam, ham_breadth(corpus), progress)
        tuned = (tuner.thresholds_, tuner.calibration_, tuner.held_out_._replace(ids=corpus.ids))
        model = Model(
            settings,
            tuner.estimator_.scorer_,
            *tuned,
            corpus.ids,
            tuner.footing_,
            neighbours=tuner.estimator_.neighbours_,
        )
        self.model_ = with_doubts(model, corpus, previous)
        self.threshold_, self.calibration_ = tuner.threshold_, tuner.calibration_
        return self

    def results(self, X: Any) -> list[Result]:
        """For each message, what `spamfilter score` says with the saved model."""
        check_is_fitted(self, "model_")
        groups = batches(raw_messages(X), len)
        return [result for raws in groups for result in self.model_.score_messages(list(map(parse, raws)))]

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return np.array([result.margin for result in self.results(X)])

    def predict(self, X: Any) -> Any:
        is_spam = [int(result.verdict is Verdict.SPAM) for result in self.results(X)]
        return self.classes_[is_spam]

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        self.model_.save(path)
