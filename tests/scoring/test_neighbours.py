"""The second opinion."""

import numpy as np
import pytest

from spamfilter import Model, Settings
from spamfilter.estimators import compiled
from spamfilter.labels import Label
from spamfilter.model.neighbours import Neighbours
from spamfilter.model.recipe import RECIPE
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.vectorise import Vector
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import collect, margins
from spamfilter.training.fit import fit
from tests.homes import mails, message, words

SIZE = 2**20


def random_vector(random):
    return Vector(np.unique(random.integers(0, 4000, 60) * 250).astype(np.uint32), None)


def test_the_opinion_is_that_of_plain_cosines():
    random = np.random.default_rng(1)
    scale = random.uniform(1, 5, SIZE).astype(np.float32)
    scorer = LinearScorer(np.arange(SIZE, dtype=np.uint32), np.zeros(SIZE), scale, SIZE, 2, 0, True)
    ham, spam = ([random_vector(random) for _ in range(9)] for _ in range(2))
    neighbours = Neighbours.of(ham, spam, scorer)

    def unit(vector):
        row = np.zeros(SIZE)
        row[vector.indices] = scale[vector.indices]
        return row[: SIZE // 4] / np.linalg.norm(row[: SIZE // 4])

    for asked in (ham[0], spam[3], *(random_vector(random) for _ in range(5))):
        near_ham, near_spam = (
            np.mean(sorted(unit(asked) @ unit(one) for one in each)[-3:]) for each in (ham, spam)
        )
        expected = RECIPE.near_spam_weight * near_spam - RECIPE.near_ham_weight * near_ham
        assert neighbours.opinion(asked, 0.2, scorer, RECIPE).weight == pytest.approx(expected, abs=1e-5)
    said = [
        neighbours.opinion(spam[3], margin, scorer, RECIPE).weight for margin in (-0.6, -0.49, 0, 0.99, 1.1)
    ]
    assert said[0] == said[4] == 0 and 0 < said[1] < said[2] / 10 > said[3] > 0


@pytest.fixture(scope="module")
def model():
    kinds = [
        Mail("", message(f"{words(kind, 0, 40)} {words(label, kind + str(n), 30)}"), label)
        for kind, label in (("casino", Label.SPAM), ("choir", Label.HAM))
        for n in range(4)
    ]
    fitted = fit(collect([*mails(60, 60), *kinds], Settings().features), Settings(), jobs=1)
    return Model.from_bytes(fitted.to_bytes())


@pytest.mark.parametrize(("kind", "padding", "label"), [("casino", "ham", "spam"), ("choir", "spam", "ham")])
def test_doubtful_mail_is_swayed_by_its_kind_and_says_so(model, kind, padding, label):
    raw = message(f"{words(kind, 0, 40)} {words(padding, 'new', 20)}")
    result = model.score(raw, explain=True)
    weight = dict(result.reasons)[f"neighbours:like 3 messages that you marked as {label}"]
    assert (weight > 0.2) if label == "spam" else (weight < -0.2)
    assert margins(model, collect([Mail("", raw, Label.HAM)], model.features)) == [result.margin]


def test_only_so_many_messages_are_kept(monkeypatch):
    monkeypatch.setattr(compiled, "MOST_OF_A_CLASS", 25)
    kept = fit(collect(mails(60, 22), Settings().features), Settings(), jobs=1).neighbours
    assert (len(kept.near_ham_lengths), len(kept.near_spam_lengths)) == (25, 22)
