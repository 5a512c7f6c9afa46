"""Classifiers side by side: each is fitted on the older mail and measured on the newer."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spamfilter.errors import TrainingError
from spamfilter.labels import Label
from spamfilter.model.model import Model
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import make_estimator
from spamfilter.training.corpus import Corpus, Progress, collect, margins
from spamfilter.training.fit import fit
from spamfilter.training.measures import Measures

TEST_SHARE = 0.3
_TIMED_OF_EACH_LABEL = 100
_LARGEST_TIMED = 1 << 20


class Entry(NamedTuple):
    classifier: str
    measures: Measures
    training_seconds: float
    messages_per_second: float

    def to_json(self) -> dict[str, object]:
        return {
            "classifier": self.classifier,
            **self.measures.to_json(),
            "training_seconds": round(self.training_seconds, 3),
            "messages_per_second": round(self.messages_per_second, 1),
        }


class Comparison(NamedTuple):
    """`entries` has the best ranking first. `failures` says why a classifier could not be fitted."""

    train: dict[Label, int]
    test: dict[Label, int]
    entries: list[Entry]
    failures: dict[str, str]

    def to_json(self) -> dict[str, object]:
        classifiers = [entry.to_json() for entry in self.entries]
        return {"train": self.train, "test": self.test, "classifiers": classifiers, "failures": self.failures}


def compare(
    mails: Iterable[Mail],
    classifiers: Sequence[str],
    settings: Settings,
    jobs: int | None = None,
    progress: Progress = lambda _: None,
) -> Comparison:
    timed: list[bytes] = []
    train, test = split_by_age(collect(_setting_aside(mails, timed), settings.features, jobs, progress))
    entries, failures = [], {}
    for classifier in classifiers:
        progress(f"Fitting {classifier}")
        make_estimator(classifier, {})  # Its import is no part of the time.
        started = time.perf_counter()
        try:
            model = fit(train, settings._replace(classifier=classifier), jobs)
        except TrainingError as error:
            failures[classifier] = str(error)
            continue
        seconds = time.perf_counter() - started
        test_margins = margins(model, test)
        measures = Measures(
            model, test_margins, test.is_spam, (model.result(margin).verdict for margin in test_margins)
        )
        entries.append(Entry(classifier, measures, seconds, _messages_per_second(model, timed)))
    if not entries:
        raise TrainingError(f"on the older {1 - TEST_SHARE:.0%} of this mail: {failures[classifiers[0]]}")
    entries.sort(
        key=lambda entry: (-entry.measures.roc_auc, entry.measures.ham_lost, entry.measures.spam_missed)
    )
    return Comparison(_counts(train), _counts(test), entries, failures)


def split_by_age(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """The older and the newer part of each class."""
    is_newer = corpus.age > 1 - TEST_SHARE
    return corpus.subset(~is_newer), corpus.subset(is_newer)


def _counts(corpus: Corpus) -> dict[Label, int]:
    spam = int(corpus.is_spam.sum())
    return {Label.HAM: len(corpus) - spam, Label.SPAM: spam}


def _setting_aside(mails: Iterable[Mail], raws: list[bytes]) -> Iterator[Mail]:
    """Passes the mail on, and keeps the start of the first few of each label in `raws`."""
    seen: Counter[Label | None] = Counter()
    for mail in mails:
        seen[mail.label] += 1
        if seen[mail.label] <= _TIMED_OF_EACH_LABEL:
            raws.append(mail.raw[:_LARGEST_TIMED])
        yield mail


def _messages_per_second(model: Model, raws: list[bytes]) -> float:
    """From bytes to verdict, one message at a time, as a server would."""
    started = time.perf_counter()
    for raw in raws:
        model.score(raw)
    return len(raws) / (time.perf_counter() - started)
