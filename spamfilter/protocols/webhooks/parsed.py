"""Where each provider puts the pieces of a message that it has taken apart."""

import base64
import re
from typing import Any

from spamfilter.errors import ProtocolError
from spamfilter.protocols.documents import member, read_json, text_bytes
from spamfilter.protocols.webhooks.assembly import Part, assemble
from spamfilter.protocols.webhooks.form import Form

_TEXT, _HTML = "text/plain; charset=utf-8", "text/html; charset=utf-8"
_FIELD_END = re.compile(rb"\r?\n(?![ \t])")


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
        parts = read_json(value, list, "a body") if re.match(rb'\s*+\[\s*+"', value) else []
    except ProtocolError:
        return []
    return [text_bytes(part) for part in parts] if all(isinstance(part, str) for part in parts) else []


def from_sendgrid(form: Form) -> bytes:
    fields = (field.partition(b":") for field in _FIELD_END.split(form.data("headers")))
    headers = [(name.rstrip(), value) for name, colon, value in fields if colon]
    # The bodies are still in the sender's charset, so they are labelled, not converted.
    charsets = form.json("charsets", dict)
    text, html = (
        Part(form.data(name), f"text/{subtype}; charset={member(charsets, name, str) or 'utf-8'}")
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
        attachments.append(Part(field.data, content_type, filename, member(info, "content-id", str)))
    return assemble(headers, text, html, attachments)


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
        Part(text_bytes(member(event, "TextBody", str)), _TEXT),
        Part(text_bytes(member(event, "HtmlBody", str)), _HTML),
        [_postmark_attachment(attachment) for attachment in member(event, "Attachments", list)],
    )


def _postmark_attachment(attachment: object) -> Part:
    try:
        data = base64.b64decode(member(attachment, "Content", str) or member(attachment, "Data", str))
    except ValueError:
        raise ProtocolError("an attachment is not base64") from None
    return Part(data, *(member(attachment, name, str) for name in ("ContentType", "Name", "ContentID")))


def _mailboxes(people: list[object]) -> str:
    written = []
    for person in people:
        name = re.sub(r'["\\]', r"\\\g<0>", member(person, "Name", str))
        if address := member(person, "Email", str):
            written.append(f'"{name}" <{address}>' if name else address)
    return ", ".join(written)
