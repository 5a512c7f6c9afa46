import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.model.model import Calibration
from spamfilter.training import measures

# Few distinct margins, so that ties are common.
some_margins = st.lists(st.integers(-4, 4).map(float), min_size=1, max_size=30)


def labelled(ham, spam):
    return np.array(ham + spam), np.array([False] * len(ham) + [True] * len(spam))


@given(some_margins, some_margins)
def test_auc_is_the_share_of_pairs_in_order(ham, spam):
    wins = [(s > h) + (s == h) / 2 for h in ham for s in spam]
    assert measures.roc_auc(*labelled(ham, spam)) == pytest.approx(np.mean(wins))


@given(some_margins, some_margins, st.sampled_from([0, 0.001, 0.1, 0.5, 1]))
def test_missed_at_finds_the_best_cut(ham, spam, ham_loss):
    allowed = [cut for cut in range(-5, 5) if sum(m > cut for m in ham) / len(ham) <= ham_loss]
    best = min(sum(m <= cut for m in spam) for cut in allowed) / len(spam)
    assert measures.missed_at(*labelled(ham, spam), ham_loss) == pytest.approx(best)


def test_missed_at_allows_every_ham_of_a_share_that_floats_round_down():
    assert measures.missed_at(*labelled(list(range(100)), [70.5]), 0.29) == 0


@given(some_margins, some_margins)
def test_every_cut_counts_the_mail_at_or_above_it(ham, spam):
    expected = [
        (sum(m >= cut for m in ham), sum(m >= cut for m in spam))
        for cut in sorted({*ham, *spam}, reverse=True)
    ]
    assert list(zip(*measures.every_cut(*labelled(ham, spam)), strict=True)) == expected


@pytest.mark.parametrize("mail", [labelled([1.0], []), labelled([], [1.0]), labelled([], [])])
def test_a_ranking_of_one_class_has_no_measure(mail):
    assert math.isnan(measures.roc_auc(*mail))
    assert math.isnan(measures.missed_at(*mail, 0.01))


def test_only_labels_that_the_model_is_sure_against_are_doubted():
    margins, is_spam = labelled([-5.0, 3.0, 0.5, 6.0], [5.0, -0.5, -4.0])
    model = SimpleNamespace(
        held_out=SimpleNamespace(margins=margins, is_spam=is_spam),
        calibration=Calibration(1, 0),
    )
    assert measures.likely_mislabelled(model) == [3, 1, 6]
    assert measures.likely_mislabelled(model, limit=1) == [3, 6]
