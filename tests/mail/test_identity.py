import base64

from hypothesis import given

from spamfilter.mail.identity import attached_messages, identity, slim
from spamfilter.mail.parse import parse
from tests.building import HEAD, mail, multipart, part
from tests.mail.test_parse import damaged_mail


def with_attachment(content):
    return multipart(part("See the file"), part(base64.b64encode(content), "application/pdf", "base64"))


def test_the_route_does_not_change_a_message():
    sent = mail("Grüße\nFrom here on\n")
    delivered = (
        b"Return-Path: <a@example.org>\nReceived: by mx\nX-Spam-Flag: YES\nMessage-ID: <1@mx>\n"
        + mail(
            "Gr=C3=BC=C3=9Fe\n>From here on\n\n",
            encoding="quoted-printable",
            head=HEAD.replace(b"Notes", b"[SPAM] Notes"),
        )
    )
    assert identity(delivered.replace(b"\n", b"\r\n")) == identity(sent)


def test_sender_subject_text_and_attachments_each_tell_messages_apart():
    raws = [
        mail("one"),
        mail("two"),
        mail("one").replace(b"Notes", b"News"),
        mail("one").replace(b"example.org", b"example.net"),
        with_attachment(b"one"),
        with_attachment(b"two"),
    ]
    assert len({identity(b"Message-ID: <same@example.org>\n" + raw) for raw in raws}) == len(raws)


def test_slim_drops_attachment_bodies_only():
    raw = with_attachment(b"private contents")
    assert base64.b64encode(b"private contents") not in slim(raw)
    assert (identity(slim(raw)), parse(slim(raw)), slim(slim(raw))) == (identity(raw), parse(raw), slim(raw))


@given(damaged_mail)
def test_slim_keeps_the_identity_of_damaged_mail(raw):
    assert identity(slim(raw)) == identity(raw)


def test_attached_messages():
    first, second = mail("one"), multipart(part(mail("inner"), "message/rfc822"), boundary="c")
    forward = multipart(part("Two for you"), part(first, "message/rfc822"), part(second, "message/rfc822"))
    assert attached_messages(forward) == [first, second]
