import base64
import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import spamfilter
from spamfilter.config import load_config
from spamfilter.errors import SpamFilterError
from spamfilter.servers.app import create_app
from tests import posts
from tests.posts import LATIN_1_MAIL, MAILGUN_KEY
from tests.protocols.webhooks import amazon
from tests.running import serving

SECRET = "a-webhook-secret"
MAIL = LATIN_1_MAIL.decode("latin-1").replace("iso-8859-1", "utf-8").encode()
BUILDERS = {"mailgun/mime": posts.mailgun, "sendgrid": posts.sendgrid, "postmark": posts.postmark}
each_provider = pytest.mark.parametrize("route", BUILDERS)


@pytest.fixture(autouse=True)
def fetched(monkeypatch):
    return amazon.stand_in_fetcher(monkeypatch)


@pytest.fixture
def box(tmp_path):
    return tmp_path / "box"


@pytest.fixture
def start(sample_model, box):
    def started(deliver=f"maildir:{box}", secret=SECRET, key=MAILGUN_KEY, **settings):
        settings |= {"deliver": deliver, "webhook_secret": secret, "mailgun_key": key}
        client = create_app(load_config(model=sample_model, **settings)).test_client()

        def send(route, post=None, password=SECRET):
            content_type, body = post or BUILDERS[route.rstrip("/")](MAIL)
            auth = ("provider", password) if password else None
            return client.post(f"/webhooks/{route}", data=body, content_type=content_type, auth=auth)

        return send

    return started


def delivered(box):
    return [path.read_bytes() for path in box.glob("**/new/*")]


@each_provider
def test_mail_is_stamped_and_delivered_once_across_a_restart(start, box, sample_model, route):
    answer = start()(route)
    expected = spamfilter.load_model(sample_model).score(MAIL)
    assert (answer.status_code, answer.json["delivery"], answer.json["margin"]) == (
        200,
        "done",
        expected.margin,
    )
    assert start()(route + "/").json == {"delivery": "earlier"}
    [message] = delivered(box)
    assert message.endswith(MAIL) and f"X-Spamfilter-Verdict: {expected.verdict}".encode() in message


def test_a_shared_message_id_is_not_a_retry(start, box):
    send = start()
    send("sendgrid", posts.sendgrid(MAIL))
    send("sendgrid", posts.sendgrid(MAIL + b"One more line.\r\n"))
    send("postmark", posts.postmark(MAIL, MessageID="1"))
    send("postmark", posts.postmark(MAIL, MessageID="2"))
    assert len(delivered(box)) == 4


def test_a_large_field_that_is_not_utf8_arrives_unchanged(start, box):
    raw = LATIN_1_MAIL + b"caf\xe9 au lait\r\n" * 50_000
    assert start()("sendgrid", posts.sendgrid(raw)).status_code == 200
    assert delivered(box)[0].endswith(raw)


