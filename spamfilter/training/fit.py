"""From labelled mail to a model, by way of the estimators."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module

from spamfilter.model.model import Model
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import Corpus, Progress, collect


def gather(
    mails: Iterable[Mail], settings: Settings, jobs: int | None = None, progress: Progress | None = None
) -> Corpus:
    """The corpus to fit. Importing scikit-learn takes a second, which is spent while the workers read."""
    return collect(mails, settings.features, jobs, progress, partial(import_module, "spamfilter.estimators"))


def fit(
    corpus: Corpus,
    settings: Settings,
    jobs: int | None = None,
    progress: Progress | None = None,
    previous: Model | None = None,
) -> Model:
    from spamfilter.estimators import SpamClassifier

    classifier = SpamClassifier(
        settings.classifier, settings.params, **settings.target._asdict(), n_jobs=jobs or -1
    )
    return classifier.fit_corpus(corpus, progress, previous).model_
