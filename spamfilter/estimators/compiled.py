"""One fit of the vectoriser and a classifier of the table, compiled to the scorer that a model stores."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_sample_weight

from spamfilter.errors import TrainingError
from spamfilter.estimators.vectorizer import MailVectorizer
from spamfilter.model.model import Scorer
from spamfilter.model.neighbours import MOST_OF_A_CLASS, Neighbours
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.settings import Settings
from spamfilter.training.background import background_mail
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Corpus, Rows, margins_of
from spamfilter.training.example import Example
from spamfilter.training.matrix import lean_of, sign_weights, to_scorer

# The features of about 12,000 messages. The solver keeps 28 bytes for each, in every process.
MAX_FITTED_FEATURES = 18_000_000
_BACKGROUND_IN_SCALES = 0.3  # of a message of the user's
_BACKGROUND_SPAM = 0.3  # of the weight of a background ham, because a stranger's spam may be this user's ham


class CompiledPipeline(BaseEstimator):
    """Takes mail that is hashed already, and adds the background mail to it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __sklearn_clone__(self) -> "CompiledPipeline":
        return CompiledPipeline(self.settings)

    def fit(self, X: list[Example], y: NDArray[Any]) -> Self:
        """Of more mail than fits in memory, an even sample is fitted, and then what that gets most wrong."""
        classifier, features = CLASSIFIERS[self.settings.classifier], self.settings.features
        background = background_mail(features) if classifier.background_weight else ()
        mail = Corpus(features, [*X, *background])
        vectorizer = MailVectorizer(max_features=classifier.dimensions, binary=classifier.binary)
        vectorizer.fit(mail, mail.is_spam, np.repeat([1, _BACKGROUND_IN_SCALES], [len(X), len(background)]))

        def fitted(rows: Rows) -> Scorer:
            return self._scorer(vectorizer, mail.subset(np.r_[rows, len(X) : len(mail)]), len(rows))

        room = int(MAX_FITTED_FEATURES / max(sum(example.size for example in X), 1) * len(X))
        self.neighbours_: Neighbours | None = None
        self.scorer_ = fitted(np.arange(len(X)) if room >= len(X) else _even_sample(y, room))
        if room < len(X) and classifier.by_boundary:
            by_doubt = np.argsort(self.decision_function(X) * np.where(y, 1, -1), kind="stable")
            self.scorer_ = fitted(np.union1d(by_doubt[: room * 3 // 4], _even_sample(y, room // 4)))
        if self.settings.has_svm_scale and isinstance(self.scorer_, LinearScorer):
            ham, spam = (
                [X[row].vector for row in np.flatnonzero(y == label)[-MOST_OF_A_CLASS:]] for label in (0, 1)
            )
            self.scorer_.rules = sign_weights(ham, spam, features.recipe)
            self.neighbours_ = Neighbours.of(ham, spam, self.scorer_)
        return self

    def decision_function(self, X: list[Example]) -> NDArray[np.float64]:
        return margins_of(X, self.scorer_, self.neighbours_, self.settings.features.recipe)

    def _scorer(self, vectorizer: MailVectorizer, mail: Corpus, own: int) -> Scorer:
        """The first `own` messages are the user's."""
        name, classifier = self.settings.classifier, CLASSIFIERS[self.settings.classifier]
        estimator, weighting = make_estimator(name, self.settings.params), {}
        matrix, labels = vectorizer.transform(mail), mail.is_spam.astype(int)
        try:
            if classifier.background_weight:  # the classes are balanced among the user's mail alone
                weights = compute_sample_weight(getattr(estimator, "class_weight", None), labels[:own])
                background = classifier.background_weight * np.where(labels[own:], _BACKGROUND_SPAM, 1)
                weighting["sample_weight"] = np.r_[weights, background]
                estimator.class_weight = None
            with warnings.catch_warnings(action="ignore"):  # held-out margins judge the fit, converged or not
                estimator.fit(matrix if classifier.export else matrix.toarray(), labels, **weighting)
        except (ValueError, TypeError) as error:
            raise TrainingError(f"{name}: {str(error).splitlines()[0]}") from error
        lean = lean_of(matrix, mail.is_spam) if classifier.votes else None
        return to_scorer(estimator, classifier, vectorizer.columns_, lean)


def _even_sample(labels: NDArray[Any], size: int) -> Rows:
    """Half from each class, spread over all of its time."""
    classes = (np.flatnonzero(labels == 0), np.flatnonzero(labels))
    return np.unique([rows[np.linspace(0, len(rows) - 1, size // 2, dtype=int)] for rows in classes])
