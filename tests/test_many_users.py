"""A small company's week, through Postfix and Dovecot, on each database."""

import json
import re
import smtplib
from email import message_from_bytes

import pytest

from spamfilter.labels import Verdict
from tests.cli.test_learn_on_move import TOKEN, install_recipe
from tests.conftest import require
from tests.dovecot import Dovecot
from tests.homes import Scoring, mails, message, train, words
from tests.postfix import running_postfix
from tests.postgresql import running_postgresql
from tests.running import serving, wait_for
from tests.servers.serving import recipe

ANN, BOB, CAT = (f"{name}@example.test" for name in ("ann", "bob", "cat"))
POSTFIX = """
virtual_transport = lmtp:inet:127.0.0.1:{}
default_transport = discard
mynetworks = 127.0.0.1
smtpd_authorized_xclient_hosts = 127.0.0.1
"""


class Office:
    def __init__(self, port, dovecot):
        self._port, self._dovecot = port, dovecot

    def send(self, raw, sender, *recipients, login=None):
        """The queue id."""
        with smtplib.SMTP("127.0.0.1", self._port) as smtp:
            if login:
                assert smtp.docmd(f"XCLIENT LOGIN={login}")[0] == 220
            smtp.ehlo()
            smtp.mail(sender)
            assert all(smtp.rcpt(each)[0] == 250 for each in recipients)
            return smtp.data(raw.replace(b"\n", b"\r\n"))[1].split()[-1].decode()

    def verdict(self, raw, sender, user, move_to=None):
        """As it reaches the user's inbox. They may then move it through some folders."""
        self.queue_id = self.send(raw, sender, user)
        with self._dovecot.login(user) as client:
            client.select_folder("INBOX")
            (uid,) = wait_for(lambda: client.noop() and client.search(["HEADER", "Received", self.queue_id]))
            delivered = client.fetch([uid], ["BODY.PEEK[]"])[uid][b"BODY[]"]
            for folder in move_to or ():
                client.move([uid], folder)
                client.select_folder(folder)
                uid = max(client.search())
        return message_from_bytes(delivered)["X-Spamfilter-Verdict"]

    def empty_junk_into_inbox(self, user, raws):
        with self._dovecot.login(user) as client:
            client.multiappend("Junk", raws)
            client.select_folder("Junk")
            uids = client.search()
            for start in range(0, len(uids), 50):
                client.move(uids[start : start + 50], "INBOX")


def newsletter(number):
    headers = "List-Unsubscribe: <https://garden.example/off>\n"
    return message(
        words("ham", f"issue {number}"), "news@garden.example", "garden.example", f"Issue {number}", headers
    )


def pitch(sender, seed, dmarc="pass", headers=""):
    results = (
        f"Authentication-Results: mx.example.test; dmarc={dmarc} header.from={sender.partition('@')[2]}\n"
    )
    return message(words("spam", seed), sender, subject=f"Order {seed}", headers=results + headers)


def caught_for(user):
    active, later = Scoring(), mails(0, 200, start=5000)
    return sum(active.score(mail.raw, user).verdict is Verdict.SPAM for mail in later) / len(later)


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request, monkeypatch):
    """Switches to an empty database. An export from SQLite goes to PostgreSQL too."""
    with running_postgresql() as server:

        def switch():
            monkeypatch.setenv("SPAMFILTER_DATABASE", server.new_database())

        if request.param == "postgresql":
            switch()
        yield switch


def test_a_week(new_database, home, tmp_path, cli):
    require("curl")
    train(home, mails(400, 300))
    (home / "config.toml").write_text('authserv_id = "mx.example.test"\n')
    with Dovecot() as dovecot, serving(token=TOKEN, milter=True) as service:
        install_recipe(dovecot, 1, service.http)
        with running_postfix(recipe("/etc/postfix/main.cf", service) + POSTFIX.format(dovecot.lmtp)) as (
            port,
            _,
        ):
            office = Office(port, dovecot)
            each_reader_gets_their_way(office, cli)
            a_supplier_passes_and_its_forgery_does_not(office, cli)
            a_reply_passes(office, cli)
            a_bulk_move_harms_nobody_else_and_is_undone(office, cli)
        service.process.terminate()
        service.process.wait()
    assert sum(day["spam"] for day in json.loads(cli("status", "--json").out)["traffic"]["days"]) == 6
    a_user_is_erased(home, cli)
    the_home_is_restored(tmp_path, new_database, cli)


