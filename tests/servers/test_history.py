"""What each front end knows of the envelope, as the history shows it."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamfilter.config import load_config
from spamfilter.filter import journal
from spamfilter.filter.files import Home
from spamfilter.home import history
from spamfilter.home.history import Search
from spamfilter.servers.app import create_app
from tests import posts
from tests.homes import Admin, copy_trained, database, message, words
from tests.running import serving, wait_for
from tests.wire import exchange, spamd_request, stalwart_hook

SPAM = message(words("spam", "new"), "zoe@sender.test", subject="=?utf-8?q?Caf=C3=A9_=1B[31m=00?=")
ANN, BOB = "ann@example.test", "bob@example.test"


def client_of(**settings):
    return create_app(load_config(**settings)).test_client()


def recorded(**wanted):
    history.store_journal(database())
    return Admin().verdicts(Search(**wanted), None)


def test_each_front_end_passes_its_envelope(cli):
    with serving(spamd=True) as service:
        service.json("POST", "/v1/score?user=Ann+x@example.test&user=bob@example.test&queue_id=q1", SPAM)
        connection = http.client.HTTPConnection("127.0.0.1", service.http)
        connection.putrequest("POST", "/checkv2")
        for header in (
            ("Rcpt", f"<{ANN}>"),
            ("Rcpt", BOB),
            ("Queue-Id", "q2"),
            ("Content-Length", len(SPAM)),
        ):
            connection.putheader(*header)
        connection.endheaders(SPAM)
        assert connection.getresponse().status == 200
        exim = spamd_request("CHECK", SPAM, headers=f"Rcpt: <{ANN}>\r\nRcpt: <{BOB}>\r\nQueue-Id: q3\r\n")
        exchange(service.spamd, exim.replace(b" SPAMC", b" RSPAMC"))
        hook = stalwart_hook(SPAM) | {"envelope": {"to": [{"address": ANN}, {"address": BOB}]}}
        service.json("POST", "/hooks/stalwart", json.dumps(hook))
        for user in (ANN, "nobody"):
            exchange(service.spamd, spamd_request("CHECK", SPAM, headers=f"User: {user}\r\n"))
        wait_for(lambda: len(Admin().verdicts(Search(), None)) == 6)
    assert [(row["queue_id"], row["recipients"]) for row in recorded()[::-1]] == [
        *((queue_id, [ANN, BOB]) for queue_id in ("q1", "q2", "q3", "1f2e")),
        ("", [ANN]),
        ("", []),
    ]
    shown = cli("history", "--user", BOB, "--sender", "ZOE@", "--since", "today").out
    assert shown.count("Café") == 4 and "\x1b" not in shown


def test_a_user_may_have_any_letters(cli):
    user, raw = "jörg@example.test", message("Hello", subject="ÜBERWEISUNG")
    with serving(spamd=True) as service:
        service.json("POST", "/v1/score?user=j%C3%B6rg@example.test", raw)
        exchange(service.spamd, spamd_request("CHECK", raw, headers=f"User: {user.upper()}\r\n"))
    assert cli("history", "--user", user, "--subject", "überw", "--until", "today").out.count(user) == 2
    cli("learn", "--ham", stdin=message("Hello", user.upper()))
    assert "messages 1, verdicts 2" in cli("erase", "--user", user).out


def test_outbound_mail_is_not_judged_unless_asked_and_makes_correspondents(home):
    copy_trained(home)
    outbound = {"User": "ann", "From": ANN, "Rcpt": "zoe@sender.test"}
    answers = [
        client_of(judge_outbound=judge).post("/checkv2", data=SPAM, headers=outbound).json
        for judge in (False, True)
    ]
    assert [(each["action"], bool(each["milter"]["add_headers"])) for each in answers] == [
        ("no action", False),
        ("add header", True),
    ]
    recorded()
    assert client_of().post(f"/v1/score?user={ANN}", data=SPAM).json["decided_by"] == "correspondent"


@pytest.mark.parametrize("result", ["pass", "fail"])
def test_the_providers_own_results_say_what_is_forged(cli, result):
    cli("rules", "allow", "@sender.test")
    client = client_of(deliver="score-only", webhook_secret="a-webhook-secret", authserv_id="mx.test")
    raw = b"Authentication-Results: mx.test; dmarc=pass\n" + SPAM
    headers = [
        {"Name": "Return-Path", "Value": "<zoe@sender.test>"},
        {"Name": "Received-SPF", "Value": f"{result} (x)"},
    ]
    for route, (kind, body) in {
        "mailgun/mime": posts.mailgun(b"X-Mailgun-Spf: %b\n%b" % (result.title().encode(), raw)),
        "sendgrid": posts.multipart(
            {"email": raw, "envelope": {"to": [ANN]}, "dkim": f"{{@sender.test : {result}}}"}
        ),
        "postmark": posts.postmark(raw, Headers=headers),
    }.items():
        answer = client.post(
            f"/webhooks/{route}", data=body, content_type=kind, auth=("x", "a-webhook-secret")
        )
        assert (answer.json["decided_by"] == "rule") == (result == "pass"), route


def test_text_is_kept_only_if_asked_and_status_counts_what_was_overturned(home, cli):
    copy_trained(home)
    for keeps in (False, True):
        client_of(history_text=keeps).post(f"/v1/score?user={ANN}", data=SPAM)
    client_of().post("/v1/score", data=message(words("ham", "new")))
    _, with_text, without = (row["id"] for row in recorded())
    assert "--history-text" in cli("learn", "--ham", "--from-history", without, code=2).err
    cli("learn", "--ham", "--from-history", with_text, "--user", ANN)
    assert client_of(history_days=0).post(f"/v1/score?user={ANN}", data=SPAM).json["verdict"] == "ham"
    traffic = json.loads(cli("status", "--json").out)["traffic"]
    totals = [sum(day[name] for day in traffic["days"]) for name in ("ham", "spam", "rescued", "reported")]
    assert totals == [1, 2, 1, 0] and traffic["ham_lost"] == 0.5 and "rescues: 50.00%" in cli("status").out


def test_verdicts_expire(monkeypatch):
    client_of().post("/v1/score", data=SPAM)
    now = time.time()
    for days, left in ((13, 1), (15, 0)):
        recorded()
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        history.catch_up(database())
        assert len(recorded()) == left


def test_under_another_wsgi_server_the_history_expires_by_that_servers_setting(monkeypatch, cli):
    now = time.time()
    for age in (100, 30, 0):
        monkeypatch.setattr(time, "time", lambda age=age: now - age * 86400)
        client_of(history_days=60).post("/v1/score", data=SPAM)
    assert len(recorded()) == 2
    cli("maintain")  # which is not told the setting
    assert len(recorded()) == 2


def test_mail_flows_when_the_history_cannot_be_written_and_health_says_so(home):
    (home / "spool").mkdir(parents=True)
    client = client_of()
    assert client.post("/v1/score", data=SPAM).status_code == 200
    assert "history is not being stored" in client.get("/healthz").json["problem"]
    (home / "spool").rmdir()
    assert client.get("/healthz").json["status"] == "ok"


def test_the_spool_loses_and_repeats_nothing_while_it_is_emptied(home):
    folder, lines = Home(str(home)), []

    def take():
        lines.extend(word for _, file in journal.take(folder) for word in file.read().split())

    journal.append(folder, b"")
    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(journal.append, folder, b"%d" % number) for number in range(2000)]
        while not writes[-1].done():
            take()
    take()
    assert not any(write.result() for write in writes)
    assert sorted(map(int, lines)) == list(range(2000))
