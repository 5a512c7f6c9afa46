import base64
import contextlib
import email
import email.policy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.errors import ProtocolError
from spamfilter.protocols.webhooks.form import MAX_FIELDS, read_form
from spamfilter.protocols.webhooks.providers import SignatureError, read_mailgun, read_postmark, read_sendgrid
from tests import posts
from tests.posts import LATIN_1_MAIL, MAILGUN_KEY, multipart, url_encoded

PDF, PNG = b"%PDF\x00\xff\r\n--\n", b"\x89PNG\r\n"
HTML = '<p>Café <img src="cid:logo"></p>'
ENVELOPE = {"from": "zoe@sender.test", "to": ["ann@example.test"]}
HEADERS = [
    ["From", "zoe@sender.test"],
    ["Subject", "Café"],
    ["Content-Type", "multipart/mixed; boundary=old"],
]


def parsed_mailgun(boundary=b"one"):
    fields = {
        "sender": "zoe@sender.test",
        "recipient": "ann@example.test",
        "message-headers": HEADERS,
        "body-plain": "Café\r\n",
        "body-html": HTML,
        "attachment-count": "2",
        "content-id-map": {"<logo>": "attachment-2"},
    }
    files = [
        ("attachment-1", "menü.pdf", "application/pdf", PDF),
        ("attachment-2", "a.png", "image/png", PNG),
    ]
    return read_mailgun(*multipart(fields, files, boundary))


def parsed_sendgrid():
    fields = {
        "envelope": ENVELOPE,
        "headers": "From: zoe@sender.test\nSubject:\n =?utf-8?q?Caf=C3=A9?=\nContent-Type: text/x;\n\tb=c\n",
        "text": "Café\r\n".encode("latin-1"),
        "html": HTML,
        "charsets": {"text": "iso-8859-1", "html": "UTF-8"},
        "attachments": "2",
        "attachment-info": {"attachment1": {"filename": "menü.pdf"}, "attachment2": {"content-id": "logo"}},
    }
    files = [
        ("attachment1", b"men\xfc.pdf", "application/pdf", PDF),
        ("attachment2", "a.png", "image/png", PNG),
    ]
    return read_sendgrid(*multipart(fields, files))


def parsed_postmark(**changes):
    pdf, png = (base64.b64encode(data).decode() for data in (PDF, PNG))
    fields = {
        "FromFull": {"Email": "zoe@sender.test", "Name": ""},
        "BccFull": [{"Email": "hidden@example.test"}],
        "Subject": "Café",
        "TextBody": "Café\r\n",
        "HtmlBody": HTML,
        "Attachments": [
            {"Name": "menü.pdf", "ContentType": "application/pdf", "Content": pdf, "ContentID": None},
            {"Name": "a.png", "ContentType": "image/png", "Data": png, "ContentID": "logo"},
        ],
    }
    return read_postmark(*posts.postmark(b"", **fields | changes))


def opened(post):
    return email.message_from_bytes(post.parcel.raw, policy=email.policy.default)


@pytest.mark.parametrize("read, build", [(read_mailgun, posts.mailgun), (read_sendgrid, posts.sendgrid)])
def test_a_raw_message_keeps_every_byte(read, build):
    recipients = ("ann@example.test", '"b,c"@example.test')
    assert read(*build(LATIN_1_MAIL, recipients)).parcel == (LATIN_1_MAIL, "zoe@sender.test", recipients)


@pytest.mark.parametrize("parsed", [parsed_mailgun, parsed_sendgrid, parsed_postmark])
def test_a_parsed_message_is_whole_again(parsed):
    post = parsed()
    message = opened(post)
    assert post.parcel[1:] == ("zoe@sender.test", ("ann@example.test",))
    assert (message["From"], message["Subject"], message["Bcc"]) == ("zoe@sender.test", "Café", None)
    assert [part.get_content_type().partition("/")[2] for part in message.walk()] == [
        "mixed", "alternative", "plain", "related", "html", "png", "pdf",
    ]  # fmt: skip
    leaves = [part for part in message.walk() if not part.is_multipart()]
    assert [part.get_content() for part in leaves] == ["Café\r\n", HTML, PNG, PDF]
    assert (leaves[2]["Content-ID"], leaves[3].get_filename()) == ("<logo>", "menü.pdf")
    assert not any(part.defects for part in message.walk())


def test_a_retry_with_another_form_boundary_gives_the_same_bytes():
    assert parsed_mailgun(b"one").parcel == parsed_mailgun(b"two").parcel


@pytest.mark.parametrize("encode", [url_encoded, multipart])
@pytest.mark.parametrize("several", [tuple, list], ids=["repeated", "array"])
def test_mailgun_keeps_every_part_of_a_body(encode, several):
    bodies = {"body-plain": several(["Café", "two"]), "body-html": several([HTML, "<p>two</p>"])}
    message = opened(read_mailgun(*encode({"message-headers": HEADERS} | bodies)))
    assert message.get_body(["plain"]).get_content() == "Café\r\ntwo"
    assert message.get_body(["html"]).get_content() == HTML + "\r\n<p>two</p>"


@pytest.mark.parametrize("text", [b"[]", b'["a", null]', b'["a"] and more', b'["a", "b"]', b'[""]'])
def test_mailgun_keeps_a_text_that_looks_like_an_array(text):
    message = opened(read_mailgun(*url_encoded({"message-headers": HEADERS, "body-plain": text})))
    assert text in [part.get_payload(decode=True) for part in message.walk()]


