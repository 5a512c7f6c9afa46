"""What happens to an ordinary server, and what clients send by mistake."""

import contextlib
import gc
import json
import os
import shutil
import signal
import weakref

import pytest
from prometheus_client.parser import text_string_to_metric_families
from werkzeug.exceptions import RequestTimeout

from spamfilter.config import load_config
from spamfilter.filter.filter import Filter
from spamfilter.servers.app import create_app
from spamfilter.servers.gateway import _Unread
from tests import posts
from tests.homes import Admin, Scoring
from tests.running import serving, wait_for
from tests.servers.serving import BEARER, FORGERY, HAM, SPAM, TOKEN, decisive
from tests.wire import POSTFIX_OFFER, ask_milter, connect, inserted_headers, milter_message, packet, read_all

FORM = "application/x-www-form-urlencoded"


@pytest.fixture
def client(decisive_model, home):
    return create_app(load_config(home=str(home), model=str(decisive_model), token=TOKEN)).test_client()


def test_the_service_needs_no_temporary_folder(tmp_path):
    (folder := tmp_path / "tmp").mkdir()
    with serving(milter=True, env={"TMPDIR": str(folder)}) as service:
        assert not list(folder.iterdir())
        shutil.rmtree(folder)
        service.score(HAM)
        os.kill(service.workers()[0], signal.SIGKILL)
        service.wait_until_ready(2)
        assert inserted_headers(ask_milter(service.milter, HAM))["X-Spamfilter-Verdict"] == "ham"
        families = text_string_to_metric_families(service.request("GET", "/metrics")[1].decode())
    samples = [
        (each.name, each.labels.get("via"), each.value) for family in families for each in family.samples
    ]
    assert {("spamfilter_verdicts_total", via, 1) for via in ("http", "milter")} < set(samples)
    assert ("spamfilter_scoring_seconds_count", None, 2) in samples


def test_sighup_reloads_the_config_and_cuts_no_connection(home, sample_model, tmp_path):
    home.mkdir()
    decisive(sample_model, own_ham=299).save(home / "active.model")
    with serving(milter=True) as service, connect(service.milter) as connection:
        request = POSTFIX_OFFER + milter_message(SPAM) + packet(b"Q")
        connection.sendall(request[:200])
        for text, said in (
            ("reject_at = 50", "not reloaded"),
            ("reject_at = 5\ntimeout = 9", " reloaded worker"),
        ):
            assert not service.json("GET", "/healthz")["rejecting"]
            (home / "config.toml").write_text(text)
            os.killpg(service.process.pid, signal.SIGHUP)
            wait_for(lambda said=said: said in service.log())
        connection.sendall(request[200:])
        assert b"550 5.7.1" in read_all(connection)
        assert "needs_restart=timeout" in service.log() and len(service.workers()) == 1
        os.kill(service.workers()[0], signal.SIGKILL)
        service.wait_until_ready(2)
        assert service.json("GET", "/healthz")["rejecting"]


def test_a_request_that_timed_out_leaves_nothing_for_the_collector():
    gc.disable()
    try:
        body = _Unread(RequestTimeout("Too slow"))
        with contextlib.suppress(RequestTimeout):
            body.read(1)
        left = weakref.ref(body)
        del body
        assert left() is None
    finally:
        gc.enable()


def test_when_scoring_fails_health_says_so_and_rspamds_clients_still_drop_forgeries(client, monkeypatch):
    monkeypatch.setattr(Filter, "decide_all", lambda *_: 1 / 0)
    assert client.get("/healthz").status_code == 503
    for body in (FORGERY + SPAM, b"\x28\xb5\x2f\xfd damaged"):
        answer = client.post("/checkv2", data=body, headers=BEARER).json
        assert (
            answer["action"] == "no action" and "X-Spamfilter-Verdict" in answer["milter"]["remove_headers"]
        )
        assert answer["milter"]["add_headers"]["X-Spamfilter-Verdict"] == "unscanned"


@pytest.mark.parametrize("path", ["/v1/score?", "/v1/learn?label=spam&"])
@pytest.mark.parametrize(
    ("query", "kind", "body"),
    [
        ("", FORM, b"subject=Hi&text=Claim your prize"),
        ("", FORM, b'{"subject": "Hi"}'),
        ("", "text/plain", b' {\n"text" : "Hi"}'),
        ("", *posts.multipart({"file": SPAM})),
        ("", None, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        ("", None, b"%PDF-1.4\n1 0 obj"),
        ("", None, b"PK\x03\x04 a zip"),
        ("", None, b" \r\n"),
        ("", "application/json", json.dumps({"subject": "Hi", "body": "Claim your prize"})),
        ("", "application/json", json.dumps({"messages": [{"subject": "Hi", "html": "Claim"}]})),
        ("usr=ann@example.org", None, SPAM),
        ("user=ann", None, SPAM),
        ("attached=true", None, SPAM),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_a_message_gets_no_verdict_and_is_not_learned(client, path, query, kind, body):
    answer = client.post(path + query, data=body, content_type=kind, headers=BEARER)
    assert answer.status_code == 400 and answer.json["error"] and not any(Admin().counts())


def test_a_report_button_teaches_the_attached_message_and_not_the_note(client):
    head = b"From: ann@example.org\nSubject: Fwd\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\nSee\n"
    note = head + b"--x\nContent-Type: message/rfc822\n\n%b\n--x--\n" % HAM
    assert client.post("/v1/learn?label=spam&attached=true", data=note, headers=BEARER).json["changed"]
    assert [Scoring().score(raw).learned for raw in (HAM, note)] == [True, False]
    (result,) = client.post("/v1/score?attached=true", data=note, headers=BEARER).json["results"]
    assert result["learned"]
