"""The posts of Mailgun, SendGrid, Postmark and SES, raw or parsed, read as a message and its envelope."""

import base64
import hmac
import json
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar
from urllib.request import parse_http_list

from spamfilter.delivery.parcel import Parcel
from spamfilter.errors import ProtocolError
from spamfilter.protocols.documents import text_bytes
from spamfilter.protocols.webhooks import results
from spamfilter.protocols.webhooks.assembly import Part, assemble
from spamfilter.protocols.webhooks.form import Field, read_form
from spamfilter.users import MAX_RECIPIENTS

# A retry may carry its first signature, and Mailgun retries for eight hours.
MAX_SIGNATURE_AGE = 24 * 3600

_TEXT, _HTML = "text/plain; charset=utf-8", "text/html; charset=utf-8"
_FIELD_END = re.compile(rb"\r?\n(?![ \t])")
_SES_SETUP_NOTICE, _SES_SETUP_ID = "Successfully validated SNS topic", "AMAZON_SES_SETUP_NOTIFICATION"
_Shape = TypeVar("_Shape")


class SignatureError(ProtocolError):
    """A post is not signed with the admin's key."""


class Post(NamedTuple):
    parcel: Parcel
    authentication: str  # the provider's checks, as in Authentication-Results
    client: str | None = None
    provider_id: str = ""
    signature: bytes = b""  # only if it was verified


def read_mailgun(content_type: str, body: bytes, key: str | None = None) -> Post:
    form = _Form(read_form(content_type, body))
    signature = _verified_signature(form, key) if key else b""
    if "body-mime" in form:
        raw = form.data("body-mime")
    elif "attachments" in form:
        raise ProtocolError("the route uses store(), which leaves out attachments: use forward()")
    elif "message-headers" in form:
        raw = _assemble_mailgun(form)
    else:
        raise ProtocolError("the form has neither body-mime nor message-headers")
    recipients = parse_http_list(form.text("recipient"))
    parcel = _parcel(raw, form.text("sender"), recipients)
    return Post(parcel, results.of_mailgun(parcel), signature=signature)


def read_sendgrid(content_type: str, body: bytes) -> Post:
    form = _Form(read_form(content_type, body))
    if "email" in form:
        raw = form.data("email")
    elif "headers" in form:
        raw = _assemble_sendgrid(form)
    else:
        raise ProtocolError("the form has neither email nor headers")
    envelope = form.json("envelope", dict)
    recipients = [_shaped(address, str, "a recipient") for address in _get(envelope, "to", list)]
    parcel = _parcel(raw, _get(envelope, "from", str), recipients)
    return Post(
        parcel,
        results.of_sendgrid(parcel, form.text("SPF"), form.text("dkim")),
        form.text("sender_ip") or None,
    )


def read_postmark(_content_type: str, body: bytes) -> Post:
    event = _json(body, dict, "the post")
    if _get(event, "RecordType", str) not in ("", "Inbound") or not event.keys() & {"RawEmail", "Headers"}:
        raise ProtocolError("the post is not an inbound message")
    headers = [(_get(h, "Name", str), _get(h, "Value", str)) for h in _get(event, "Headers", list)]
    # Only a Return-Path in first place is Postmark's own.
    sender = headers[0][1] if headers and headers[0][0].lower() == "return-path" else ""
    raw = text_bytes(_get(event, "RawEmail", str)) or _assemble_postmark(event, headers)
    # To and Cc are the sender's to write, so they never decide where mail goes.
    parcel = _parcel(raw, sender, [_get(event, "OriginalRecipient", str)])
    return Post(parcel, *results.of_postmark(parcel, headers), _get(event, "MessageID", str))


