"""Prose around a pitch, and a pitch dressed as a footer."""

import pytest

from spamfilter import FeatureOptions, Settings, Verdict
from spamfilter.model.overrules import Overrule
from spamfilter.training.corpus import collect
from spamfilter.training.fit import fit
from tests.homes import mails, message, words

PITCH = words("spam", "unseen", 150)


@pytest.fixture(scope="module", params=["both", "words", "ngrams"])
def model(request):
    features = FeatureOptions(request.param)
    return fit(collect(mails(100, 100), features), Settings(features=features))


def prose(seed, count):
    return words("ham", seed, count)


@pytest.mark.parametrize(("before", "after"), [(600, 0), (20_000, 0), (700, 700), (100_000, 5)])
def test_no_amount_of_prose_makes_a_pitch_ham(model, before, after):
    assert model.score(message(f"{prose(1, before)}\n{prose(2, after)}")).verdict is Verdict.HAM
    result = model.score(message(f"{prose(1, before)}\n{PITCH}\n{prose(2, after)}"))
    assert (result.verdict, result.restraint) == (Verdict.UNSURE, Overrule.SPAM_IN_A_STRETCH.restraint)
    assert result.points >= 2


def test_blanks_after_a_harmless_start_do_not_end_the_reading(model):
    raw = message(prose(1, 300) + "\n" * 50_000 + PITCH)
    assert model.score(raw).verdict is not Verdict.HAM


@pytest.mark.parametrize("header", ["Precedence: bulk\n", "List-Unsubscribe: <mailto:a@b.example>\n"])
@pytest.mark.parametrize("rule", ["--", "_" * 40])
def test_a_pitch_dressed_as_a_footer_counts(model, header, rule):
    raw = message(f"Hello there, dear friend.\n{rule}\n{PITCH[:500]}", headers=header)
    assert model.score(raw).verdict is Verdict.SPAM
