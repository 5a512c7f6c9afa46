"""Training into a home, the check on a new model, refits and rollback."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from spamfilter.errors import ModelError, SourceError, TrainingError
from spamfilter.home import models, retraining, schema, upkeep
from spamfilter.home.retraining import refit
from spamfilter.labels import Label
from spamfilter.mail.parse import parse
from spamfilter.model import example
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.sources.item import Mail
from spamfilter.training.corpus import collect
from spamfilter.training.fit import fit
from spamfilter.training.vetting import ModelRefused
from tests.conftest import SAMPLES
from tests.homes import Admin, Scoring, copy_trained, database, mails, message, swapped, train, words
from tests.running import wait_for

MISSED = message(words("other spam", 1))


@pytest.fixture
def admin(home):
    return Admin(copy_trained(home))


def contents(admin):
    return admin.labels(), admin.models(), admin.state(), Scoring().model.id


def test_the_same_folder_twice_counts_once(admin, home):
    trained = train(home, mails(60, 60))
    assert admin.counts() == (60, 60) and len(trained.corpus) == 120
    assert "0 added, 120 already there" in trained.notes[0]


def test_too_little_mail_is_kept_until_there_is_enough(home):
    with pytest.raises(TrainingError, match="ham"):
        train(home, mails(spam=40))
    assert Admin().counts() == (0, 40) and Scoring().model.is_starter
    assert len(train(home, mails(ham=40)).corpus) == 80


def test_a_message_given_both_labels_is_left_out(admin, home):
    doubtful = mails(ham=1, start=100)
    assert train(home, doubtful + swapped(doubtful)).corpus.conflicts
    assert admin.counts() == (60, 60)


@pytest.mark.parametrize(
    "batch",
    [
        mails(60, 60),
        mails(ham=60),
        mails(30, 30, start=100),
        mails(200, 200, start=100),
        mails(spam=30, start=100),
    ],
    ids=["the same mail", "one folder", "new mail", "more new mail than old", "spam as ham"],
)
def test_wrong_labels_are_refused_and_leave_no_mark(batch, admin, home):
    before = contents(admin)
    with pytest.raises(ModelRefused, match="--force"):
        train(home, swapped(batch))
    assert contents(admin) == before


@pytest.mark.parametrize(
    ("batch", "changes"),
    [
        (mails(100, 100, start=100), {}),
        (mails(60, 60, topics=("other ham", "other spam")), {}),
        (swapped(mails(ham=2)), {}),
        (None, {"classifier": "multinomial-nb", "params": {}}),
    ],
    ids=["growth", "mail of a new kind", "a few new labels", "another classifier"],
)
def test_honest_changes_are_activated(batch, changes, admin, home):
    before = Scoring().model.id
    assert train(home, batch, **changes).model.id == Scoring().model.id != before


def test_force_overrides_and_a_rollback_recovers(admin, home):
    good = Scoring().model.id
    train(home, swapped(mails(60, 60)), force=True)
    assert Scoring().score(message(words("spam", "unseen"))).verdict == "ham"
    assert admin.rollback().id == Scoring().model.id == good
    with pytest.raises(ModelRefused):
        train(home)
    assert "120 relabelled" in train(home, mails(60, 60)).notes[0]


def test_a_model_that_catches_far_less_is_pointed_out(admin, home):
    assert "rollback" in train(home, swapped(mails(spam=30, start=100)), force=True).notes[-1]


def test_a_model_that_will_not_load_is_replaced_only_by_force(home):
    home.mkdir()
    (home / "active.model").write_bytes(b"junk")
    with pytest.raises(ModelError, match="--force"):
        train(home, mails(20, 20))
    assert train(home, mails(20, 20), force=True).model.id == Scoring().model.id


def test_a_source_that_fails_halfway_stores_nothing(admin, home):
    def failing():
        yield from mails(5, 5, start=100)
        raise SourceError("gone")

    before = contents(admin)
    with pytest.raises(SourceError):
        train(home, failing())
    assert contents(admin) == before


def test_a_correction_made_during_a_fit_is_kept_for_the_next(admin, home):
    retraining.train_home(database(), before_fit=lambda _: admin.learn(MISSED, Label.SPAM))
    assert Scoring().score(MISSED).learned
    assert refit(database()).startswith("refitted on 121")
    assert refit(database()) is None and Scoring().score(MISSED).learned


def test_a_refit_does_not_undo_a_rollback(admin):
    first = Scoring().model.id
    admin.learn(MISSED, Label.SPAM)
    refit(database())
    admin.learn(message(words("other spam", 2)), Label.SPAM)
    admin.rollback()
    assert refit(database()) is None and Scoring().model.id == first


def test_a_rollback_during_a_refit_wins(admin, monkeypatch):
    fit = retraining.fit

    def fit_meanwhile(*arguments, **options):
        admin.rollback()
        return fit(*arguments, **options)

    admin.learn(MISSED, Label.SPAM)
    monkeypatch.setattr(retraining, "fit", fit_meanwhile)
    assert "dropped" in refit(database()) and Scoring().model.is_starter


@pytest.mark.parametrize(("ham", "spam", "lack"), [(15, 40, "5 more ham"), (25, 260, "62 more ham")])
def test_status_train_and_a_refit_agree_on_what_is_lacking(ham, spam, lack, cli):
    Admin().learn_many(mails(ham, spam))
    assert all(lack in said for said in (refit(database()), cli("status").out, cli("train", code=2).err))
    Admin().learn_many(mails(90))
    assert refit(database()).startswith("refitted")


def test_a_few_corrections_do_not_replace_a_model_from_elsewhere(home, tmp_path):
    home.mkdir()
    train(tmp_path / "other", mails(200, 100)).model.save(home / "active.model")
    Admin().learn_many(mails(30, 30, start=500))
    assert "rests on 200 ham" in refit(database())


def test_a_model_that_catches_less_than_the_starter_needs_force_and_the_mail_is_kept(home, monkeypatch):
    def too_careful(*arguments):
        model = fit(*arguments)
        return replace(model, thresholds=model.thresholds._replace(spam=9.0))

    pitch = (SAMPLES / "spam" / "phishing-display-name-domain.eml").read_bytes()
    batch = [
        *mails(30),
        *(Mail("", pitch.replace(b"Subject:", b"Subject: %d" % n), Label.SPAM) for n in range(30)),
    ]
    monkeypatch.setattr(retraining, "fit", too_careful)
    with pytest.raises(TrainingError, match="catches 100% of this spam, and the new one only 0%"):
        train(home, batch)
    assert Scoring().model.is_starter and Admin().counts() == (30, 30)
    assert train(home, force=True).model.id == Scoring().model.id


def test_poisoned_corrections_do_not_reach_the_model(admin):
    before = Scoring().model.id
    admin.learn_many(swapped(mails(30, 30, start=100)))
    assert refit(database()).startswith("no refit") and admin.state().refusal
    assert refit(database()) is None and Scoring().model.id == before


def test_rollback_retraces_what_was_active(admin, home):
    first = Scoring().model.id
    train(home, mails(ham=1, start=100))
    admin.rollback()
    train(home, mails(ham=1, start=101))
    assert admin.rollback().id == first
    assert admin.rollback().reason == "starter" and Scoring().model.is_starter
    for model_id in (None, "unknown"):
        with pytest.raises(ModelError, match="models list"):
            admin.rollback(model_id)


def test_old_models_are_pruned_but_refits_do_not_push_out_a_trained_one(admin, monkeypatch):
    monkeypatch.setattr(models, "KEPT_OF_EACH_KIND", 2)
    for mail in mails(spam=3, start=100):
        admin.learn(mail.raw, mail.label)
        refit(database())
    assert [version.reason for version in admin.models()] == ["refit", "refit", "train"]


def test_a_server_refits_in_the_background(admin, monkeypatch):
    for name in ("POLL_SECONDS", "QUIET_SECONDS"):
        monkeypatch.setattr(upkeep, name, 0.05)
    stop, reports = threading.Event(), []
    thread = threading.Thread(target=upkeep.keep_fresh, args=(database().config, stop, reports.append))
    thread.start()
    try:
        admin.learn(MISSED, Label.SPAM)
        wait_for(lambda: reports)
    finally:
        stop.set()
        thread.join()
    assert reports == [f"refitted on 121 messages; model {Scoring().model.id} is active"]


def test_a_refit_hashes_only_new_mail_and_gives_the_model_that_hashing_all_would(admin, home, monkeypatch):
    admin.learn(MISSED, Label.SPAM)
    read = []
    monkeypatch.setattr(example, "parse", lambda raw: read.append(raw) or parse(raw))
    from_vectors = train(home).model
    assert len(read) == 1 and len(train(home).corpus) == 121 and len(read) == 1
    with admin.database.writing() as connection:
        connection.execute(schema.messages.update().values(vector=None))
    assert (train(home).model.held_out.margins == from_vectors.held_out.margins).all() and len(read) == 122


@pytest.mark.parametrize("features", [FeatureOptions("words"), FeatureOptions(weighting="counts")])
def test_vectors_of_other_features_are_not_taken(features, admin, home):
    expected = [each.vector for each in collect(mails(60, 60), features).examples]
    for _ in ("made", "kept"):
        found = [each.vector for each in train(home, force=True, features=features).corpus.examples]
        np.testing.assert_equal(found, expected)
