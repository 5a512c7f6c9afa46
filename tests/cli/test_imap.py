"""`spamfilter imap` against a real Dovecot. Most tests call the service, to save starting the command."""

# ruff: noqa: F811

import os
import shutil
import signal
import subprocess

import pytest
from imapclient import IMAPClient

from spamfilter.errors import SourceError, TrainingError
from spamfilter.imap import account as imap
from spamfilter.imap import connection as imap_connection
from spamfilter.imap.connection import Connection, ImapInterrupted, Login, parse_server
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.parse import parse
from spamfilter.training.vetting import ModelRefused
from tests.conftest import COMMAND
from tests.dovecot import PASSWORD, Dovecot
from tests.homes import Admin, Scoring
from tests.imap_runs import ENVIRONMENT, command_for, dovecot, first_run, labels, run, user  # noqa: F401
from tests.mailboxes import User, letter
from tests.running import wait_for


def test_a_first_run_ends_in_a_model_and_changes_no_mail(first_run):
    user, home, output = first_run
    assert Scoring(str(home)).model.own_ham == 320
    assert "320 in INBOX" in output and "80 in Junk" in output
    assert list(user.folder("INBOX").values()) == [set()] * 320
    assert list(user.folder("Junk").values()) == [set()] * 80


def test_new_spam_is_moved_and_a_rescued_message_stays(user):
    spam, ham = user.receive(letter("spam")), user.receive(letter("ham"))
    assert "Moved to Junk" in run(user)
    assert run(user) == ""
    assert (user.folder("INBOX"), user.folder("Junk")) == ({ham: set()}, {spam: set()})
    assert labels(spam, ham) == [None, None]
    user.move(spam, "Junk", "INBOX")
    user.move(ham, "INBOX", "Junk")
    run(user)
    assert labels(spam, ham) == [Label.HAM, Label.SPAM]
    Admin().learn(spam, None)
    run(user)
    assert list(user.folder("INBOX")) == [spam]


def test_a_single_run_fits_the_moves_it_found(user, cli):
    missed = user.receive(letter("spam"))
    run(user, sort=False)
    assert list(user.folder("INBOX")) == [missed]
    user.move(missed, "INBOX", "Junk")
    assert "Refitted on 401" in cli(*command_for(user), env=os.environ | ENVIRONMENT).out


def test_mail_that_the_user_has_touched_is_not_moved(user):
    user.receive(letter("spam"), flags=[r"\Seen"])
    doomed = user.receive(letter("ham"), flags=[r"\Deleted"])
    spam = user.receive(letter("spam"))
    run(user)
    assert list(user.folder("Junk")) == [spam] and doomed in user.folder("INBOX")


def test_a_rescue_between_two_looks_is_respected(user):
    user.move(user.receive(letter("spam"), "Junk"), "Junk", "INBOX")
    run(user)
    run(user)
    assert not user.folder("Junk")


def test_a_second_delivery_of_known_spam_is_no_rescue(user):
    first = user.receive(letter("spam", seed=-1))
    run(user)
    user.move(first, "Junk", "Trash")
    second = user.receive(letter("spam", seed=-1))
    run(user)
    assert list(user.folder("Junk")) == [second] and labels(second) == [None]


def test_a_move_by_copying_counts_when_the_old_copy_goes(user):
    spam = user.receive(letter("spam"))
    run(user)
    user.act(spam, "Junk", "copy", "INBOX")
    run(user)
    assert labels(spam) == [None] and spam in user.folder("INBOX")
    user.act(spam, "Junk", "delete_messages")
    run(user)
    assert labels(spam) == [Label.HAM]


@pytest.mark.parametrize("happens", [True, False])
def test_a_move_that_is_cut_off_teaches_nothing(user, monkeypatch, happens):
    def cut_off(*arguments, move=IMAPClient.move):
        if happens:
            move(*arguments)
        raise ConnectionResetError

    spam = user.receive(letter("spam"))
    with monkeypatch.context() as patched, pytest.raises(ImapInterrupted):
        patched.setattr(IMAPClient, "move", cut_off)
        run(user)
    run(user)
    assert labels(spam) == [None]