def read_ses(message: str) -> Post | None:
    """From the message in an SNS notification. None if SES is only trying out the topic."""
    if message.startswith(_SES_SETUP_NOTICE):
        return None
    event = _json(text_bytes(message), dict, "the notification")
    if _get(event, "notificationType", str) != "Received":
        raise ProtocolError("the notification is not of received mail")
    mail, receipt = _get(event, "mail", dict), _get(event, "receipt", dict)
    action, provider_id = _get(receipt, "action", dict), _get(mail, "messageId", str)
    if not (raw := text_bytes(_get(event, "content", str))):
        raise ProtocolError(
            f"the rule's {_get(action, 'type', str)!r} action left out message {provider_id!r}: "
            "use the action that publishes to an SNS topic"
        )
    if provider_id == _SES_SETUP_ID:
        return None
    if _get(action, "encoding", str).upper() == "BASE64":
        try:
            raw = base64.b64decode(b"".join(raw.split()), validate=True)
        except ValueError:
            raise ProtocolError("the content is not base64") from None
    recipients = [_shaped(address, str, "a recipient") for address in _get(receipt, "recipients", list)]
    parcel = _parcel(raw, _get(mail, "source", str), recipients)
    verdicts = (
        _get(_get(receipt, f"{name}Verdict", dict), "status", str) for name in ("spf", "dkim", "dmarc")
    )
    return Post(parcel, *results.of_ses(parcel, *verdicts), provider_id)


class _Form(dict[str, Field]):
    """By name, the last field of that name."""

    def __init__(self, fields: list[tuple[str, Field]]) -> None:
        super().__init__(fields)
        self._fields = fields

    def every(self, name: str) -> list[bytes]:
        return [field.data for each, field in self._fields if each == name]

    def data(self, name: str) -> bytes:
        return self[name].data if name in self else b""

    def text(self, name: str) -> str:
        return self.data(name).decode(errors="replace")

    def json(self, name: str, shape: type[_Shape]) -> _Shape:
        return _json(self.data(name) or b"null", shape, name)

    def attachments(self) -> Iterator[tuple[str, Field]]:
        return ((name, field) for name, field in self._fields if re.fullmatch(r"attachment-?\d+", name))


def _verified_signature(form: _Form, key: str) -> bytes:
    """Mailgun signs the time and a token, but not the message."""
    timestamp = form.data("timestamp")
    expected = hmac.new(text_bytes(key), timestamp + form.data("token"), "sha256").hexdigest().encode()
    if not hmac.compare_digest(expected, form.data("signature")):
        raise SignatureError("Mailgun's signature is wrong or missing")
    if not timestamp.isdigit() or abs(float(timestamp) - time.time()) > MAX_SIGNATURE_AGE:
        raise SignatureError("Mailgun's signature is over a day old")
    return expected


def _assemble_mailgun(form: _Form) -> bytes:
    headers = []
    for pair in form.json("message-headers", list):
        match pair:
            case [str(name), str(value)]:
                headers.append((text_bytes(name), text_bytes(value)))
            case [str(name), _] if name.lower().startswith("content-"):
                pass  # split into value and parameters; the new body brings its own
            case _:
                raise ProtocolError("message-headers is not a list of names and values")
    content_ids = {str(name): cid for cid, name in form.json("content-id-map", dict).items()}
    attachments = [
        Part(field.data, field.content_type, field.filename, content_ids.get(name, ""))
        for name, field in form.attachments()
    ]
    plain = form.every("body-plain")
    # The sender may have written such an array as the text, so it is also kept as it came.
    attachments += [Part(value, "application/json", "text.json") for value in plain if _listed_parts(value)]
    text, html = (
        b"\r\n".join(part for value in values for part in _listed_parts(value) or [value])
        for values in (plain, form.every("body-html"))
    )
    return assemble(headers, Part(text, _TEXT), Part(html, _HTML), attachments)


def _listed_parts(value: bytes) -> list[bytes]:
    """The strings of a JSON array. Empty for anything else."""
    try:
        parts = _json(value, list, "a body") if re.match(rb'\s*+\[\s*+"', value) else []
    except ProtocolError:
        return []
    return [text_bytes(part) for part in parts] if all(isinstance(part, str) for part in parts) else []