def each_reader_gets_their_way(office, cli):
    for number in range(3):
        assert office.verdict(newsletter(number), "news@garden.example", ANN, move_to=["Junk"]) == "ham"
    for number in (3, 4):
        assert [office.verdict(newsletter(number), "news@garden.example", user) for user in (ANN, BOB)] == [
            "spam",
            "ham",
        ]
        cli("train")
    shared = office.send(newsletter(5), "news@garden.example", ANN, BOB)
    (entry,) = history(cli, "--queue-id", shared)
    assert (entry["verdict"], entry["recipients"], entry["subject"]) == ("ham", [ANN, BOB], "Issue 5")


def a_supplier_passes_and_its_forgery_does_not(office, cli):
    sender = "accounts@timber.example"
    assert office.verdict(pitch(sender, "a"), sender, BOB) == "spam"
    cli("rules", "allow", "@timber.example")
    assert office.verdict(pitch(sender, "b"), sender, BOB) == "ham"
    (entry,) = history(cli, "--queue-id", office.queue_id)
    assert (entry["sender"], entry["decided_by"], entry["why"]) == (sender, "rule", "allow @timber.example")
    assert office.verdict(pitch(sender, "c", dmarc="fail"), sender, BOB) == "spam"


def a_reply_passes(office, cli):
    asked = message(words("spam", "asked"), BOB, headers="Message-ID: <asked@example.test>\n")
    sent = office.send(asked, BOB, "sales@glass.example", login="bob")
    assert [entry["decided_by"] for entry in history(cli, "--queue-id", sent)] == ["outbound"]
    for sender, headers in (
        ("sales@glass.example", ""),
        ("desk@other.example", "In-Reply-To: <asked@example.test>\n"),
    ):
        verdicts = [office.verdict(pitch(sender, "d", headers=headers), sender, user) for user in (BOB, CAT)]
        assert verdicts == ["unsure", "spam"]


def a_bulk_move_harms_nobody_else_and_is_undone(office, cli):
    before = caught_for(BOB)
    spam = [message(words("spam", f"moved {number}"), f"a@sender{number}.example") for number in range(500)]
    office.empty_junk_into_inbox(CAT, spam)
    assert len(cli("corrections", "list", "--user", CAT, "--json").out.splitlines()) == 500
    cli("train", "--force")
    assert before > 0.9 and caught_for(BOB) > before - 0.05
    assert Scoring().score(spam[0], CAT).verdict is Verdict.HAM
    assert "Undid 500" in cli("corrections", "undo", "--user", CAT, "--since", "1h").out
    assert Scoring().score(spam[0], CAT).verdict is Verdict.SPAM and caught_for(BOB) == before


def a_user_is_erased(home, cli):
    cli("rules", "block", "@ads.example", "--user", ANN)
    assert history(cli, "--user", ANN)
    cli("erase", "--user", "Ann+x@example.test")
    assert not history(cli, "--user", ANN) and history(cli, "--user", BOB, "--subject", "issue 5")
    assert Scoring().score(newsletter(0), ANN).verdict is Verdict.HAM
    assert not [path for path in home.iterdir() if re.search(rb"ann@example", path.read_bytes())]


def the_home_is_restored(tmp_path, new_database, cli):
    (tmp_path / "mail").mkdir()
    senders = ("accounts@timber.example", "sales@glass.example", "a@b.example")
    for number, raw in enumerate(
        pitch(sender, "e", dmarc) for sender in senders for dmarc in ("pass", "fail")
    ):
        (tmp_path / "mail" / f"{number}.eml").write_bytes(raw)
    cli("learn", "--ham", "--user", BOB, tmp_path / "mail" / "4.eml")

    def seen(*where):
        commands = (
            ["score", "--user", BOB, tmp_path / "mail"],
            ["history"],
            ["rules", "list"],
            ["corrections", "list"],
        )
        printed = [cli(*command, "--json", *where).out for command in commands]
        return printed[0], re.sub(r'"id": \d+', "", printed[1]), *printed[2:]

    before = seen()
    assert {json.loads(line)["decided_by"] for line in before[0].splitlines()} == {
        "rule",
        "model",
        "correspondent",
        "correction",
    }
    cli("export", tmp_path / "saved")
    new_database()
    cli("import", tmp_path / "saved", "--home", tmp_path / "restored")
    assert seen("--home", tmp_path / "restored") == before
    cli("learn", "--spam", "--home", tmp_path / "restored", tmp_path / "mail" / "5.eml")


def history(cli, *options):
    return [json.loads(line) for line in cli("history", "--json", *options).out.splitlines()]
