"""The posts of Mailgun, SendGrid, Postmark and SES, raw or parsed, read as a message and its envelope."""

import base64
import hmac
import re
import time
from typing import Any, NamedTuple
from urllib.request import parse_http_list

from spamfilter.errors import ProtocolError
from spamfilter.mail.addresses import domain_of
from spamfilter.mail.assembly import HTML, PLAIN, Content, assemble, fields_in
from spamfilter.mail.headers import first_fields
from spamfilter.protocols.api import member, read_json, shaped, text_bytes
from spamfilter.protocols.webhooks.destinations import Parcel
from spamfilter.protocols.webhooks.form import Form, read_form
from spamfilter.users import MAX_RECIPIENTS

# A retry may carry its first signature, and Mailgun retries for eight hours.
MAX_SIGNATURE_AGE = 24 * 3600

_SES_SETUP_NOTICE, _SES_SETUP_ID = "Successfully validated SNS topic", "AMAZON_SES_SETUP_NOTIFICATION"


class SignatureError(ProtocolError):
    """A post is not signed with the admin's key."""


class Post(NamedTuple):
    parcel: Parcel
    authentication: str  # the provider's checks, as in Authentication-Results
    client: str | None = None
    provider_id: str = ""
    signature: bytes = b""  # only if it was verified


def read_mailgun(content_type: str, body: bytes, key: str | None = None) -> Post:
    form = Form(read_form(content_type, body))
    signature = _verified_signature(form, key) if key else b""
    if "body-mime" in form:
        raw = form.data("body-mime")
    elif "attachments" in form:
        raise ProtocolError("the route uses store(), which leaves out attachments: use forward()")
    elif "message-headers" in form:
        raw = from_mailgun(form)
    else:
        raise ProtocolError("the form has neither body-mime nor message-headers")
    recipients = parse_http_list(form.text("recipient"))
    parcel = _parcel(raw, form.text("sender"), recipients)
    return Post(parcel, of_mailgun(parcel), signature=signature)


def read_sendgrid(content_type: str, body: bytes) -> Post:
    form = Form(read_form(content_type, body))
    if "email" in form:
        raw = form.data("email")
    elif "headers" in form:
        raw = from_sendgrid(form)
    else:
        raise ProtocolError("the form has neither email nor headers")
    envelope = form.json("envelope", dict)
    recipients = [shaped(address, str, "a recipient") for address in member(envelope, "to", list)]
    parcel = _parcel(raw, member(envelope, "from", str), recipients)
    return Post(
        parcel,
        of_sendgrid(parcel, form.text("SPF"), form.text("dkim")),
        form.text("sender_ip") or None,
    )


def read_postmark(_content_type: str, body: bytes) -> Post:
    event = read_json(body, dict, "the post")
    if member(event, "RecordType", str) not in ("", "Inbound") or not event.keys() & {"RawEmail", "Headers"}:
        raise ProtocolError("the post is not an inbound message")
    headers = [(member(h, "Name", str), member(h, "Value", str)) for h in member(event, "Headers", list)]
    # Only a Return-Path in first place is Postmark's own.
    sender = headers[0][1] if headers and headers[0][0].lower() == "return-path" else ""
    raw = text_bytes(member(event, "RawEmail", str)) or from_postmark(event, headers)
    # To and Cc are the sender's to write, so they never decide where mail goes.
    parcel = _parcel(raw, sender, [member(event, "OriginalRecipient", str)])
    return Post(parcel, *of_postmark(parcel, headers), member(event, "MessageID", str))