@each_provider
def test_refusals_are_logged_and_never_make_a_provider_drop_mail(start, box, route, capfd):
    send = start(max_size=1)
    answers = [
        send(route, password="not-the-secret"),
        send(route, password=None),
        send(route, ("text/plain", b"nonsense")),
        send(route, BUILDERS[route](MAIL * (2**20 // len(MAIL) + 1))),
    ]
    assert [answer.status_code for answer in answers] == (
        [503] * 4 if route == "sendgrid" else [401, 401, 400, 413]
    )
    log = capfd.readouterr().err
    assert log.count("webhook refused") == 4 and "-secret" not in log
    assert not delivered(box)


@each_provider
def test_a_failed_delivery_is_503_and_its_retry_is_delivered(start, box, route):
    send = start()
    shutil.rmtree(box)
    box.write_text("a file is in the way")
    assert send(route).status_code == 503
    box.unlink()
    assert send(route).json["delivery"] == "done"


def test_a_chunked_post_over_the_limit_is_refused_and_not_delivered_in_part(sample_model, box):
    """As another WSGI server hands it over: with no length. A form that is cut short can still be read."""
    app = create_app(
        load_config(model=sample_model, deliver=f"maildir:{box}", webhook_secret=SECRET, max_size=1)
    )
    content_type, body = posts.url_encoded(
        {"recipient": "ann@example.test", "body-mime": MAIL * (2**20 // len(MAIL) + 1)}
    )
    answer = app.test_client().post(
        "/webhooks/mailgun/mime",
        input_stream=io.BytesIO(body),
        content_type=content_type,
        auth=("provider", SECRET),
        headers={"Transfer-Encoding": "chunked"},
        environ_overrides={"wsgi.input_terminated": True},
    )
    assert answer.status_code == 413 and not delivered(box)


def test_mailgun_needs_its_signature_even_with_the_secret(start):
    post = posts.mailgun(MAIL, signed=posts.signature(key="another"))
    assert start()("mailgun", post).status_code == 401


def test_a_signature_alone_vouches_for_one_message(start, box):
    send, signed = start(secret=None), posts.signature()
    same, other = posts.mailgun(MAIL, signed=signed), posts.mailgun(MAIL + b"changed", signed=signed)
    renewed = posts.mailgun(MAIL, signed=posts.signature(token="new"))
    assert [send("mailgun", post, None).status_code for post in (same, same, renewed, other)] == [200] * 3 + [
        401
    ]
    assert len(delivered(box)) == 1
    assert send("sendgrid").status_code == send("postmark").status_code == 404
    assert send("ses", from_sns("m")).status_code == 404


def from_sns(message, **fields):
    return "text/plain; charset=UTF-8", posts.as_bytes(amazon.signed(message, **fields))


@pytest.mark.parametrize("secret", [None, SECRET])
def test_a_pinned_topic_is_credential_enough(start, box, fetched, secret):
    send, mail = start(secret=secret, key=None, ses_topic=(amazon.TOPIC,)), amazon.received(LATIN_1_MAIL)
    assert send("ses", from_sns(mail, TopicArn=amazon.TOPIC + "2")).status_code == 503
    assert not fetched
    assert send("ses", from_sns(mail), None).json["delivery"] == "done"
    assert send("ses", from_sns(mail, MessageId="another"), None).json == {"delivery": "earlier"}
    [message] = delivered(box)
    assert message.endswith(LATIN_1_MAIL) and b"X-Original-To: ann@example.test" in message


def test_a_pinned_topic_opens_no_other_route(start):
    send = start(secret=None, key=None, ses_topic=(amazon.TOPIC,))
    assert {send(route, password=None).status_code for route in BUILDERS} == {404}


def test_sns_is_asked_for_the_secret_before_anything_is_fetched(start, fetched):
    send, post = start(), from_sns(amazon.received(MAIL))
    challenge = send("ses", post, None)
    assert (challenge.status_code, challenge.www_authenticate.type) == (401, "basic")
    assert send("ses", post, "not-the-secret").status_code == 503
    assert not fetched
    assert send("ses", post).json["delivery"] == "done"


def test_every_other_refusal_makes_sns_try_again(start, box, capfd):
    send, mail = start(max_size=1, ses_topic=(amazon.TOPIC,)), amazon.received(MAIL)
    in_bucket = mail | {"content": None, "receipt": {"action": {"type": "S3"}}}
    refused = {
        "not valid JSON": ("text/plain", b"nonsense"),
        "over the limit": ("text/plain", b" " * 2**21),
        "raw message delivery": ("text/plain", posts.as_bytes(mail)),
        "signature is wrong": ("text/plain", posts.as_bytes(amazon.signed(mail) | {"Timestamp": "now"})),
        "'S3' action left out message 'd6iitobk75ur'": from_sns(in_bucket),
        "not base64": from_sns(mail | {"content": "Subject: text"}),
        "not of received mail": from_sns({"notificationType": "Bounce"}),
    }
    for reason, post in refused.items():
        assert send("ses", post, None).status_code == 503
        assert reason in capfd.readouterr().err
    assert not delivered(box)


def test_setting_up_ses_is_logged_and_delivers_nothing(start, box, fetched, capfd):
    send = start()
    for post in (
        from_sns("You have chosen to subscribe", **amazon.CONFIRMATION),
        from_sns("Successfully validated SNS topic for Amazon SES event publishing."),
        from_sns(amazon.received(MAIL, message_id="AMAZON_SES_SETUP_NOTIFICATION")),
    ):
        assert send("ses", post).json == {"delivery": "none"}
    log = capfd.readouterr().err
    assert f" url={amazon.SUBSCRIBE_URL} " in log and log.count("webhook set up") == 2
    assert fetched == [amazon.CERTIFICATE_URL] and not delivered(box)


def test_a_worker_starts_without_cryptography():
    code = "import sys, spamfilter.servers.app; sys.exit('cryptography' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_score_only_keeps_nothing(start, home):
    answer = start("score-only", history_days=0)("sendgrid")
    assert answer.json["delivery"] == "none" and "verdict" in answer.json
    assert not home.exists()


@each_provider
def test_there_are_no_routes_by_default(start, route):
    assert start(None, None, None)(route).status_code == 404


@pytest.mark.parametrize(
    "setup", [("score-only", None, None), (None, SECRET, None), ("score-only", "short", None)]
)
def test_half_a_setup_is_refused(setup, start):
    with pytest.raises(SpamFilterError):
        start(*setup)


def test_simultaneous_retries_to_two_workers_give_one_copy(sample_model, box):
    options = ("--model", sample_model, "--deliver", f"maildir:{box}", "--max-size", 1)
    credentials = "Basic " + base64.b64encode(f"sendgrid:{SECRET}".encode()).decode()
    with serving(*options, workers=2, env={"SPAMFILTER_WEBHOOK_SECRET": SECRET}) as service:

        def send(raw):
            content_type, body = posts.sendgrid(raw)
            headers = {"Content-Type": content_type, "Authorization": credentials}
            return service.request("POST", "/webhooks/sendgrid", body, headers)[0]

        with ThreadPoolExecutor(8) as pool:
            assert {200} <= set(pool.map(send, [MAIL] * 24)) <= {200, 503}
        assert send(MAIL * 6000) == 503
        assert SECRET not in service.log()
    assert len(delivered(box)) == 1


def test_a_bad_target_stops_the_start(cli, sample_model, monkeypatch):
    monkeypatch.setenv("SPAMFILTER_WEBHOOK_SECRET", SECRET)
    options = ("--http", "127.0.0.1:0", "--model", sample_model, "--deliver", "/var/mail")
    assert "maildir:PATH" in cli("serve", *options, code=2, timeout=60).err


def test_the_topic_reaches_the_workers(sample_model, box):
    options = ("--model", sample_model, "--deliver", f"maildir:{box}", "--ses-topic", amazon.TOPIC + "2")
    with serving(*options) as service:
        # It names no certificate, so the real fetcher has nothing to ask for.
        body = posts.as_bytes(amazon.signed("m") | {"SigningCertURL": None})
        assert service.request("POST", "/webhooks/ses", body, {"Content-Type": "text/plain"})[0] == 503
        assert "does not name the topic" in service.log()
