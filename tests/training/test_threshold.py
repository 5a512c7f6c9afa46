from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from spamfilter import Model, Target
from spamfilter.model.tuning import Footing, HeldOut
from spamfilter.training.forecast import Forecast, describe
from spamfilter.training.threshold import (
    allowed_losses,
    calibrate,
    choose_thresholds,
    footing_of,
    ham_to_prove,
    retune,
    upper_bound,
)


def held_out(ham, spam):
    is_spam = np.arange(len(ham) + len(spam)) >= len(ham)
    return HeldOut(np.concatenate([ham, spam]), is_spam, np.arange(len(is_spam), dtype=np.uint64))


@pytest.mark.parametrize(("rate", "needed"), [(0.01, 299), (0.005, 598), (0.001, 2995)])
def test_how_much_ham_proves_a_rate(rate, needed):
    assert ham_to_prove(rate) == needed
    assert (allowed_losses(needed - 1, rate), allowed_losses(needed, rate)) == (-1, 0)


@pytest.mark.parametrize(("lost", "ham"), [(0, 20), (3, 1660), (80, 100_000), (19, 20)])
def test_the_bound_is_clopper_pearson(lost, ham):
    assert upper_bound(lost, ham) == pytest.approx(stats.beta.ppf(0.95, lost + 1, ham - lost), rel=1e-6)


@pytest.mark.parametrize(("count", "rate"), [(1000, 0.01), (3000, 0.001), (20_000, 0.001), (1500, 0.001)])
def test_the_stated_bound_holds_at_its_confidence(count, rate):
    """The classes overlap, so that the order statistic sets the threshold and not the floor."""
    random, rounds, broken = np.random.default_rng(1), 600, 0
    for _ in range(rounds):
        ham = random.normal(size=count)
        scores = held_out(ham, random.normal(2, size=200))
        cut = choose_thresholds(scores, Target(rate), Footing(count), True).spam
        bound = upper_bound(int((ham > cut).sum()), count)
        assert bound <= rate or count < ham_to_prove(rate)
        broken += stats.norm.sf(cut) > bound
    assert stats.binom.ppf(0.001, rounds, 0.02) <= broken <= stats.binom.ppf(0.999, rounds, 0.05)


@pytest.mark.parametrize(("count", "mislabelled"), [(100, 0.005), (1000, 0), (3000, 0.0003), (6000, 0.0003)])
def test_the_bound_holds_when_odd_ham_is_excused_and_the_floor_follows_the_ham(count, mislabelled):
    random, rounds, broken = np.random.default_rng(5), 400, 0
    usual, odd = stats.norm(-1, 0.42), stats.norm(1, 0.4)
    for _ in range(rounds):
        is_odd = random.random(count) < mislabelled
        ham = np.where(is_odd, odd.rvs(count, random), usual.rvs(count, random))
        scores = held_out(ham, odd.rvs(100, random))
        cut = choose_thresholds(scores, Target(), footing_of(scores, count, True), True).spam
        true_loss = mislabelled * odd.sf(cut) + (1 - mislabelled) * usual.sf(cut)
        broken += true_loss > upper_bound(int((ham > cut).sum()), count)
    assert broken <= stats.binom.ppf(0.99, rounds, 0.05)


@pytest.mark.parametrize("count", [600, 3500])
def test_one_mislabelled_ham_does_not_set_the_threshold_but_counts_in_the_bound(count, sample_model):
    random = np.random.default_rng(6)
    scores = held_out(np.r_[random.normal(-1, 0.25, count), 1.6], random.normal(1, 0.3, 500))
    model = replace(Model.load(sample_model), held_out=scores, footing=footing_of(scores, count + 1, True))
    model = retune(model, Target())
    seen = Forecast(model)
    assert seen.spam_caught > 0.95 and seen.ham_lost == 1 and not seen.target_proved
    assert any("Check its labels" in line for line in describe(model)) == (count > ham_to_prove(0.001))


def test_more_odd_ham_than_the_target_allows_does_set_it():
    random = np.random.default_rng(6)
    scores = held_out(np.r_[random.normal(-1, 0.25, 600), [1.6] * 4], random.normal(1, 0.3, 500))
    assert choose_thresholds(scores, Target(), footing_of(scores, 604, True), True).spam == 1.6


def test_the_floor_comes_down_for_faint_spam_that_is_far_from_the_ham():
    random = np.random.default_rng(7)
    scores = held_out(random.normal(-1, 0.1, 2500), random.normal(0.3, 0.05, 500))
    assert 0.1 < choose_thresholds(scores, Target(), footing_of(scores, 2500, True), True).spam < 0.2


def test_easy_folds_do_not_pull_the_threshold_to_the_ham_side():
    random = np.random.default_rng(2)
    unsure, spam = choose_thresholds(
        held_out(random.normal(-1, 0.05, 5000), random.normal(1, 0.05, 5000)), Target(), Footing(5000), True
    )
    assert -0.8 < unsure < 0 < spam < 0.8


def test_the_stricter_of_ham_loss_and_precision_wins(sample_model):
    random = np.random.default_rng(3)
    scores = held_out(random.normal(size=5000), random.normal(2.5, size=5000))
    model = Model.load(sample_model)

    def tuned(*target):
        return retune(model, Target(*target), scores, 5000)

    assert tuned(0.02, 0.5).thresholds == tuned(0.02).thresholds
    assert (
        tuned(0.02, 0.99, 0.1).thresholds.spam
        > tuned(0.02, 0.99, 0.5).thresholds.spam
        > tuned(0.02).thresholds.spam
    )
    assert Forecast(tuned(0.02, 0.99, 0.1)).precision >= 0.99
    assert any("if 10% of mail is spam" in line for line in describe(tuned(0.02, 0.99, 0.1)))


def test_a_target_that_cannot_be_met_is_said_so(sample_model):
    model = retune(Model.load(sample_model), Target(0.01), held_out(np.zeros(400), np.zeros(400)), 400)
    assert Forecast(model).ham_lost == 0
    assert any("cannot be met" in line for line in describe(model))


def test_calibration_finds_the_true_odds():
    random = np.random.default_rng(4)
    slope, intercept = calibrate(held_out(random.normal(-1, size=20_000), random.normal(1, size=10_000)))
    assert (slope, intercept) == pytest.approx((2, np.log(0.5)), abs=0.06)