def _assemble_sendgrid(form: _Form) -> bytes:
    fields = (field.partition(b":") for field in _FIELD_END.split(form.data("headers")))
    headers = [(name.rstrip(), value) for name, colon, value in fields if colon]
    # The bodies are still in the sender's charset, so they are labelled, not converted.
    charsets = form.json("charsets", dict)
    text, html = (
        Part(form.data(name), f"text/{subtype}; charset={_get(charsets, name, str) or 'utf-8'}")
        for name, subtype in (("text", "plain"), ("html", "html"))
    )
    described = form.json("attachment-info", dict)
    attachments = []
    for name, field in form.attachments():
        info = _get(described, name, dict)
        content_type = _get(info, "type", str) or field.content_type
        if charset := _get(info, "charset", str):
            content_type += f"; charset={charset}"
        filename = _get(info, "filename", str) or field.filename
        attachments.append(Part(field.data, content_type, filename, _get(info, "content-id", str)))
    return assemble(headers, text, html, attachments)


def _assemble_postmark(event: dict[str, Any], listed: list[tuple[str, str]]) -> bytes:
    separate = {
        "From": _mailboxes([event.get("FromFull")]) or _get(event, "From", str),
        "To": _mailboxes(_get(event, "ToFull", list)) or _get(event, "To", str),
        "Cc": _mailboxes(_get(event, "CcFull", list)) or _get(event, "Cc", str),
        "Reply-To": _get(event, "ReplyTo", str),
        "Subject": _get(event, "Subject", str),
        "Date": _get(event, "Date", str),
    }
    present = {name.lower() for name, _ in listed}
    headers = listed + [
        (name, value) for name, value in separate.items() if value and name.lower() not in present
    ]
    return assemble(
        [(text_bytes(name), text_bytes(value)) for name, value in headers],
        Part(text_bytes(_get(event, "TextBody", str)), _TEXT),
        Part(text_bytes(_get(event, "HtmlBody", str)), _HTML),
        [_postmark_attachment(attachment) for attachment in _get(event, "Attachments", list)],
    )


def _postmark_attachment(attachment: object) -> Part:
    try:
        data = base64.b64decode(_get(attachment, "Content", str) or _get(attachment, "Data", str))
    except ValueError:
        raise ProtocolError("an attachment is not base64") from None
    return Part(data, *(_get(attachment, name, str) for name in ("ContentType", "Name", "ContentID")))


def _mailboxes(people: list[object]) -> str:
    written = []
    for person in people:
        name = re.sub(r'["\\]', r"\\\g<0>", _get(person, "Name", str))
        if address := _get(person, "Email", str):
            written.append(f'"{name}" <{address}>' if name else address)
    return ", ".join(written)


def _parcel(raw: bytes, sender: str, recipients: list[str]) -> Parcel:
    if not raw:
        raise ProtocolError("the message is empty")
    if len(recipients) > MAX_RECIPIENTS:
        raise ProtocolError(f"the message has more than {MAX_RECIPIENTS} recipients")
    return Parcel(raw, _bare(sender), tuple(dict.fromkeys(filter(None, map(_bare, recipients)))))


def _bare(address: str) -> str:
    return text_bytes(address).decode().strip().removeprefix("<").removesuffix(">")


def _json(data: bytes, shape: type[_Shape], what: str) -> _Shape:
    try:
        return _shaped(json.loads(data.decode(errors="replace"), strict=False), shape, what)
    except (ValueError, RecursionError):
        raise ProtocolError(f"{what} is not JSON") from None


def _get(container: object, name: str, shape: type[_Shape]) -> _Shape:
    return _shaped(_shaped(container, dict, f"what holds {name}").get(name), shape, name)


def _shaped(value: object, shape: type[_Shape], what: str) -> _Shape:
    """A JSON value of the expected type. One that is missing or null is empty."""
    if value is None:
        return shape()
    if not isinstance(value, shape):
        raise ProtocolError(f"{what} has the wrong JSON type")
    return value
