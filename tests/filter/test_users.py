"""Each user's corrections and correspondents, and what the shared model takes from them."""

import json
import time

import pytest

from spamfilter.config import load_config
from spamfilter.home import history, teaching
from spamfilter.home.database import Database
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.sent import count_addressees, sent_by
from spamfilter.sources.item import Mail
from tests.homes import Admin, Scoring, copy_trained, mails, message, train, words

ANN, BOB, CAT = (f"{name}@example.org" for name in ("ann", "bob", "cat"))
BULK = "List-Unsubscribe: <https://shop.example/off>\n"
FAILS, PASSES = (f"Authentication-Results: mx.test; dmarc={result}\n" for result in ("fail", "pass"))


@pytest.fixture(autouse=True)
def admin(home, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_AUTHSERV_ID", "mx.test")
    return Admin(copy_trained(home))


def issue(kind, number, headers=BULK, sender="news@shop.example"):
    return message(words(kind, f"issue {number}"), sender, headers=headers)


def verdicts(raw, *users):
    return [Scoring().score(raw, user).verdict for user in users]


def learned(admin, raws):
    standings = admin.in_force().learned
    return sum(id_of(raw) in standings for raw in raws)


def test_two_users_disagree_about_one_message_and_the_site_has_its_own_view(admin):
    raw = issue("ham", 0)
    for user, label in ((ANN, Label.SPAM), (BOB, Label.HAM), ("", Label.SPAM)):
        admin.learn(raw, label, user=user)
    assert verdicts(raw, ANN, BOB, CAT) == ["spam", "ham", "spam"]
    assert admin.learn(raw, None, user=BOB) and verdicts(raw, ANN, BOB) == ["spam", "spam"]


@pytest.mark.parametrize(("headers", "expected"), [(BULK, "spam"), ("", "unsure")])
def test_three_reports_of_a_sender_hold_for_that_user_alone(admin, home, headers, expected):
    for number in range(3):
        assert verdicts(issue("ham", number, headers), ANN) == ["ham"]
        admin.learn(issue("ham", number, headers), Label.SPAM, user=ANN)
    for _ in ("at once", "after a refit"):
        assert verdicts(issue("ham", 9, headers), ANN, BOB, "") == [expected, "ham", "ham"]
        train(home)
    assert verdicts(issue("ham", 9, headers, "orders@shop.example"), ANN) == ["ham"]
    admin.learn(issue("ham", 4, headers), Label.HAM, user=ANN)
    assert verdicts(issue("ham", 9, headers), ANN) == ["ham"]


def test_rescues_spare_the_sender_for_that_user_but_not_a_forger(admin):
    seen = []
    for number in range(3):
        admin.learn(issue("spam", number), Label.HAM, user=ANN)
        seen += verdicts(issue("spam", 9), ANN)
    assert seen == ["unsure", "unsure", "ham"] and verdicts(issue("spam", 9), BOB) == ["spam"]
    assert verdicts(issue("spam", 9, FAILS), ANN) == verdicts(issue("spam", 0, FAILS), ANN) == ["spam"]


@pytest.mark.parametrize("user", [ANN, ""])
def test_reported_forgeries_do_not_harm_the_real_sender(admin, home, user):
    forgeries = [message(f"{words('ham', 'notice')} {number}", headers=BULK + FAILS) for number in range(4)]
    admin.learn_many([Mail("", raw, Label.SPAM) for raw in forgeries], user)
    train(home)
    assert verdicts(forgeries[0], user) + verdicts(issue("ham", 7), user) == ["spam", "ham"]
    for real in (
        forgeries[0].replace(b"=fail", b"=pass"),
        message(words("ham", "notice"), headers=BULK + PASSES),
    ):
        assert verdicts(real, user) == ["ham"]


def test_the_shared_model_takes_a_firm_verdict_back_only_from_two_users(admin):
    raws = [issue("ham", number) for number in range(4)]
    admin.learn_many([Mail("", raw, Label.SPAM) for raw in raws[:3]], ANN)
    assert learned(admin, raws) == 0
    admin.learn(raws[3], Label.SPAM, user=BOB)
    assert learned(admin, raws) == 2
    admin.learn(issue("ham", 5), Label.HAM, user=CAT)
    assert learned(admin, raws) == 0


@pytest.mark.parametrize(
    ("kind", "label", "taken"), [("spam", Label.HAM, 0), ("ham", Label.SPAM, 0), ("spam", Label.SPAM, 50)]
)
def test_one_users_many_corrections_count_only_so_far(admin, kind, label, taken):
    raws = [issue(kind, number, sender=f"a@s{number}.example") for number in range(70)]
    admin.learn_many([Mail("", raw, label) for raw in raws], ANN)
    assert learned(admin, raws) == taken


def test_one_report_of_unfamiliar_mail_does_not_make_it_spam_for_others(admin, home):
    model = Scoring().model
    texts = (message(f"{words('choir', 1, 100)} {words('spam', 1, count)}") for count in range(100))
    raw = next(
        raw for raw in texts if model.thresholds.unsure < model.score(raw).margin < model.thresholds.leaning
    )
    admin.learn(raw, Label.SPAM, user=ANN)
    train(home)
    assert verdicts(raw, ANN, BOB) == ["spam", "unsure"]


def test_of_a_few_rescues_the_last_is_learned(admin):
    raws = [issue("spam", number, sender=f"a@s{number}.example") for number in range(3)]
    admin.learn_many([Mail("", raw, Label.HAM) for raw in raws], ANN)
    assert learned(admin, raws) == learned(admin, raws[-1:]) == 1


def test_undo_brings_back_what_held_before(admin, cli):
    trained, new = mails(1, 0)[0].raw, issue("ham", 0)
    admin.learn(new, Label.HAM)
    before = admin.labels()
    admin.learn_many([Mail("", raw, Label.SPAM) for raw in (trained, new)])
    admin.learn(issue("ham", 1), Label.SPAM, user=ANN)
    rows = [
        json.loads(line) for line in cli("corrections", "list", "--json", "--since", "5m").out.splitlines()
    ]
    assert [(row["user"], row["via"], row["was"]) for row in rows[2:]] == [
        (None, "cli", "ham"),
        (ANN, "cli", "ham"),
    ]
    cli("corrections", "undo", code=2)
    cli("corrections", "undo", rows[1]["id"], 999, code=2)
    assert "is not a time" in cli("corrections", "undo", "--since", "1/2/27", code=2).err
    cli("corrections", "undo", *(row["id"] for row in rows[1:]))
    assert admin.labels() == before
    assert [Scoring().score(raw).learned for raw in (trained, new)] == [False, True]


def sent(headers="", to="Kim <Kim+a@glass.example>, ann@example.org"):
    return message("Hi", f"Ann <{ANN}>", headers=f"To: {to}\nMessage-ID: <1@example.org>\n").replace(
        b"Subject", f"{headers}Subject".encode()
    )


def test_correspondents_are_one_users_hashed_and_expire(cli, home, monkeypatch):
    cli("train", "--sent", "-", stdin=sent())
    assert verdicts(issue("spam", 0, "", "kim@glass.example"), ANN, BOB, "") == ["unsure", "spam", "unsure"]
    reply = issue("spam", 0, "References: <0@x> <1@example.org> <2@x>\n")
    assert Scoring().score(reply, ANN).decided_by == "correspondent"
    for unhelped in (issue("spam", 0, FAILS, "kim@glass.example"), issue("spam", 0, "", ANN)):
        assert verdicts(unhelped, ANN) == ["spam"]
    assert not [path for path in home.iterdir() if b"glass" in path.read_bytes()]
    later = time.time() + 100 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert verdicts(reply, ANN) + verdicts(issue("spam", 0, "", "kim@glass.example"), ANN) == [
        "spam",
        "unsure",
    ]


@pytest.mark.parametrize(
    "header",
    [
        "Auto-Submitted: auto-replied",
        "Precedence: bulk",
        "Return-Path: <>",
        "Subject: Automatic reply: Hi",
        "Content-Type: multipart/report",
    ],
)
def test_automatic_mail_makes_no_correspondent(header):
    assert sent_by(sent("Auto-Submitted: no\n")) and not sent_by(sent(f"{header}\n"))


def test_a_malformed_list_of_recipients_costs_only_itself():
    assert count_addressees(sent_by(sent(f"Cc: {'(' * 2000}\n"))) == 1


def test_old_training_mail_expires_if_asked_and_corrections_stay(admin, monkeypatch):
    admin.learn(issue("ham", 0), Label.HAM)
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    for days, left in ((None, 121), (40, 121), (30, 1)):
        history.catch_up(Database(load_config(keep_mail_days=days)))
        assert len(admin.labels()) == left


def test_erasing_leaves_nothing_of_a_user_and_keeps_what_others_taught(admin, home, cli):
    private = message(words("ham", "x") + " quince", headers="To: Ann+home@Example.org\n")
    shared = issue("ham", 0, f"To: Ann Rowan <{ANN}>, {BOB}\n") + b"joann@example.org ?to=ann%40example.org\n"
    admin.learn(message("sloe", subject="=?utf-8?b?QW5uQEV4YW1wbGUub3Jn?="), Label.HAM)
    old_model = train(home, [Mail("", private, Label.HAM)]).model.id
    admin.learn(shared, Label.SPAM, user=BOB)
    admin.learn(message("medlar"), Label.SPAM, user=ANN)
    cli("rules", "allow", ANN)
    assert "messages 4, corrections 1, rules 1, models 1" in cli("erase", "--user", ANN).out
    files = b"".join(path.read_bytes().lower() for path in home.iterdir())
    assert [
        word
        for word in (b" ann@", b"ann+", b"quince", b"medlar", b"rowan", b"ann%", b"sloe", b"joann@")
        if word in files
    ] == [b"joann@"]
    assert old_model not in {version.id for version in admin.models()} | {Scoring().model.id}
    assert verdicts(shared, BOB) == ["spam"] and "holds nothing" in cli("erase", "--user", ANN).out


def test_an_import_is_whole_or_not_made(admin, home, cli, tmp_path):
    (home / "config.toml").write_text('history_days = 3\ndatabase = ""\n')
    cli("export", tmp_path / "saved")
    assert "already" in cli("import", tmp_path / "saved", code=2).err
    (tmp_path / "cut").write_bytes((tmp_path / "saved" / "home.backup").read_bytes()[:-9])
    assert "damaged" in cli("import", tmp_path / "cut", "--home", tmp_path / "new", code=2).err
    assert not Admin(str(tmp_path / "new")).labels()
    cli("import", tmp_path / "saved", "--home", tmp_path / "new")
    assert Admin(str(tmp_path / "new")).labels() == admin.labels()
    assert (tmp_path / "new" / "config.toml").read_text() == 'history_days = 3\n# database = ""\n'


def test_status_counts_the_mail_that_train_would_fit(cli, tmp_path):
    new = str(tmp_path / "new")
    Admin(new).learn_many(mails(25, 25), ANN)
    seen = json.loads(cli("status", "--json", "--home", new).out)
    counted = "{ham} ham and {spam} spam".format(**seen["home"])
    assert counted in seen["lacking"][0] and counted in cli("train", "--home", new, code=2).err
    assert seen["home"]["ham"] + seen["home"]["spam"] + seen["home"]["personal"] == 50


@pytest.mark.parametrize("via", ["cli", "page", "imap"])
def test_the_owners_rescue_holds_where_no_user_is_named(via, tmp_path):
    own, early, late = str(tmp_path / "own"), issue("spam", 0), issue("spam", 1)
    Admin(own).learn(early, Label.HAM, user=ANN)
    train(own, [mail._replace(user=ANN) for mail in mails(30, 30)])
    teaching.learn(Admin(own).database, [Mail("", late, Label.HAM)], ANN, via)
    Admin(own).learn(issue("spam", 2), Label.HAM, user=BOB)
    assert [Scoring(own).score(issue("spam", number)).learned for number in range(3)] == [True, True, False]


def test_a_rule_leaves_the_models_margin_and_probability(cli):
    before = Scoring().score(issue("ham", 0))
    cli("rules", "block", "@shop.example")
    after = Scoring().score(issue("ham", 0))
    assert (after.verdict, after.margin, after.probability) == ("spam", before.margin, before.probability)
