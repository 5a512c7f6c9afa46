"""Outlook's .msg files as ordinary mail."""

import base64
import re

from spamfilter.patterns import lazy_pattern

OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_BODY_HEADERS = lazy_pattern(r"^(?:content-|mime-version).*\n(?:[ \t].*\n)*", re.IGNORECASE | re.MULTILINE)
_TRANSPORT_HEADERS = 0x007D


def from_outlook(data: bytes) -> bytes:
    """Raises anything at all for a file that is not one."""
    from oxmsg import Message

    message = Message.load(data)
    head = (message.properties.str_prop_value(_TRANSPORT_HEADERS) or "").replace("\r\n", "\n").strip()
    if not head:  # it never travelled
        recipients = ", ".join(recipient.email_address for recipient in message.recipients)
        fields = {"From": message.sender or "", "To": recipients, "Subject": message.subject}
        head = "\n".join(f"{name}: {' '.join(value.split())}" for name, value in fields.items())
    versions = [
        _part(f"text/{kind}; charset=utf-8", text.encode(errors="replace"))
        for kind, text in (("plain", message.body), ("html", message.html_body))
        if text
    ]
    files = [
        _part(f'{each.mime_type}; name="{each.file_name}"', each.file_bytes or b"", "attachment")
        for each in message.attachments
    ]
    body = _multipart("mixed", [_multipart("alternative", versions or [b"\n"]), *files])
    return _BODY_HEADERS.sub("", f"{head}\n").encode(errors="replace") + b"MIME-Version: 1.0\n" + body


def _part(kind: str, data: bytes, disposition: str = "inline") -> bytes:
    head = f"Content-Type: {' '.join(kind.split())}\nContent-Disposition: {disposition}\n"
    return head.encode(errors="replace") + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(data)


def _multipart(subtype: str, parts: list[bytes]) -> bytes:
    """Base64 has no hyphens, so any boundary is safe."""
    line, head = f"\n--={subtype}".encode(), f'Content-Type: multipart/{subtype}; boundary="={subtype}"\n'
    return parts[0] if len(parts) == 1 else (line + b"\n").join([head.encode(), *parts]) + line + b"--\n"