def read_ses(message: str) -> Post | None:
    """From the message in an SNS notification. None if SES is only trying out the topic."""
    if message.startswith(_SES_SETUP_NOTICE):
        return None
    event = read_json(text_bytes(message), dict, "the notification")
    if member(event, "notificationType", str) != "Received":
        raise ProtocolError("the notification is not of received mail")
    mail, receipt = member(event, "mail", dict), member(event, "receipt", dict)
    action, provider_id = member(receipt, "action", dict), member(mail, "messageId", str)
    if not (raw := text_bytes(member(event, "content", str))):
        raise ProtocolError(
            f"the rule's {member(action, 'type', str)!r} action left out message {provider_id!r}: "
            "use the action that publishes to an SNS topic"
        )
    if provider_id == _SES_SETUP_ID:
        return None
    if member(action, "encoding", str).upper() == "BASE64":
        try:
            raw = base64.b64decode(b"".join(raw.split()), validate=True)
        except ValueError:
            raise ProtocolError("the content is not base64") from None
    recipients = [shaped(address, str, "a recipient") for address in member(receipt, "recipients", list)]
    parcel = _parcel(raw, member(mail, "source", str), recipients)
    verdicts = (
        member(member(receipt, f"{name}Verdict", dict), "status", str) for name in ("spf", "dkim", "dmarc")
    )
    return Post(parcel, *of_ses(parcel, *verdicts), provider_id)


def _verified_signature(form: Form, key: str) -> bytes:
    """Mailgun signs the time and a token, but not the message."""
    timestamp = form.data("timestamp")
    expected = hmac.new(text_bytes(key), timestamp + form.data("token"), "sha256").hexdigest().encode()
    if not hmac.compare_digest(expected, form.data("signature")):
        raise SignatureError("Mailgun's signature is wrong or missing")
    if not timestamp.isdigit() or abs(float(timestamp) - time.time()) > MAX_SIGNATURE_AGE:
        raise SignatureError("Mailgun's signature is over a day old")
    return expected


def _parcel(raw: bytes, sender: str, recipients: list[str]) -> Parcel:
    if not raw:
        raise ProtocolError("the message is empty")
    if len(recipients) > MAX_RECIPIENTS:
        raise ProtocolError(f"the message has more than {MAX_RECIPIENTS} recipients")
    return Parcel(raw, _bare(sender), tuple(dict.fromkeys(filter(None, map(_bare, recipients)))))


def _bare(address: str) -> str:
    return text_bytes(address).decode().strip().removeprefix("<").removesuffix(">")


def of_mailgun(parcel: Parcel) -> str:
    """Mailgun does not say whose signature it checked, so a pass shows nothing."""
    spf, dkim, author = first_fields(parcel.raw, "x-mailgun-spf", "x-mailgun-dkim-check-result", "from")
    return _spf(spf, parcel) + _dkim("fail", domain_of(author)) * (dkim.lower() == "fail")


def of_sendgrid(parcel: Parcel, spf: str, dkim: str) -> str:
    signatures = re.findall(r"@([\w.-]++) *+: *+(\w++)", dkim[:4096])
    return _spf(spf, parcel) + "".join(_dkim(result, domain) for domain, result in signatures)


def of_postmark(parcel: Parcel, headers: list[tuple[str, str]]) -> tuple[str, str | None]:
    """With the client's address. Only the topmost header of each name is Postmark's own."""
    topmost = {name.lower(): value for name, value in reversed(headers)}
    spf, author = topmost.get("received-spf", ""), domain_of(*first_fields(parcel.raw, "from"))
    is_signed = "DKIM_VALID_AU" in topmost.get("x-spam-tests", "")
    return _spf(spf, parcel) + _dkim("pass", author) * is_signed, _client(spf)


def of_ses(parcel: Parcel, spf: str, dkim: str, dmarc: str) -> tuple[str, str | None]:
    """With the client's address. SES does not say whose signature it checked, so a pass shows nothing."""
    received_spf, author = first_fields(parcel.raw, "received-spf", "from")
    spf, dkim, dmarc = (each.lower() if each in ("PASS", "FAIL") else "none" for each in (spf, dkim, dmarc))
    checks = f"dmarc={dmarc};" + _spf(spf, parcel) + _dkim("fail", domain_of(author)) * (dkim == "fail")
    return checks, _client(received_spf)


