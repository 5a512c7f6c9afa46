"""Mail to a sparse matrix."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from spamfilter.estimators.inputs import TakesMail, raw_messages, two_classes
from spamfilter.mail.parse import parse
from spamfilter.model.vectorise import FeatureOptions, vectorise
from spamfilter.training.corpus import Corpus
from spamfilter.training.example import Example
from spamfilter.training.matrix import choose_columns, to_matrix


class MailVectorizer(TakesMail, TransformerMixin, BaseEstimator):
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
        features = FeatureOptions(self.tokens, self.weighting, self.stem).checked()
        self.features_ = X.features if isinstance(X, Corpus) else features
        is_spam = None if y is None else two_classes(y)[1]
        self.columns_ = choose_columns(
            self._examples(X), is_spam, self.features_, self.max_features, self.binary, sample_weight
        )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "columns_")
        return to_matrix(self._examples(X), self.columns_)

    def _examples(self, X: Any) -> list[Example]:
        if isinstance(X, Corpus):  # training hashes its mail once, for all the folds
            return X.examples
        return [Example.of(vectorise(parse(raw), self.features_)) for raw in raw_messages(X)]
