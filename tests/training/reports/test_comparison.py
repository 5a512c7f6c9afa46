import json

from spamfilter.errors import TrainingError
from spamfilter.labels import Label
from spamfilter.mail.message import compose
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training import comparison
from spamfilter.training.corpus import collect
from tests.conftest import SAMPLES


def test_the_newest_of_each_class_is_held_back_whatever_the_order_read():
    mails = [
        Mail(f"{label} {day}", b"Date: %d Jan 2026 10:00:00 +0000\n" % day + compose(f"{label} {day}"), label)
        for label in Label
        for day in (10, 1, 9, 2, 8, 3, 7, 4, 6, 5)
    ]
    train, test = comparison.split_by_age(collect(mails, Settings().features, jobs=1))
    assert set(test.sources) == {f"{label} {day}" for label in Label for day in (8, 9, 10)}
    assert set(train.sources) == {mail.source for mail in mails} - set(test.sources)


def test_a_classifier_that_cannot_be_fitted_does_not_stop_the_others(monkeypatch):
    real_fit = comparison.fit

    def fit(corpus, settings, jobs):
        if settings.classifier == "knn":
            raise TrainingError("too much mail")
        return real_fit(corpus, settings, jobs)

    monkeypatch.setattr(comparison, "fit", fit)
    mails = Reader().read_labelled([SAMPLES], [], [])
    compared = comparison.compare(mails, ["knn", "multinomial-nb"], Settings(), jobs=1)
    figures = json.loads(json.dumps(compared.to_json(), allow_nan=False))
    assert figures["failures"] == {"knn": "too much mail"}
    (entry,) = figures["classifiers"]
    assert (entry["classifier"], entry["ham"]) == ("multinomial-nb", figures["test"]["ham"])
