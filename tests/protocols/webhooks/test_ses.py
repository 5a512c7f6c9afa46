import contextlib
import json

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from spamfilter.errors import ProtocolError
from spamfilter.mail.authentication import Origin, origin_of
from spamfilter.protocols.webhooks.providers import read_ses
from spamfilter.protocols.webhooks.sns import MAX_CACHED, read_notification
from tests.posts import LATIN_1_MAIL, as_bytes
from tests.protocols.webhooks import amazon
from tests.protocols.webhooks.amazon import CERTIFICATE_URL, CONFIRMATION, HOST, TOPIC, received, signed


@pytest.fixture(autouse=True)
def fetched(monkeypatch):
    return amazon.stand_in_fetcher(monkeypatch)


def read(post, topics=()):
    return read_notification(as_bytes(post), topics)


@pytest.mark.parametrize("version", "12")
@pytest.mark.parametrize("fields", [{}, {"Subject": None}, {"Subject": "Café"}, CONFIRMATION])
def test_a_signed_post_verifies(version, fields, fetched):
    assert read(signed("Café\n", version, **fields), [TOPIC]).message == "Café\n"
    assert fetched == [CERTIFICATE_URL]


def test_certificates_are_cached_within_a_bound(fetched):
    post, urls = signed("m"), [f"{HOST}.cn/{number}.pem" for number in range(MAX_CACHED + 1)]
    for url in [*urls, urls[-1], urls[0]]:
        read(post | {"SigningCertURL": url})
    assert fetched == [*urls, urls[0]]


@pytest.mark.parametrize(
    "url",
    [
        "http://sns.us-west-2.amazonaws.com/a.pem",
        "https://sns.us-east-1.amazonaws.com/a.pem",
        "https://sns.s3-us-west-2.amazonaws.com/a.pem",
        "https://user@sns.us-west-2.amazonaws.com/a.pem",
        *(
            HOST + rest
            for rest in (":443/a.pem", ".other.test/a.pem", "@other.test/a.pem", "\\.a.test/a.pem")
        ),
        *(HOST + rest for rest in ("/a.txt", "/?a=.pem", "/a#.pem", "/a.pem\n", "/é.pem")),
    ],
)
def test_a_foreign_url_is_never_fetched(url, fetched):
    with pytest.raises(ProtocolError, match="SigningCertURL"):
        read(signed("m") | {"SigningCertURL": url})
    assert not fetched


@pytest.mark.parametrize("region", ["s3-us-west-2", "s3", "s3.us-west-2", "s3-website-us-west-2"])
def test_a_topic_cannot_make_a_bucket_a_region(region, fetched):
    post = signed("m", TopicArn=TOPIC.replace("us-west-2", region))
    with pytest.raises(ProtocolError, match="TopicArn"):
        read(post | {"SigningCertURL": CERTIFICATE_URL.replace("us-west-2", region)})
    assert not fetched


@pytest.mark.parametrize("url", ["https://other.test/?a=b", f"{HOST}/?a=b forged=field"])
def test_a_foreign_subscribe_url_is_refused(url):
    with pytest.raises(ProtocolError, match="SubscribeURL"):
        read(signed("m", **CONFIRMATION | {"SubscribeURL": url}))


def test_a_field_cannot_swallow_the_next():
    post = signed("m", Subject="s")
    with pytest.raises(ProtocolError):
        read(post | {"MessageId": post["MessageId"] + "\nSubject\ns", "Subject": None})


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
POSTS = [signed("why?", "1", Subject="s"), signed("why?", **CONFIRMATION)]
FIELDS = [(post, name) for post in POSTS for name in post if name != "SigningCertURL"]


@given(st.sampled_from(FIELDS), any_json, st.booleans())
@example((POSTS[0], "Message"), "why\ud800", False)
def test_a_changed_field_never_verifies(field, value, is_appended):
    post, name = field
    value = post[name] + str(value) if is_appended else value
    assume(
        value != post[name] and not (name == "Signature" and str(value).rstrip("=") == post[name].rstrip("="))
    )
    with pytest.raises(ProtocolError):
        read(post | {name: value})


@given(any_json | st.dictionaries(st.sampled_from([*POSTS[1], "notificationType", "receipt"]), any_json))
def test_odd_json_is_refused(value):
    with pytest.raises(ProtocolError):
        read(json.dumps(value))
    with pytest.raises(ProtocolError):
        read_ses(json.dumps(value))


@given(st.data(), any_json)
def test_an_odd_envelope_gives_the_whole_message_or_a_refusal(data, value):
    event = received(b"A: b\r\n\r\nc", "UTF8", spf="PASS", dkim="FAIL", dmarc="GRAY")
    mail, receipt = event["mail"], event["receipt"]
    holder = data.draw(st.sampled_from([mail, receipt, receipt["action"], receipt["spfVerdict"]]))
    holder[data.draw(st.sampled_from(list(holder)))] = value
    with contextlib.suppress(ProtocolError):
        assert read_ses(json.dumps(event)).parcel.raw == b"A: b\r\n\r\nc"


@pytest.mark.parametrize("encoding, mail", [("BASE64", LATIN_1_MAIL), ("UTF8", "\r\nCafé".encode())])
def test_the_message_and_its_envelope(encoding, mail):
    raw = b"Received-SPF: pass (a)\r\n client-ip=192.0.2.1;\r\nReceived-SPF: client-ip=192.0.2.9\r\n" + mail
    post = read_ses(json.dumps(received(raw, encoding)))
    assert post.parcel == (raw, "zoe@sender.test", ("ann@example.test",))
    assert (post.client, post.provider_id) == ("192.0.2.1", "d6iitobk75ur")


@pytest.mark.parametrize(
    "verdicts, origin",
    [
        ({"dmarc": "PASS", "spf": "FAIL"}, Origin.AUTHENTIC),
        ({"dmarc": "FAIL", "spf": "PASS"}, Origin.FORGED),
        ({"dmarc": "GRAY", "spf": "PASS", "dkim": "FAIL"}, Origin.AUTHENTIC),
        ({"dkim": "FAIL"}, Origin.FORGED),
        ({"dkim": "PASS", "spf": "GRAY", "dmarc": "PROCESSING_FAILED"}, Origin.UNKNOWN),
    ],
)
def test_the_verdicts_say_whose_mail_it_is(verdicts, origin):
    post = read_ses(json.dumps(received(LATIN_1_MAIL, **verdicts)))
    assert origin_of([post.authentication], "sender.test") is origin
