"""The Flask app by itself."""

import base64
import json
import re
from importlib.resources import files

import pytest

from spamfilter import Envelope
from spamfilter.config import load_config
from spamfilter.model.model import Model
from spamfilter.servers.app import create_app
from tests.servers.serving import BEARER, HAM, SPAM, TOKEN, decisive
from tests.wire import stalwart_hook


@pytest.fixture
def client(decisive_model, home):
    def make(**options):
        config = load_config(**{"home": str(home), "model": str(decisive_model), **options})
        return create_app(config).test_client()

    return make


@pytest.mark.parametrize(
    "kind", [None, "message/rfc822", "application/x-www-form-urlencoded", "multipart/form-data"]
)
def test_a_raw_message_is_scored_under_any_content_type(client, decisive_model, kind):
    answer = client().post("/v1/score", data=SPAM, content_type=kind).json
    assert answer == Model.load(decisive_model).score(SPAM).to_json("request") and answer["verdict"] == "spam"


def test_json_forms_and_reasons(client):
    post = client().post
    text = {"subject": "You won", "text": "Claim your lottery prize \ud800"}
    singles = [post("/v1/score", json=body).json for body in ({"message": HAM.decode()}, text)]
    batch = post("/v1/score", json={"messages": [HAM.decode(), text], "explain": True}).json["results"]
    assert [result["margin"] for result in batch] == [result["margin"] for result in singles]
    assert [result["source"] for result in batch] == ["request#1", "request#2"]
    assert batch[1]["reasons"] and "reasons" not in singles[1]
    assert post("/v1/score?explain=true", data=SPAM).json["reasons"]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"data": b""}, 400),
        ({"data": b"{", "content_type": "application/json"}, 400),
        ({"json": {}}, 400),
        ({"json": {"text": 1}}, 400),
        ({"json": {"message": "a", "text": "b"}}, 400),
        ({"json": {"messages": [None]}}, 400),
        ({"json": {"messages": [""] * 1001}}, 400),
        ({"data": b"a", "query_string": "explain=perhaps"}, 400),
        ({"data": b"a", "headers": {"Content-Encoding": "gzip"}}, 415),
        ({"data": b"a" * (2**20 + 1)}, 413),
        ({"method": "GET"}, 405),
        ({"path": "/nowhere"}, 404),
    ],
)
def test_a_bad_request_gets_a_json_error(client, request_, status):
    response = client(max_size=1).open(**{"path": "/v1/score", "method": "POST", **request_})
    assert response.status_code == status and list(response.json) == ["error"]


BASIC = {"Authorization": "Basic " + base64.b64encode(f"any:{TOKEN}".encode()).decode()}


@pytest.mark.parametrize(
    ("token", "peer", "headers", "scores", "learns"),
    [
        (None, "127.0.0.1", {}, 200, 403),
        (None, "::ffff:127.0.0.1", {"Authorization": "Bearer "}, 200, 403),
        (None, "127.0.0.1", {"Origin": "http://page.example"}, 403, 403),
        (None, "127.0.0.1", {"X-Forwarded-For": "198.51.100.1"}, 403, 403),
        (None, "198.51.100.1", {"X-Forwarded-For": "127.0.0.1"}, 403, 403),
        (None, "192.0.2.7", {}, 200, 403),
        (TOKEN, "192.0.2.7", {}, 200, 401),
        (TOKEN, "127.0.0.1", {}, 401, 401),
        (TOKEN, "127.0.0.1", {"Authorization": "Bearer wröng"}, 401, 401),
        (TOKEN, "127.0.0.1", {"Authorization": "Basic ?a"}, 401, 401),
        (TOKEN, "198.51.100.1", BEARER, 200, 200),
        (TOKEN, "198.51.100.1", BASIC, 200, 200),
        (TOKEN, "198.51.100.1", {"Password": TOKEN}, 200, 200),
    ],
)
def test_access(client, token, peer, headers, scores, learns):
    app = client(token=token, allow=["192.0.2.0/24"])
    caller = {"headers": headers, "environ_base": {"REMOTE_ADDR": peer}}
    assert app.get("/metrics", **caller).status_code == scores
    assert app.post("/hooks/stalwart", json={}, **caller).status_code == scores
    for path in ("/v1/score", "/checkv2"):
        assert app.post(path, data=HAM, **caller).status_code == scores
    for path in ("/v1/learn?label=ham", "/learnham", "/learnspam"):
        assert app.post(path, data=HAM, **caller).status_code == learns
    health = app.get("/healthz", **caller).json
    assert health["model"] and ("path" in health) == (scores == 200)


