"""Learning from the verdicts that users let stand."""

import json
import time

import pytest

from spamfilter import Envelope, Label
from spamfilter.filter import journal
from spamfilter.home import schema
from spamfilter.home.history import catch_up
from spamfilter.home.labels import owner
from spamfilter.home.teaching import undo
from spamfilter.home.upkeep import maintain
from spamfilter.model import recipe
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.sources.item import Mail
from tests.home.test_databases import admin, postgresql, shared  # noqa: F401
from tests.homes import Admin, Scoring, database, mails, message, train, words
from tests.servers.test_history import client_of

ANN, BOB = "ann@example.org", "bob@example.org"


@pytest.fixture(autouse=True)
def wait(monkeypatch):
    """Moves the clock on by some days, and lets the home catch up."""
    real, ahead = time.time, [0.0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def days(count):
        ahead[0] += count * 86400
        catch_up(database())

    return days


@pytest.fixture(autouse=True)
def trained(admin, home):  # noqa: F811
    train(home, mails(60, 60))
    report(ANN, "first")


def deliver(raws, *users, **envelope):
    active, envelope = Scoring(), Envelope(users, **envelope)
    for raw in raws:
        journal.note(raw, envelope, active.decide(raw, envelope), "milter", active)
    return raws


def new(kind, count=1, start=0, **parts):
    return [message(words(kind, f"new {number}"), **parts) for number in range(start, start + count)]


def report(user, seed):
    Admin().learn(message(words("spam", seed), f"{seed}@pitch.example"), Label.SPAM, user=user)


def labels(raws):
    return [Admin().label_of(raw) for raw in raws]


def waiting():
    return len(database().read(lambda connection: connection.execute(schema.pending.select()).all()))


def test_a_verdict_counts_some_days_after_its_user_was_seen_to_correct(wait, home):
    seen, others = deliver(new("ham") + new("spam"), ANN), deliver(new("ham", start=1), BOB)
    report(ANN, "second")
    unseen = deliver(new("ham", start=2), ANN)
    wait(1)
    assert labels(seen) == [None, None]
    wait(3)
    assert labels(seen + others + unseen) == [Label.HAM, Label.SPAM, None, None]
    assert maintain(database()).startswith("refitted on 124") and maintain(database()) is None
    files = b"".join(path.read_bytes() for path in home.iterdir())
    assert words("ham", "new 0")[:30].encode() not in files
    wait(30)
    assert not waiting() and labels(unseen) == [None]
    wait(180)
    assert labels(seen) == [None, None]


def test_a_late_correction_replaces_the_label_and_brings_the_text_until_it_is_undone(wait):
    (raw,) = deliver(new("spam"), ANN)
    report(ANN, "second")
    wait(4)
    Admin().learn(raw, Label.HAM, user=ANN)
    assert [mail.label for mail in Admin().mail() if mail.raw == raw] == [Label.HAM]
    undo(database(), Admin().corrections()[-1:])
    assert labels([raw]) == [Label.SPAM] and raw not in [mail.raw for mail in Admin().mail()]
    assert maintain(database()).startswith("refitted on 123")


def test_traffic_never_makes_a_user_the_homes_owner(wait):
    (raw,) = deliver(new("ham"), ANN)
    report(ANN, "second")
    wait(4)
    Admin().learn(raw, Label.SPAM, user=ANN)
    with database().writing() as connection:
        connection.execute(schema.labels.delete().filter_by(basis="filed"))
    assert not database().read(owner)


def test_one_correction_vouches_for_only_so_many(wait):
    raws = deliver(new("ham", 50), ANN)
    report(ANN, "second")
    wait(4)
    assert labels(raws) == [None] * 10 + [Label.HAM] * 40


def test_moving_the_inbox_to_junk_teaches_nothing_and_unteaches_nothing(wait):
    earlier = deliver(new("ham", 15), ANN)
    report(ANN, "second")
    wait(4)
    later = deliver(new("ham", 5, start=100), ANN)
    Admin().learn_many([Mail("", raw, Label.SPAM) for raw in earlier + later[:2]], ANN)
    wait(4)
    assert Admin().counts() == (75, 62)


def test_mail_from_a_correspondent_and_mail_that_is_answered_is_ham(wait):
    deliver([message("Hello", BOB)], "kim@glass.example", sender=BOB, login="bob")
    wait(0)
    asked_for = deliver(new("spam", sender="kim@glass.example"), BOB)
    answered, ignored = (deliver(new("spam", start=n, headers=f"Message-ID: <{n}@x>\n"), BOB) for n in (1, 2))
    deliver([message("Yes", BOB, headers="In-Reply-To: <1@x>\n")], "a@b.example", sender=BOB, login="bob")
    wait(4)
    assert labels(asked_for + answered + ignored) == [Label.HAM, Label.HAM, None]


def test_the_filter_command_takes_part(wait, cli):
    cli("filter", "--user", ANN, stdin=(raws := new("ham"))[0])
    report(ANN, "second")
    wait(4)
    assert labels(raws) == [Label.HAM] and not cli("history", "--json").out


def test_one_setting_turns_it_off(wait, home):
    raws = deliver(new("ham"), ANN)
    report(ANN, "second")
    wait(4)
    (home / "config.toml").write_text("traffic_days = 0\n")
    deliver(new("ham", start=1), ANN)
    wait(0)
    assert labels(raws) == [None] and not waiting()


def test_what_is_kept_is_bounded(wait, monkeypatch):
    monkeypatch.setattr(recipe, "MOST_PENDING", 8)
    monkeypatch.setattr(recipe, "MOST_SETTLED", 5)
    deliver(new("ham", 12), ANN)
    report(ANN, "second")
    wait(0)
    assert waiting() == 7
    wait(4)
    assert Admin().counts()[0] == 65


@pytest.mark.parametrize("user", [ANN, "news@shop.example"], ids=["its reader", "its sender"])
def test_erasing_takes_it_too(user, wait, cli):
    raws = deliver(new("ham"), ANN)
    report(ANN, "second")
    wait(4)
    deliver(new("ham", start=1), ANN)
    cli("erase", "--user", user)
    assert labels(raws) == [None] and not waiting()


def test_a_backup_holds_it_and_other_features_drop_it(wait, cli, home, tmp_path, monkeypatch):
    deliver(new("ham", 3), ANN)
    report(ANN, "second")
    wait(4)
    assert "Wrote 60 ham" in cli("export", tmp_path / "saved").out
    assert len(train(home, features=FeatureOptions("words")).corpus) == 122
    wait(0)
    assert Admin().counts() == (60, 62)
    monkeypatch.delenv("SPAMFILTER_DATABASE", raising=False)
    cli("import", tmp_path / "saved", "--home", tmp_path / "new")
    assert len(train(tmp_path / "new").corpus) == 125


def test_status_and_health_say_what_the_users_actions_show(cli):
    missed = deliver(new("other spam", 25, sender="a@b.example") + new("spam", 3) + new("ham", 10), ANN)[:25]
    deliver(new("spam", 5, start=50), BOB)
    assert client_of().get("/healthz").json["status"] == "ok"
    Admin().learn_many([Mail("", raw, Label.SPAM) for raw in missed], ANN)
    cli("maintain")
    health, status = client_of().get("/healthz").json, json.loads(cli("status", "--json").out)
    assert health["status"] == "degraded" and health["summary"] == status["summary"]
    assert "caught 3 of 28 spam and lost 0 of 10 ham" in cli("status").out.splitlines()[0]