def test_mailgun_keeps_attachments_that_share_a_field_name():
    files = [("attachment-1", "a.pdf", "application/pdf", PDF), ("attachment-1", "a.png", "image/png", PNG)]
    message = opened(read_mailgun(*multipart({"message-headers": HEADERS}, files)))
    assert [part.get_content() for part in message.iter_attachments()] == [PDF, PNG]


def test_an_attached_message_stays_readable():
    attachment = {"ContentType": "message/rfc822", "Content": base64.b64encode(LATIN_1_MAIL).decode()}
    [attached] = opened(parsed_postmark(Attachments=[attachment])).iter_attachments()
    assert attached.get_content()["Subject"] == "Lunch"


def test_postmark_never_takes_recipients_from_headers():
    post = parsed_postmark(OriginalRecipient="", ToFull=[{"Email": "elsewhere@other.test"}])
    assert post.parcel.recipients == ()


def test_a_long_header_is_folded_without_change():
    subject = " ".join(["word"] * 600)
    assert opened(parsed_postmark(Subject=subject))["Subject"] == subject


awkward_text = st.lists(
    st.sampled_from(["\r", "\n", "\r\n", "\0", " ", '"', "\\", "Bcc: x", "é", "\ud800", "--", "a" * 950]),
    max_size=8,
).map("".join)


@given(awkward_text)
def test_no_field_can_add_a_header_or_a_part(text):
    post = parsed_postmark(
        Subject="s" + text,
        FromFull={"Name": text, "Email": "z" + text},
        Headers=[{"Name": "X-Note", "Value": text}, {"Name": "bad name" + text, "Value": "v"}],
        TextBody=text,
        HtmlBody="",
        Attachments=[{"Name": text, "ContentType": "a/b" + text, "ContentID": text, "Content": "AAAA"}],
    )
    message = email.message_from_bytes(post.parcel.raw)
    assert message.keys() == ["X-Note", "From", "Subject", "MIME-Version", "Content-Type"]
    assert [part["Bcc"] for part in message.walk()] == [None] * 3
    assert all(len(line) <= 998 and b"\0" not in line for line in post.parcel.raw.splitlines())


@pytest.mark.parametrize("encode", [url_encoded, multipart])
@given(fields=st.dictionaries(st.from_regex(r"[a-z-]{1,8}", fullmatch=True), st.binary(), min_size=1))
def test_forms_keep_their_bytes(encode, fields):
    assert {name: field.data for name, field in read_form(*encode(fields))} == fields


def test_a_large_url_encoded_field_keeps_its_bytes():
    data = bytes(range(256)) * 1000
    assert dict(read_form(*url_encoded({"a": data})))["a"].data == data


@pytest.mark.parametrize(
    "read, post, reason",
    [
        (read_sendgrid, (posts.sendgrid(b"x")[0], posts.sendgrid(LATIN_1_MAIL)[1][:-20]), "cut short"),
        (read_sendgrid, ("application/json", b"[]"), "not a form"),
        (read_sendgrid, posts.sendgrid(b""), "empty"),
        (read_sendgrid, posts.sendgrid(b"x", ["a@b"] * 1001), "1000 recipients"),
        (read_mailgun, (url_encoded({})[0], b"a&" * 2 * MAX_FIELDS), "fields"),
        (read_mailgun, url_encoded({"message-headers": HEADERS, "attachments": "[]"}), "forward"),
        (read_postmark, posts.postmark(b"x", RecordType="Bounce"), "not an inbound"),
        (read_postmark, ("", b"[" * 100_000), "not JSON"),
    ],
)
def test_a_malformed_post_is_named(read, post, reason):
    with pytest.raises(ProtocolError, match=reason):
        read(*post)


NAMES = [
    "Headers",
    "Name",
    "Value",
    "Attachments",
    "Content",
    "FromFull",
    "ToFull",
    "Email",
    "to",
    "attachment1",
]
any_json = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=6,
)


@given(
    any_json,
    st.sampled_from(["envelope", "charsets", "attachment-info", "message-headers", "content-id-map"]),
)
def test_any_json_gives_a_message_or_a_post_error(value, name):
    form = multipart(
        {"headers": "A: b", "message-headers": [], name: value}, [("attachment1", "f", "a/b", "x")]
    )
    event = "", posts.as_bytes({"Headers": []} | value if isinstance(value, dict) else value)
    for read, post in ((read_mailgun, form), (read_sendgrid, form), (read_postmark, event)):
        with contextlib.suppress(ProtocolError):
            assert b"MIME-Version: 1.0" in read(*post).parcel.raw


def test_a_retry_may_carry_its_first_signature():
    signed = posts.signature(age=8 * 3600)
    post = read_mailgun(*posts.mailgun(LATIN_1_MAIL, signed=signed), MAILGUN_KEY)
    assert post.signature.decode() == signed["signature"]


@pytest.mark.parametrize(
    "signed",
    [
        posts.signature(age=25 * 3600),
        posts.signature(key="another"),
        posts.signature() | {"token": "changed"},
        posts.signature() | {"signature": "é"},
        {},
    ],
)
def test_a_bad_signature_is_refused(signed):
    with pytest.raises(SignatureError):
        read_mailgun(*posts.mailgun(LATIN_1_MAIL, signed=signed), MAILGUN_KEY)