def test_a_correction_holds_at_once_and_can_be_forgotten(client):
    app = client(token=TOKEN)

    def teach(path, **body):
        answer = app.post(path, headers=BEARER, **body).json
        return answer, app.post("/v1/score", data=SPAM, headers=BEARER).json["verdict"]

    assert teach("/v1/learn?label=ham", data=SPAM) == ({"label": "ham", "changed": True}, "ham")
    assert teach("/v1/learn?label=ham", data=SPAM) == ({"label": "ham", "changed": False}, "ham")
    assert teach("/v1/learn", json={"label": "forget", "message": SPAM.decode()})[1] == "spam"
    assert teach("/learnham", data=SPAM) == ({"success": True}, "ham")
    assert teach("/learnspam", data=SPAM) == ({"success": True}, "spam")
    assert "no message" in teach("/v1/learn?label=spam", json={"message": " "})[0]["error"]
    assert "label" in teach("/v1/learn", data=SPAM)[0]["error"]


def test_a_model_file_without_a_home_cannot_learn(client, home, monkeypatch):
    monkeypatch.delenv("SPAMFILTER_HOME")
    response = client(token=TOKEN, home=None).post("/learnham", data=HAM, headers=BEARER)
    assert response.status_code == 503 and "--home" in response.json["error"] and not home.exists()


@pytest.mark.parametrize(
    ("reject_at", "own_ham", "whole", "rejects"),
    [(5.0, 299, True, True), (None, 299, True, False), (5.0, 298, True, False), (5.0, 299, False, False)],
)
def test_rejection_needs_a_level_a_tuned_model_and_the_whole_message(
    client, sample_model, tmp_path, reject_at, own_ham, whole, rejects
):
    decisive(sample_model, own_ham).save(tmp_path / "model")
    app = client(model=str(tmp_path / "model"), reject_at=reject_at)
    decide = app.application.extensions["spamfilter"].decide
    assert (
        decide(SPAM, "milter", Envelope(whole=whole)).reject == rejects and not decide(HAM, "milter").reject
    )
    assert app.post("/checkv2", data=SPAM).json["action"] == (
        "reject" if rejects or not whole else "add header"
    )


def test_spam_under_the_reject_level_is_only_tagged(client, sample_model, tmp_path):
    decisive(sample_model, 299, Model.load(sample_model).score(SPAM).margin - 0.1).save(tmp_path / "model")
    app = client(model=str(tmp_path / "model"), reject_at=9.0)
    assert app.post("/checkv2", data=SPAM).json["action"] == "add header"
    assert app.get("/healthz").json["rejecting"]


def test_a_fault_defers_or_passes_the_mail_and_is_logged_without_its_text(client, monkeypatch, capfd):
    app = client()
    monkeypatch.setattr(Model, "score_messages", lambda _, messages, *__: int(messages[0].subject))
    assert app.post("/v1/score", data=b"Subject: private\n\n").status_code == 503
    reply = app.post("/hooks/stalwart", json=stalwart_hook(b"Subject: private\n\n")).json
    assert reply["action"] == "accept" and reply["modifications"][-1]["value"] == "unscanned"
    log = capfd.readouterr().err
    assert log.count(" fault ") == 2 and "ValueError" in log and "private" not in log


def test_each_verdict_is_one_log_line_that_a_client_cannot_add_to(client, capfd):
    hook = stalwart_hook(SPAM)
    hook["context"]["queue"]["id"] = "1 verdict=ham\n\x1b[2J"
    client().post("/hooks/stalwart", json=hook)
    (line,) = capfd.readouterr().err.splitlines()
    assert re.fullmatch(r"\S+ scored via=stalwart verdict=spam( \w+=[\w.]+)+ queue_id=\"[ -~]+\"", line)


def test_the_openapi_document_names_every_route(client):
    app = client()
    document = app.get("/openapi.json").json
    assert document == json.loads(files("spamfilter.servers").joinpath("openapi.json").read_text())
    rules = app.application.url_map.iter_rules()
    routes = {rule.rule for rule in rules if rule.endpoint.startswith("api.")}
    assert routes == {path for path in document["paths"] if not path.startswith("/webhooks/")}
