from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spamfilter import Model, Target
from spamfilter.labels import Label
from spamfilter.mail.message import compose
from spamfilter.model.model import HeldOut
from spamfilter.model.settings import Settings
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import MAIN_CLASSIFIERS
from spamfilter.training.corpus import collect
from spamfilter.training.fit import fit
from spamfilter.training.forecast import Forecast, describe
from spamfilter.training.threshold import (
    allowed_losses,
    by_class,
    calibrate,
    choose_thresholds,
    ham_to_prove,
    retune,
    upper_bound,
)
from tests.homes import mails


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
        cut = choose_thresholds(scores, Target(rate), count, True).spam
        bound = upper_bound(int((ham > cut).sum()), count)
        assert bound <= rate or count < ham_to_prove(rate)
        broken += stats.norm.sf(cut) > bound
    assert stats.binom.ppf(0.001, rounds, 0.02) <= broken <= stats.binom.ppf(0.999, rounds, 0.05)


@pytest.mark.parametrize(("count", "mislabelled"), [(100, 0.005), (1000, 0), (3000, 0.0003), (6000, 0.0003)])
def test_the_bound_holds_beside_mislabelled_ham_and_when_the_floor_follows_the_ham(count, mislabelled):
    random, rounds, broken = np.random.default_rng(5), 400, 0
    usual, odd = stats.norm(-1, 0.42), stats.norm(1, 0.4)
    for _ in range(rounds):
        is_odd = random.random(count) < mislabelled
        ham = np.where(is_odd, odd.rvs(count, random), usual.rvs(count, random))
        scores = held_out(ham, odd.rvs(100, random))
        cut = choose_thresholds(scores, Target(), count, True).spam
        true_loss = mislabelled * odd.sf(cut) + (1 - mislabelled) * usual.sf(cut)
        broken += true_loss > upper_bound(int((ham > cut).sum()), count)
    assert broken <= stats.binom.ppf(0.99, rounds, 0.05)


def with_margins(path, scores):
    """The model in a file, as if these were its held-out margins."""
    ham = int((~scores.is_spam).sum())
    thresholds = choose_thresholds(scores, Target(), ham, True)
    return replace(Model.load(path), held_out=scores, independent_ham=ham, thresholds=thresholds)


@pytest.mark.parametrize(("outliers", "lost"), [(1, 1), (2, 0)])
def test_an_outlier_among_few_ham_does_not_set_the_threshold_but_counts_in_the_bound(
    outliers, lost, sample_model
):
    random = np.random.default_rng(6)
    scores = held_out(np.r_[random.normal(-1, 0.25, 800), [1.6] * outliers], random.normal(1, 0.3, 500))
    seen = Forecast(with_margins(sample_model, scores))
    assert seen.ham_lost == lost and (seen.spam_caught > 0.95) == bool(lost) and not seen.target_proved


@pytest.fixture(scope="module", params=MAIN_CLASSIFIERS)
def fitted(request):
    """English ham, against spam that is mostly in a script that the ham lacks."""
    foreign = [Mail("", compose(f"{'优惠发票欢迎来电' * 9} {n}"), Label.SPAM) for n in range(70)]
    features = FeatureOptions(bits=16)
    return fit(collect(mails(355, 30) + foreign, features), Settings(request.param, features=features))


rates = st.lists(st.floats(-5, -0.5).map(lambda power: 10**power), min_size=2, max_size=6).map(sorted)


@given(rates, st.integers(20, 4000), st.integers(0, 5), st.none() | st.floats(0.5, 0.999), st.integers(0))
def test_the_threshold_never_falls_as_the_target_tightens(fitted, rates, count, outliers, precision, seed):
    """On the classifier's own margins, drawn again in any amount, with some spam among the ham."""
    random, (ham, spam) = np.random.default_rng(seed), by_class(*fitted.held_out[:2])
    drawn = np.r_[
        random.choice(ham, count) + random.normal(0, ham.std(), count), random.choice(spam, outliers)
    ]
    for model in (fitted, replace(fitted, held_out=held_out(drawn, spam), independent_ham=count)):
        cuts = [retune(model, Target(rate, precision)).thresholds.spam for rate in rates]
        assert cuts == sorted(cuts, reverse=True)


def test_tuning_gives_what_training_did(fitted):
    stored = Model.from_bytes(fitted.to_bytes())
    assert retune(stored, Target()).id == retune(retune(stored, Target(0.02)), Target()).id == fitted.id


def test_the_floor_comes_down_for_faint_spam_that_is_far_from_the_ham():
    random = np.random.default_rng(7)
    scores = held_out(random.normal(-1, 0.1, 2500), random.normal(0.3, 0.05, 500))
    assert 0.1 < choose_thresholds(scores, Target(), 2500, True).spam < 0.2


def test_easy_folds_do_not_pull_the_threshold_to_the_ham_side():
    random = np.random.default_rng(2)
    unsure, spam = choose_thresholds(
        held_out(random.normal(-1, 0.05, 5000), random.normal(1, 0.05, 5000)), Target(), 5000, True
    )
    assert -0.8 < unsure < 0 < spam < 0.8


def test_the_stricter_of_ham_loss_and_precision_wins(sample_model):
    random = np.random.default_rng(3)
    scores = held_out(random.normal(size=5000), random.normal(2.5, size=5000))
    model = with_margins(sample_model, scores)

    def tuned(*target):
        return retune(model, Target(*target))

    assert tuned(0.02, 0.5).thresholds == tuned(0.02).thresholds
    assert (
        tuned(0.02, 0.99, 0.1).thresholds.spam
        > tuned(0.02, 0.99, 0.5).thresholds.spam
        > tuned(0.02).thresholds.spam
    )
    assert Forecast(tuned(0.02, 0.99, 0.1)).precision >= 0.99
    assert any("if 10% of mail is spam" in line for line in describe(tuned(0.02, 0.99, 0.1)))


def test_a_target_that_cannot_be_met_is_said_so(sample_model):
    model = with_margins(sample_model, held_out(np.zeros(400), np.zeros(400)))
    assert Forecast(model).ham_lost == 0
    assert any("cannot be met" in line for line in describe(model))


def test_calibration_finds_the_true_odds():
    random = np.random.default_rng(4)
    slope, intercept = calibrate(held_out(random.normal(-1, size=20_000), random.normal(1, size=10_000)))
    assert (slope, intercept) == pytest.approx((2, np.log(0.5)), abs=0.06)
