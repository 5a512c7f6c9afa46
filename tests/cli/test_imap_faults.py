"""`spamfilter imap` when the server, the login or the password command fails."""

# ruff: noqa: F811

import os
import re

import pytest

from spamfilter.imap import connection, memory, runs
from spamfilter.imap.connection import ImapInterrupted, password_from
from spamfilter.imap.mailbox import Mailbox
from spamfilter.labels import Label
from tests.dovecot import PASSWORD, Dovecot, access_token
from tests.imap_proxy import HANG_UP, interfering
from tests.imap_runs import (  # noqa: F401
    arguments_for,
    command_for,
    days_later,
    dovecot,
    first_run,
    labels,
    run,
    user,
)
from tests.mailboxes import User, letter

HEADERS, SIZES, BODIES = "HEADER.FIELDS", "RFC822.SIZE", "BODY.PEEK[]"
BACK_OFF = "BAD Request is throttled. Suggested Backoff Time: 412345 milliseconds"
WRONG_PASSWORD = "NO [AUTHENTICATIONFAILED] Invalid credentials"


def failing(item, reply, uids=None):
    def answer(command):
        asked = re.match(r"UID FETCH (\S+)", command)
        is_hit = asked and item in command and (uids is None or uids & set(map(int, asked[1].split(","))))
        return reply if is_hit else None

    return answer


def test_a_file_that_dovecot_cannot_read_is_skipped_and_tried_a_day_later(user, monkeypatch):
    mails = [user.receive(letter("spam"), "Junk") for _ in range(3)]
    files = user.dovecot.maildir(user.name).glob(".Junk/*/*")
    [damaged] = [path for path in files if path.read_bytes().split() == mails[1].split()]
    damaged.chmod(0)
    assert "Skipping UID 2 in Junk" in run(user)
    assert labels(*mails) == [Label.SPAM, None, Label.SPAM]
    assert run(user) == ""
    [damaged] = damaged.parent.parent.glob(f"*/{damaged.name.partition(':')[0]}*")
    damaged.chmod(0o600)
    days_later(monkeypatch, memory, 1.1)
    run(user)
    assert labels(mails[1]) == [Label.SPAM]


@pytest.mark.parametrize("reply", ["NO [UNAVAILABLE] Server error", HANG_UP])
@pytest.mark.parametrize("item", [HEADERS, SIZES, BODIES])
def test_unfetchable_mail_is_skipped_in_any_fetch(user, item, reply):
    mails = [user.receive(letter("spam")) for _ in range(4)]
    with interfering(user.dovecot, failing(item, reply, {3, 4})) as port:
        output = run(user, port=port)
    assert re.findall(r"Skipping UID (\d) in INBOX", output) == ["3", "4"]
    assert list(user.folder("INBOX")) == mails[2:]


@pytest.mark.parametrize(
    "answer",
    [failing(HEADERS, "NO Try later"), failing(BODIES, HANG_UP), failing(BODIES, BACK_OFF, {2})],
    ids=["refusing", "hanging up", "throttling"],
)
def test_an_outage_marks_nothing(user, answer):
    mails = [user.receive(letter("spam")) for _ in range(3)]
    with interfering(user.dovecot, answer) as port, pytest.raises(ImapInterrupted):
        run(user, port=port)
    run(user)
    assert list(user.folder("Junk")) == mails


@pytest.mark.parametrize("failures", [1, 2, 3, 4])
def test_an_outage_that_ends_at_any_moment_marks_nothing(user, failures):
    replies = iter(["NO Try later"] * failures)
    mails = [user.receive(letter("spam")) for _ in range(2)]
    with interfering(
        user.dovecot, lambda command: next(replies, None) if BODIES in command else None
    ) as port:
        try:
            run(user, port=port)
        except ImapInterrupted:
            run(user)
    assert list(user.folder("Junk")) == mails


def test_a_rescue_that_cannot_be_fetched_stays_and_is_learned_later(user, monkeypatch):
    rescued, _ = user.receive(letter("spam")), user.receive(letter("ham"))
    run(user)
    user.move(rescued, "Junk", "INBOX")
    with interfering(user.dovecot, failing(BODIES, "NO Damaged", {3})) as port:
        assert "Learned" not in run(user, port=port)
    days_later(monkeypatch, memory, 1.1)
    run(user)
    assert labels(rescued) == [Label.HAM] and rescued in user.folder("INBOX")


