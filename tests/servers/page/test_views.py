import base64
import html
import io
import re
import subprocess
import sys
import time

import pytest

from spamfilter.config import MEGABYTE, load_config
from spamfilter.labels import Label
from spamfilter.servers.app import create_app
from spamfilter.servers.page.routes import SESSION_SECONDS
from tests.conftest import SAMPLES
from tests.homes import Admin

TOKEN = "a-token-for-tests"
MESSAGE = b"Subject: lunch\n\nShall we meet at noon?\n"
LESSON = {"message": base64.b64encode(MESSAGE).decode(), "label": "spam"}
ACTIONS = (
    "/page/score", "/page/teach", "/page/relabel/1", "/page/rollback", "/page/sign-out", "/page/verdicts",
    "/page/rules/add", "/page/rules/remove", "/page/corrections/undo", "/page/forget/1", "/page/tune",
)  # fmt: skip
LISTS = ("/page/verdicts", "/page/rules", "/page/corrections")


def visitor(token=TOKEN, **config):
    return create_app(load_config(token=token, **config)).test_client()


def field(response, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', response.text)[1])


def signed_in(**config):
    """A client whose `send` posts a form as the page would."""
    client = visitor(**config)
    client.key = field(client.post("/page/sign-in", data={"token": TOKEN}, follow_redirects=True), "form_key")
    client.send = lambda path, **form: client.post(path, data={"form_key": client.key, **form})
    return client


def upload(client, raw):
    return client.send("/page/score", file=(io.BytesIO(raw), "message"))


def test_without_a_token_the_page_only_says_how_to_set_one(home):
    client = visitor(token=None)
    for response in (
        client.get("/"),
        *(client.post(path, data=LESSON) for path in (*ACTIONS, "/page/sign-in")),
    ):
        assert response.status_code == 403 and "SPAMFILTER_TOKEN" in response.text
    assert not home.exists()


def test_loopback_must_sign_in_too(home):
    client = visitor()
    assert client.post("/page/sign-in", data={"token": "wr\u00f6ng"}).status_code == 401
    pages = map(client.get, ("/", "/page/verdicts/1", *LISTS))
    for response in (*pages, *(client.post(path, data=LESSON) for path in ACTIONS)):
        assert response.status_code == 401 and "Active model" not in response.text
    assert not home.exists()


def test_a_session_holds_in_another_worker_until_it_expires_or_the_token_changes(monkeypatch):
    cookie = signed_in().get_cookie("spamfilter_session")
    assert cookie.http_only and cookie.same_site == "Strict" and TOKEN not in cookie.value

    def status(token):
        client = visitor(token)
        client.set_cookie("spamfilter_session", cookie.value)
        return client.get("/").status_code

    assert (status(TOKEN), status("another-token")) == (200, 401)
    later = time.time() + SESSION_SECONDS + 5
    monkeypatch.setattr(time, "time", lambda: later)
    assert status(TOKEN) == 401


@pytest.mark.parametrize("path", ACTIONS)
def test_a_form_from_elsewhere_does_nothing(home, path):
    client = signed_in()
    for key, site in (("", "same-origin"), (signed_in().key, "same-origin"), (client.key, "same-site")):
        response = client.post(path, data={**LESSON, "form_key": key}, headers={"Sec-Fetch-Site": site})
        assert response.status_code == 403
    assert not home.exists()


def test_no_answer_may_be_framed_or_cached_or_load_from_elsewhere():
    client = signed_in()
    for response in (visitor().get("/"), client.get("/"), client.send("/page/teach")):
        policy = response.headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
        assert response.headers["Cache-Control"] == "no-store"


def test_looking_and_scoring_keep_nothing(home):
    response = signed_in().send("/page/score", text="URGENT: call now")
    assert "URGENT: call now" in re.sub("<[^>]*>", "", response.text)
    assert "the bundled starter" in response.text
    assert not home.exists()


def test_the_address_left_by_a_form_leads_back_to_the_page():
    assert "Active model" in signed_in().get("/page/score", follow_redirects=True).text


def test_teaching_a_file_teaches_that_message():
    raw = (SAMPLES / "ham" / "work-report-attachment.eml").read_bytes()
    client = signed_in()
    client.send("/page/teach", message=field(upload(client, raw), "message"), label="spam")
    assert Admin().label_of(raw) is Label.SPAM


def test_pasted_source_is_the_same_message_as_its_file():
    client = signed_in()
    scored = client.send("/page/score", text="\r\n" + MESSAGE.decode().replace("\n", "\r\n"))
    client.send("/page/teach", message=field(scored, "message"), label="ham")
    assert Admin().label_of(MESSAGE) is Label.HAM


@pytest.mark.parametrize(
    ("path", "form", "status", "why"),
    [
        ("/page/score", {"text": " \n"}, 400, "Paste a message"),
        ("/page/score", {"text": "x" * 2 * MEGABYTE}, 413, "1 MB"),
        ("/page/teach", {**LESSON, "label": "unsure"}, 400, "ham or spam"),
        ("/page/teach", {**LESSON, "message": "\u00e9!"}, 400, "Score it again"),
        ("/page/relabel/1", {"label": "ham"}, 404, "no longer kept"),
        ("/page/rollback", {"model": "<b>"}, 409, "roll back"),
        ("/page/rules/add", {"pattern": "no pattern", "action": "block"}, 400, "not an address"),
        ("/page/rules/add", {"pattern": "a.test", "action": "block", "user": "ann"}, 400, "one address"),
        ("/page/rules/add", {"pattern": "a.test", "action": "drop"}, 400, "allow or block"),
        ("/page/rules/remove", {}, 400, "no such rule"),
        ("/page/verdicts", {"action": "block", "sender": "*@gmail.com"}, 400, "that sender alone"),
        ("/page/verdicts", {"label": "ham", "entry": "9" * 30}, 409, "no text"),
        ("/page/corrections/undo", {"first": "1", "last": "1"}, 404, "undone already"),
        ("/page/forget/1", {}, 404, "no longer kept"),
        ("/page/tune", {"target": "1"}, 400, "has fitted"),
    ],
)
def test_bad_input_is_answered_in_words(path, form, status, why):
    response = signed_in(max_size=1).send(path, **form)
    assert response.status_code == status and why in response.text


@pytest.mark.parametrize(
    ("raw", "why"),
    [
        (2 * (b"From a@example.com Thu Jan  1 00:00:00 2026\n" + MESSAGE + b"\n"), "more than one message"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a message"),
    ],
)
def test_a_file_that_is_not_one_message_is_refused(raw, why):
    response = upload(signed_in(), raw)
    assert response.status_code == 400 and why in response.text


def test_a_fixed_model_can_be_seen_but_not_changed(sample_model, home, monkeypatch):
    monkeypatch.delenv("SPAMFILTER_HOME")
    client = signed_in(model=str(sample_model))
    text = upload(client, MESSAGE).text
    assert "fixed model file" in text and "Teach as" not in text and "Model history" not in text
    assert client.send("/page/teach", **LESSON).status_code == 409
    assert not home.exists()


def test_the_starter_can_be_rolled_back_to(trained_home):
    client = signed_in()
    assert 'value="starter"' in client.get("/").text
    client.send("/page/rollback", model="starter")
    text = client.get("/").text
    assert "<dd>the bundled starter" in text and 'value="starter"' not in text


def test_a_worker_that_shows_the_page_imports_no_large_library(trained_home):
    script = f"""
import sys
from spamfilter.servers.app import create_app, load_config
client = create_app(load_config(token={TOKEN!r})).test_client()
assert "<polyline" in client.post("/page/sign-in", data={{"token": {TOKEN!r}}}, follow_redirects=True).text
assert not {{"sklearn", "scipy", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("path", LISTS)
@pytest.mark.parametrize(
    "query", ["user=ann", "skip=-1&hours=x", f"skip={10**30}&hours={10**30}", "subject=%00&pattern=%25"]
)
def test_any_search_gets_a_page(path, query, trained_home):
    assert signed_in().get(f"{path}?{query}").status_code == 200


def test_a_sender_with_a_star_in_its_address_is_offered_no_rule(trained_home):
    client = signed_in()
    client.post(
        "/v1/score", data=b"From: *@gmail.com\n" + MESSAGE, headers={"Authorization": f"Bearer {TOKEN}"}
    )
    text = client.get("/page/verdicts").text
    assert "*@gmail.com" in text and "Block sender" not in text


def test_a_preview_of_another_model_is_not_applied(trained_home):
    before = Admin().models()
    assert signed_in().send("/page/tune", model=before[-1].id, target="1").status_code == 409
    assert Admin().models() == before