def test_new_uids_neither_repeat_nor_lose_a_lesson(user):
    sorted_out, rescued, ham = (user.receive(letter(kind)) for kind in ("spam", "spam", "ham"))
    run(user)
    user.move(rescued, "Junk", "INBOX")

    def validities():
        with user.dovecot.login(user.name) as client:
            return {client.folder_status(name)[b"UIDVALIDITY"] for name in ("INBOX", "Junk")}

    before = validities()
    for pattern in ("dovecot-uidlist", "dovecot*.index*"):
        for path in user.dovecot.maildir(user.name).rglob(pattern):
            path.unlink()
    assert not before & validities()
    new = user.receive(letter("spam"))
    run(user)
    assert labels(sorted_out, rescued, ham, new) == [None, Label.HAM, None, None]
    assert set(user.folder("Junk")) == {sorted_out, new}


def test_own_verdicts_are_not_learned_and_too_little_mail_is_kept(dovecot):
    user = User(dovecot)
    inbox = [user.receive(letter("ham", stamp)) for stamp in (None, "ham", "unsure", "spam")]
    junk = [user.receive(letter("spam", stamp), "Junk") for stamp in (None, "ham", "spam")]
    with pytest.raises(TrainingError):
        run(user)
    assert labels(*inbox, *junk) == [Label.HAM, None, None, None, Label.SPAM, Label.SPAM, None]
    answered = user.receive(letter("ham"), flags=[r"\Answered"])
    let_through = user.receive(letter("spam"))
    with pytest.raises(TrainingError):
        run(user)
    assert labels(answered, let_through) == [Label.HAM, None]
    assert run(user).startswith("Not sorting") and let_through in user.folder("INBOX")
    with pytest.raises(TrainingError):
        run(user, learn_own_verdicts=True)
    assert labels(inbox[1], junk[2]) == [Label.HAM, Label.SPAM]


def test_the_limit_takes_the_newest_and_can_be_raised(dovecot, monkeypatch):
    monkeypatch.setattr(imap, "_SEARCH_WINDOW", 2)
    monkeypatch.setattr(imap, "_BATCH_BYTES", 1)
    user = User(dovecot)
    mails = [user.receive(letter("ham")) for _ in range(5)]
    for limit in (2, 5):
        with pytest.raises(TrainingError):
            run(user, limit=limit)
        assert labels(*mails) == [None] * (5 - limit) + [Label.HAM] * limit


def test_swapped_folders_are_refused_once_and_are_not_moves(first_run, home):
    user, trained, _ = first_run
    shutil.copytree(trained, home)
    before = Admin().labels()
    with pytest.raises(ModelRefused):
        run(user, inbox="Junk", junk="INBOX")
    assert run(user, inbox="Junk", junk="INBOX") == ""
    assert Admin().labels() == before


def test_learning_from_an_archive_does_not_make_new_mail_ham(user):
    let_through = user.receive(letter("spam"))
    run(user, inbox="Trash")
    run(user)
    assert labels(let_through) == [None]


def test_a_rescue_counts_after_a_run_on_an_archive(user):
    rescued = user.receive(letter("ham", "spam"), "Junk")
    run(user, inbox="Trash")
    user.move(rescued, "Junk", "INBOX")
    run(user)
    assert labels(rescued) == [Label.HAM]


def test_a_dry_run_changes_nothing(user, home):
    def everything():
        files = {path.name: path.read_bytes() for path in home.iterdir() if "sqlite-" not in path.name}
        return files, Admin().labels(), user.folder("INBOX"), user.folder("Junk")

    rescued = user.receive(letter("spam"))
    run(user)
    user.move(rescued, "Junk", "INBOX")
    user.receive(letter("spam"))
    user.receive(letter("spam"), "Junk")
    before = everything()
    output = run(user, dry_run=True)
    assert all(words in output for words in ("Would learn as ham: 1", "Would move", "Would learn as spam: 1"))
    assert run(user, dry_run=True) == output
    assert everything() == before


def test_a_dry_run_makes_no_home(first_run, home):
    assert "320 in INBOX" in run(first_run[0], dry_run=True)
    assert not home.exists()