def test_mail_that_was_unfetchable_in_junk_is_not_moved_back(user):
    user.receive(letter("ham"))
    user.receive(letter("ham"))
    run(user)
    rescued = user.receive(letter("spam"), "Junk")
    with interfering(user.dovecot, failing(HEADERS, "NO Damaged", {1})) as port:
        assert "Skipping UID 1 in Junk" in run(user, port=port)
    user.move(rescued, "Junk", "INBOX")
    run(user)
    assert not user.folder("Junk")


class Enough(Exception):
    pass


@pytest.fixture
def watch(monkeypatch):
    """Watches through some connections, each lost after its first look. Its pauses take no time."""

    def watch(user, connections, **changes):
        def wait(*_):
            if sum(line.startswith("Watching") for line in watch.lines) == connections:
                raise Enough
            raise ImapInterrupted("the connection was lost")

        monkeypatch.setattr(Mailbox, "wait", wait)
        with pytest.raises(Enough):
            runs.watch(*arguments_for(user, sort=False, **changes), watch.lines.append)

    watch.lines, watch.pauses = [], []
    monkeypatch.setattr(runs, "sleep", watch.pauses.append)
    return watch


def logins(dovecot, *replies):
    replies = iter(replies)
    return interfering(dovecot, lambda command: next(replies) if command.startswith("LOGIN") else None)


def test_watching_outlasts_throttled_logins_and_obeys_a_back_off(dovecot, watch):
    refusals = "NO [ALERT] Too many simultaneous connections", "NO [OVERQUOTA] Later", BACK_OFF
    with logins(dovecot, None, *refusals, WRONG_PASSWORD, None, WRONG_PASSWORD, None) as port:
        watch(User(dovecot), 3, port=port)
    assert watch.pauses == [1, 2, 4, 413, 60, 1, 60]


@pytest.mark.parametrize("replies", [[f"NO {PASSWORD} is wrong"], [None, WRONG_PASSWORD, WRONG_PASSWORD]])
def test_watching_ends_at_a_first_or_a_repeated_refusal(dovecot, watch, replies):
    with logins(dovecot, *replies) as port, pytest.raises(ImapInterrupted, match="refused") as refusal:
        watch(User(dovecot), 2, port=port)
    assert len(watch.pauses) == len(replies) - 1 and PASSWORD not in str(refusal.value)


def test_watching_outlasts_an_expired_token_and_a_failing_command(watch, cli):
    with Dovecot() as dovecot:
        user = User(dovecot.start_with_oauth())
        first, expired, renewed = (access_token(user.name, seconds) for seconds in (3600, -600, 7200))
        commands = iter([f"echo {first}", f"echo {expired}", "exit 1", f"echo {renewed}"])
        watch(user, 2, oauth=True, secret=lambda: password_from(next(commands)))
        output = "\n".join(watch.lines)
        assert "[AUTHENTICATIONFAILED]" in output and "password command exited with 1" in output
        assert not any(token in output for token in (first, expired, renewed))
        cli(*command_for(user, "--oauth", "--password-command", f"echo {renewed}; echo more", "--dry-run"))


@pytest.mark.parametrize(
    "command, cause", [("echo hush; echo hush >&2; exit 3", "exited with 3"), ("true hush", "no password")]
)
def test_a_failing_password_command_is_named_but_never_quoted(dovecot, cli, command, cause):
    failed = cli(*command_for(User(dovecot), "--password-command", command, "--watch"), code=2)
    assert cause in failed.err and "hush" not in failed.out + failed.err


def test_a_password_command_that_hangs_is_stopped_with_its_children(monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "TIME_LIMIT_SECONDS", 0.3)
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with pytest.raises(ImapInterrupted, match="took over"):
            password_from(f"(sleep 5; echo survived) >{pipe} & wait")
        os.set_blocking(reader.fileno(), True)
        assert reader.read() == ""
