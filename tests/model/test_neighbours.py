"""The second opinion."""

import numpy as np
import pytest

from spamfilter import Model, Settings
from spamfilter.labels import Label
from spamfilter.model.neighbours import Neighbours
from spamfilter.model.recipe import RECIPE
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.vectorise import Vector
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import collect, margins
from spamfilter.training.fit import fit
from tests.homes import mails, message, words

SCALES = np.ones(2**10, np.float32)
SCORER = LinearScorer(np.arange(2**10, dtype=np.uint32), np.zeros(2**10), SCALES, 2**10, 1, 0, True)


def vector(first, last):
    return Vector(np.arange(first, last, dtype=np.uint32), None)


# The message that is asked about has the features 0 to 99, so each cosine can be worked out by hand.
ASKED = vector(0, 100)
HAM = [vector(90, 190), vector(500, 600), vector(600, 700)]  # 0.1, 0 and 0
SPAM = [vector(0, 100), vector(0, 25), vector(70, 170), vector(95, 195)]  # 1, 0.5, 0.3 and 0.05


def test_the_three_nearest_of_each_class_have_a_say():
    opinion = Neighbours.of(HAM, SPAM, SCORER).opinion(ASKED, 0.2, SCORER, RECIPE)
    assert opinion.weight == pytest.approx(2.5 * 1.8 / 3 - 3.25 * 0.1 / 3) and opinion.alike == 3


def test_the_say_fades_out_at_both_ends_of_the_doubtful_band():
    neighbours = Neighbours.of(HAM, SPAM, SCORER)
    said = [
        neighbours.opinion(ASKED, margin, SCORER, RECIPE).weight for margin in (-0.6, -0.49, 0, 0.99, 1.1)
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
    monkeypatch.setattr("spamfilter.training.fit.MOST_OF_A_CLASS", 25)
    kept = fit(collect(mails(60, 22), Settings().features), Settings(), jobs=1).neighbours
    assert (len(kept.near_ham_lengths), len(kept.near_spam_lengths)) == (25, 22)
