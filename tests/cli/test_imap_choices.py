"""Which mail `spamfilter imap` sorts or learns as read, on servers of several kinds."""

# ruff: noqa: F811

import contextlib
import shutil
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from spamfilter.errors import SourceError, TrainingError
from spamfilter.home import schema
from spamfilter.home.history import catch_up
from spamfilter.home.schema import notes
from spamfilter.imap import account as imap
from spamfilter.imap import mailbox, training
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from tests.dovecot import Dovecot
from tests.homes import Admin, Scoring, database
from tests.imap_proxy import HANG_UP, interfering
from tests.imap_runs import days_later, dovecot, first_run, labels, run, user  # noqa: F401
from tests.mailboxes import User, letter

READ = [r"\Seen"]


@contextlib.contextmanager
def user_of_a_server_with(capabilities):
    with Dovecot() as dovecot:
        yield User(dovecot.start(f"imap_capability = IMAP4rev1 {capabilities}\n"))


def delivered(when):
    return f"Received: by mx.example.test;\r\n {formatdate(when)}\r\n".encode() + letter("spam")


def test_sorting_leaves_the_mail_from_before_it_began(user):
    user.receive(letter("spam"))
    run(user, sort=False)
    user.receive(letter("spam"))
    run(user)
    new = user.receive(letter("spam"))
    run(user)
    assert list(user.folder("Junk")) == [new]


def test_notes_of_the_first_release_keep_their_meaning(user):
    rescued, backlog = user.receive(letter("spam")), user.receive(letter("spam"), flags=READ)
    run(user)
    user.act(backlog, "INBOX", "remove_flags", READ)
    with database().writing() as connection:
        connection.execute(notes.delete().where(notes.c.key.regexp_match("^(sorting|next inbox|read )")))
        connection.execute(notes.update().where(notes.c.value == "inbox judged").values(value="inbox new"))
    user.move(rescued, "Junk", "INBOX")
    assert run(user) == "Learned as ham: 1 moved to INBOX."
    new = user.receive(letter("spam"))
    run(user)
    assert list(user.folder("Junk")) == [new]


def test_the_first_releases_mail_becomes_its_owners(first_run, home):
    owner = first_run[0]
    shutil.copytree(first_run[1], home)
    with database().writing() as connection:  # as that release left it
        connection.execute(schema.labels.update().values(user=""))
    Admin().learn(rescued := letter("spam"), Label.HAM, user=owner.name)
    assert not Scoring().score(rescued).learned
    run(owner, sort=False)
    assert Scoring().score(rescued).learned


def test_after_a_gap_only_mail_that_came_straight_to_the_inbox_is_sorted(user, monkeypatch):
    monkeypatch.setattr(mailbox, "_QUICKEST_RESCUE_SECONDS", 600)
    days_later(monkeypatch, imap, 1)  # so that only SAVEDATE can tell
    rescued = user.receive(delivered(time.time() - 3600), "Junk")
    user.move(rescued, "Junk", "INBOX")
    direct = user.receive(delivered(time.time()))
    assert "gap in its UIDs" in (output := run(user)) and "1 of 2 new" in output
    assert run(user) == ""
    assert (list(user.folder("INBOX")), list(user.folder("Junk"))) == ([rescued], [direct])


def test_without_savedate_a_gap_spares_all_but_mail_seen_on_arrival(user, monkeypatch):
    monkeypatch.setattr(imap, "time", SimpleNamespace(time=lambda: 1_700_000_000))
    with user_of_a_server_with("MOVE") as user:
        run(user)
        user.move(user.receive(delivered(1_700_000_000 - 10), "Junk"), "Junk", "INBOX")
        direct = user.receive(delivered(1_700_000_000 - 1))
        run(user)
        assert list(user.folder("Junk")) == [direct]


def test_without_move_only_the_spam_is_expunged(user):
    with user_of_a_server_with("UIDPLUS") as user:
        run(user)
        doomed, spam = user.receive(letter("ham"), flags=[r"\Deleted"]), user.receive(letter("spam"))
        run(user)
        assert (list(user.folder("INBOX")), user.folder("Junk")) == ([doomed], {spam: set()})
        for step, reply in (("COPY", "NO Full"), ("STORE", HANG_UP)):
            cut_off = user.receive(letter("spam"))
            answer = lambda command: reply if step in command else None  # noqa: B023, E731
            with interfering(user.dovecot, answer) as port, pytest.raises(SourceError):
                run(user, port=port)
            run(user)
            assert user.folder("INBOX")[cut_off] == set() and labels(spam, cut_off) == [None, None]


def test_without_move_or_uidplus_sorting_is_refused():
    with user_of_a_server_with("IDLE") as user:
        with pytest.raises(SourceError, match="MOVE or UIDPLUS"):
            run(user)
        assert "Taking stock" in run(user, sort=False)


def test_an_unmarked_junk_folder_is_found_by_its_name():
    def junk_among(*names):
        user = User(dovecot)
        with dovecot.login(user.name) as client:
            for name in names:
                client.create_folder(name)
        return run(user, dry_run=True, sort=False).removeprefix("Taking stock of INBOX and ")[:-1]

    with Dovecot() as dovecot:
        dovecot.start("namespace inbox {\n mailbox Junk {\n special_use =\n auto = no\n }\n}\n")
        for name in ("Junk Email", "Junk E-mail", "INBOX.Junk Mail", "Courrier indésirable"):
            assert junk_among("Bulk", "Not Junk", "Old.Spam", name) == name
        for names in ([], ["Junk Email", "Junk Mail"]):
            with pytest.raises(SourceError, match="--junk"):
                junk_among(*names)


def test_mail_that_lies_read_is_ham_only_once_the_user_has_corrected_something(user, monkeypatch):
    kept, let_through, spam, reported, marked_unread = (
        user.receive(letter(*kind), flags=READ)
        for kind in (["ham"], ["ham", "ham"], ["spam"], ["ham"], ["ham"])
    )
    unread, sorted_out = user.receive(letter("ham")), user.receive(letter("spam"))
    run(user)
    user.act(marked_unread, "INBOX", "remove_flags", READ)
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    run(user)
    catch_up(database())
    assert labels(kept, let_through, sorted_out) == [None] * 3
    user.move(reported, "INBOX", "Junk")
    run(user)
    catch_up(database())
    assert labels(kept, let_through, sorted_out, reported) == [Label.HAM, Label.HAM, Label.SPAM, Label.SPAM]
    assert labels(spam, marked_unread, unread) == [None] * 3
    assert kept not in {mail.raw for mail in Admin().mail()}


def test_flags_say_how_firm_a_label_is(dovecot):
    user, marks = User(dovecot), ([r"\Answered"], [r"\Flagged"], READ, [])
    raws = [user.receive(letter("ham"), flags=flags) for flags in marks]
    raws += [user.receive(top + letter("spam"), "Junk", READ) for top in (b"", b"X-Spam-Flag: YES\r\n")]
    with pytest.raises(TrainingError, match="too little"):
        run(user)
    bases = [Admin().in_force().learned[id_of(raw)].basis for raw in raws]
    assert bases == ["answered", "answered", "filed", "left alone", "filed", "left alone"]


def test_no_read_days_means_never(user, monkeypatch):
    user.receive(letter("ham"), flags=READ)
    run(user)
    days_later(monkeypatch, training, 4000)
    run(user, read_days=0)
    assert not database().read(lambda connection: connection.execute(schema.pending.select()).all())
