"""The filter as scikit-learn estimators. Each takes a list or a Series of raw messages or plain texts."""

from spamfilter.estimators.classifier import SpamClassifier
from spamfilter.estimators.tuner import ThresholdTuner
from spamfilter.estimators.vectorizer import MailVectorizer

__all__ = ["MailVectorizer", "SpamClassifier", "ThresholdTuner"]