def test_watching_survives_a_restart_of_the_server(first_run, home, tmp_path):
    shutil.copytree(first_run[1], home)
    log = tmp_path / "log"
    with Dovecot() as dovecot, log.open("w") as output:
        user = User(dovecot.start())
        command = [COMMAND, *command_for(user, "--sort", "--watch")]
        process = subprocess.Popen(command, env=os.environ | ENVIRONMENT, stdout=output, stderr=output)
        try:
            for connection in (1, 2):
                wait_for(lambda n=connection: log.read_text().count("Watching") == n)
                spam = user.receive(letter("spam"))
                wait_for(lambda n=connection: log.read_text().count("Moved") == n)
                assert spam in user.folder("Junk")
                if connection == 1:
                    with pytest.raises(SourceError, match="another"):
                        run(user)
                    dovecot.stop()
                    dovecot.start()
            user.move(spam, "Junk", "INBOX")
            wait_for(lambda: labels(spam) == [Label.HAM])
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        finally:
            process.kill()
            print(log.read_text())


@pytest.mark.parametrize("scheme, port", [("imaps", "imaps"), ("imap", "imap")])
def test_the_certificate_and_its_name_are_verified(dovecot, monkeypatch, scheme, port):
    def connect(host, ca_file):
        server = parse_server(f"{scheme}://{host}:{getattr(dovecot, port)}", ca_file)
        with Connection(server, Login("ann@example.test", lambda: PASSWORD)) as connection:
            return connection.client.folder_exists("Junk")

    monkeypatch.setattr(imap_connection, "is_loopback", lambda host: False)
    assert connect("127.0.0.1", dovecot.certificate)
    for host, ca_file in (("127.0.0.1", None), ("localhost", dovecot.certificate)):
        with pytest.raises(SourceError, match="not trusted"):
            connect(host, ca_file)


def test_no_password_goes_to_a_remote_server_without_starttls(monkeypatch):
    monkeypatch.setattr(imap_connection, "is_loopback", lambda host: False)
    with Dovecot() as dovecot, pytest.raises(SourceError, match="password was not sent"):
        run(User(dovecot.start("ssl = no\n")))


def test_a_token_from_a_file_and_a_wrong_password(dovecot, cli, tmp_path):
    user, file = User(dovecot), tmp_path / "secret"
    file.write_text(PASSWORD + "\r\n")
    cli(*command_for(user, "--oauth", "--password-file", file, "--dry-run"))
    wait_for(lambda: f"user=<{user.name}>, method=XOAUTH2" in dovecot.log())
    refused = cli(*command_for(user), env=os.environ | {"SPAMFILTER_IMAP_PASSWORD": "hush-é"}, code=2)
    assert "refused the login" in refused.err and "hush" not in refused.err
    assert "--password-file" in cli(*command_for(user), code=2).err


@pytest.mark.parametrize("text", ["", "pop3://a", "imap://u:hush@a", "a:port", "a..b", "imaps://a/INBOX"])
def test_a_bad_server_is_refused_without_being_quoted(text):
    with pytest.raises(SourceError) as refusal:
        parse_server(text)
    assert "hush" not in str(refusal.value)


def test_moves_are_the_users_own_and_the_sent_folder_gives_correspondents(user):
    stranger = letter("spam")
    sender = parse(stranger).author
    user.receive(f"From: {user.name}\r\nTo: {sender}\r\nSubject: Hello\r\n\r\nHello\r\n".encode(), "Sent")
    unwanted = user.receive(letter("ham"))
    assert "Learned as correspondents: 1 in Sent." in run(user)
    user.move(unwanted, "INBOX", "Junk")
    assert not [line for line in run(user) if "correspondents" in line]
    for raw, theirs, others in ((stranger, "unsure", "spam"), (unwanted, "spam", "ham")):
        assert [Scoring().score(raw, name).verdict for name in (user.name, "b@example.test")] == [
            theirs,
            others,
        ]


def test_in_a_home_of_ones_own_a_move_holds_without_naming_the_user(first_run, home):
    owner, trained, _ = first_run
    shutil.copytree(trained, home)
    unwanted = owner.receive(letter("ham"))
    run(owner)
    owner.move(unwanted, "INBOX", "Junk")
    run(owner)
    assert (
        Scoring().score(unwanted).verdict == "spam"
        and Admin().in_force().learned[id_of(unwanted)].label == "spam"
    )