def _client(received_spf: str) -> str | None:
    found = re.search(r"client-ip=([\da-fA-F.:]++)", received_spf)
    return found[1] if found else None


def _spf(result: str, parcel: Parcel) -> str:
    word = re.match(r"\s*+(\w++)", result)
    return f"spf={word[1]} smtp.mailfrom={domain_of(parcel.sender)};" if word else ""


def _dkim(result: str, domain: str) -> str:
    return f"dkim={result} header.d={domain};"


def from_mailgun(form: Form) -> bytes:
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
        Content(field.data, field.content_type, field.filename, content_ids.get(name, ""))
        for name, field in form.attachments()
    ]
    plain = form.every("body-plain")
    # The sender may have written such an array as the text, so it is also kept as it came.
    attachments += [
        Content(value, "application/json", "text.json") for value in plain if _listed_parts(value)
    ]
    text, html = (
        b"\r\n".join(part for value in values for part in _listed_parts(value) or [value])
        for values in (plain, form.every("body-html"))
    )
    return assemble(headers, Content(text, PLAIN), Content(html, HTML), attachments)


def _listed_parts(value: bytes) -> list[bytes]:
    """The strings of a JSON array. Empty for anything else."""
    try:
        parts = read_json(value, list, "a body") if re.match(rb'\s*+\[\s*+"', value) else []
    except ProtocolError:
        return []
    return [text_bytes(part) for part in parts] if all(isinstance(part, str) for part in parts) else []


def from_sendgrid(form: Form) -> bytes:
    # The bodies are still in the sender's charset, so they are labelled, not converted.
    charsets = form.json("charsets", dict)
    text, html = (
        Content(form.data(name), f"text/{subtype}; charset={member(charsets, name, str) or 'utf-8'}")
        for name, subtype in (("text", "plain"), ("html", "html"))
    )
    described = form.json("attachment-info", dict)
    attachments = []
    for name, field in form.attachments():
        info = member(described, name, dict)
        content_type = member(info, "type", str) or field.content_type
        if charset := member(info, "charset", str):
            content_type += f"; charset={charset}"
        filename = member(info, "filename", str) or field.filename
        attachments.append(Content(field.data, content_type, filename, member(info, "content-id", str)))
    return assemble(fields_in(form.data("headers")), text, html, attachments)


def from_postmark(event: dict[str, Any], listed: list[tuple[str, str]]) -> bytes:
    separate = {
        "From": _mailboxes([event.get("FromFull")]) or member(event, "From", str),
        "To": _mailboxes(member(event, "ToFull", list)) or member(event, "To", str),
        "Cc": _mailboxes(member(event, "CcFull", list)) or member(event, "Cc", str),
        "Reply-To": member(event, "ReplyTo", str),
        "Subject": member(event, "Subject", str),
        "Date": member(event, "Date", str),
    }
    present = {name.lower() for name, _ in listed}
    headers = listed + [
        (name, value) for name, value in separate.items() if value and name.lower() not in present
    ]
    return assemble(
        [(text_bytes(name), text_bytes(value)) for name, value in headers],
        Content(text_bytes(member(event, "TextBody", str)), PLAIN),
        Content(text_bytes(member(event, "HtmlBody", str)), HTML),
        [_postmark_attachment(attachment) for attachment in member(event, "Attachments", list)],
    )


def _postmark_attachment(attachment: object) -> Content:
    try:
        data = base64.b64decode(member(attachment, "Content", str) or member(attachment, "Data", str))
    except ValueError:
        raise ProtocolError("an attachment is not base64") from None
    return Content(data, *(member(attachment, name, str) for name in ("ContentType", "Name", "ContentID")))


def _mailboxes(people: list[object]) -> str:
    written = []
    for person in people:
        name = re.sub(r'["\\]', r"\\\g<0>", member(person, "Name", str))
        if address := member(person, "Email", str):
            written.append(f'"{name}" <{address}>' if name else address)
    return ", ".join(written)
