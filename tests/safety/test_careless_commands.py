"""Commands given wrongly, or one too many times."""

import json

import pytest

import spamfilter
from spamfilter import Label, Model, Settings, Target, Verdict
from spamfilter.home.models import activate_tuned
from spamfilter.home.retraining import refit
from spamfilter.model.model import STARTER_PATH
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import collect
from spamfilter.training.threshold import retune
from tests.conftest import SAMPLES
from tests.homes import Admin, Scoring, copy_trained, database, mails, message, train, words
from tests.running import serving

SWAPPED = ("--ham", SAMPLES / "spam", "--spam", SAMPLES / "ham")
RECEIPTS = [Mail("", message(f"{words('receipt', 0, 100)} {number}"), Label.SPAM) for number in range(11)]


def junks_receipts():
    return Scoring().score(RECEIPTS[-1].raw).verdict is Verdict.SPAM


@pytest.mark.parametrize("options", [(), ("--tokens", "words"), ("--model", "a.model")], ids=str)
def test_a_first_training_with_the_folders_swapped_is_refused(options, cli, tmp_path):
    assert "swapped" in cli("train", *SWAPPED, *options, code=2, cwd=tmp_path).err
    assert Scoring().model.is_starter and not any(Admin().counts())
    assert not (tmp_path / "a.model").exists()


def test_the_right_training_is_taken_after_a_forced_wrong_one(cli):
    cli("train", *SWAPPED, "--force")
    assert "80 relabelled" in cli("train", SAMPLES).out


@pytest.mark.parametrize("target", [Target(), Target(0.002)])
def test_too_little_fresh_ham_does_not_lower_a_threshold(target):
    starter = Model.load(STARTER_PATH)
    corpus = collect(mails(60, 21), starter.features)
    tuned = retune(starter, target, corpus)
    assert tuned.thresholds.spam > starter.thresholds.spam - 0.11
    again = retune(Model.from_bytes(tuned.to_bytes()), Target())
    assert again.thresholds.spam >= starter.thresholds.spam - 1e-9
    assert retune(starter, Target(0.05), corpus).thresholds.spam < 0.3  # 60 ham can prove that


def test_a_parameter_that_leaves_the_margins_leaves_the_thresholds(sample_model):
    model = spamfilter.train(SAMPLES, settings=Settings(params={"C": 10, "max_iter": 5000}))
    assert model.thresholds == Model.load(sample_model).thresholds


@pytest.mark.parametrize("taught", [False, True], ids=["trained", "taught"])
def test_a_rollback_holds_until_the_mail_is_given_again(taught, home, cli):
    admin = Admin(copy_trained(home))

    def give():
        if taught:
            admin.learn_many(RECEIPTS[:-1])
        train(home, None if taught else RECEIPTS[:-1], force=True)

    give()
    assert junks_receipts()
    admin.rollback()
    assert not junks_receipts()
    admin.learn(mails(spam=1, start=100)[0].raw, Label.SPAM)
    assert "refitted on 121" in refit(database()) and not junks_receipts()
    assert "10 messages stay out" in train(home).notes[0] and not junks_receipts()
    assert "10 messages stay out" in cli("status").out and admin.counts() == (60, 61)
    give()
    assert junks_receipts() and not admin.in_force().set_aside


def test_rolling_forward_takes_the_mail_back(home):
    admin = Admin(copy_trained(home))
    later = train(home, mails(5, 5, start=100)).model.id
    admin.rollback()
    assert len(admin.in_force().set_aside) == 10
    admin.rollback(later)
    assert not admin.in_force().set_aside


def test_train_starts_afresh_after_a_rollback_to_the_starter(home):
    Admin(copy_trained(home)).rollback("starter")
    assert len(train(home).corpus) == 120


def test_tunings_and_rollbacks_push_no_trained_model_out(home):
    admin = Admin(copy_trained(home))
    trained = [Scoring().model.id] + [train(home, mails(1, start=100 + n)).model.id for n in range(4)]
    for number in range(1, 8):
        activate_tuned(database(), model := Scoring().model, retune(model, Target(number / 100)))
        admin.rollback("starter")
        admin.rollback(trained[-1])
    assert set(trained) <= {version.id for version in admin.models()}


def test_tuning_away_and_back_leaves_the_trained_model_a_trained_one(home):
    admin, trained = Admin(copy_trained(home)), Scoring().model.id
    for rate in (0.02, 0.001, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06):
        activate_tuned(database(), model := Scoring().model, retune(model, Target(rate)))
    assert (trained, "train") in [(version.id, version.reason) for version in admin.models()]


def test_after_a_rollback_to_the_starter_there_is_one_count_of_the_mail(home, cli):
    admin = Admin(copy_trained(home))
    admin.rollback("starter")
    admin.learn(RECEIPTS[0].raw, Label.SPAM)
    assert "0 ham and 1 spam" in refit(database())
    said = cli("status").out
    assert (
        "0 ham, 1 spam to fit on; 120 more set aside" in said and "`spamfilter train` takes it back" in said
    )


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_model_file_with_a_home_gives_one_verdict_everywhere(by_flag, sample_model, home, cli):
    raw = (SAMPLES / "ham" / "personal-dinner.eml").read_bytes()
    Admin().learn(raw, Label.SPAM)
    options = ("--model", sample_model, *(("--home", home) if by_flag else ()))
    with serving(*options) as service:
        assert service.score(raw)["verdict"] == "spam"
    assert json.loads(cli("score", "--json", *options, stdin=raw).out)["verdict"] == "spam"
    assert "X-Spamfilter-Verdict: spam" in cli("filter", *options, stdin=raw).out
