"""Putting together a message that a webhook provider or Outlook took apart.

The same pieces always give the same bytes, because a retry is recognised by them. No piece can add
a header or a part: line breaks leave header values, and a boundary is a hash of what it encloses.
The `email` package fails on an attached message with 8-bit text, and takes three times as long for 25 MB.
"""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote

from spamfilter.mail.message import as_raw

PLAIN, HTML = "text/plain; charset=utf-8", "text/html; charset=utf-8"
_HEADER_NAME = re.compile(rb"[!-9;-~]{1,76}")
_LINE_BREAKS = re.compile(rb"[\r\n\0]+[ \t]?")
_LINE = re.compile(rb".{1,900}\Z|.{1,900}(?= [^ ])|.{1,900}", re.DOTALL)
_TOKEN = r"[\w.+-]{1,127}"
_MEDIA_TYPE = re.compile(rf"(?!multipart/){_TOKEN}/{_TOKEN}", re.ASCII)
_CHARSET = re.compile(rf"charset=\"?({_TOKEN})", re.ASCII)
_PLAIN_FILENAME = re.compile(r"[ !#-\[\]-~]*")
_CONTENT_ID_LINK = re.compile(rb"cid:([^\s\"'<>)]+)")
_OLD_BODY_HEADERS = {
    b"content-disposition", b"content-length", b"content-md5",
    b"content-transfer-encoding", b"content-type", b"mime-version",
}  # fmt: skip


class Content(NamedTuple):
    data: bytes
    content_type: str
    filename: str | None = None
    content_id: str = ""


def fields_in(head: bytes) -> list[tuple[bytes, bytes]]:
    fields = (field.partition(b":") for field in re.split(rb"\r?\n(?![ \t])", head))
    return [(name.rstrip(), value) for name, colon, value in fields if colon]


def assemble(
    headers: Iterable[tuple[bytes, bytes]], text: Content, html: Content, attachments: Sequence[Content]
) -> bytes:
    linked = set(_CONTENT_ID_LINK.findall(html.data))
    inline: list[bytes] = []
    attached: list[bytes] = []
    for part in attachments:
        if as_raw(part.content_id.strip("<>")) in linked:
            inline.append(_leaf(part, "inline"))
        else:
            attached.append(_leaf(part, "attachment"))
    versions = [_leaf(text)] if text.data or not html.data else []
    if html.data:
        versions.append(_group("related", [_leaf(html), *inline]))
    kept = (
        _header(name, value)
        for name, value in headers
        if _HEADER_NAME.fullmatch(name) and name.lower() not in _OLD_BODY_HEADERS
    )
    body = _group("mixed", [_group("alternative", versions), *attached])
    return b"".join([*kept, b"MIME-Version: 1.0\r\n", body])


def _header(name: bytes, value: bytes) -> bytes:
    first, *rest = _LINE.findall(_LINE_BREAKS.sub(b" ", value).strip()) or [b""]
    folded = [line if line.startswith(b" ") else b" " + line for line in rest if line.strip()]
    return b"\r\n".join([name + b": " + first, *folded, b""])


def _leaf(part: Content, disposition: str = "") -> bytes:
    declared = part.content_type.lower()
    found = _MEDIA_TYPE.match(declared)
    media_type = found[0] if found else "application/octet-stream"
    charset = _CHARSET.search(declared)
    head = _header(b"Content-Type", as_raw(f"{media_type}; charset={charset[1]}" if charset else media_type))
    if disposition:
        head += _header(b"Content-Disposition", as_raw(disposition + _filename_parameter(part.filename)))
    if content_id := part.content_id.strip("<>"):
        head += _header(b"Content-ID", as_raw(f"<{content_id}>"))
    if media_type.startswith("message/"):  # MIME forbids base64 here
        return head + b"Content-Transfer-Encoding: 8bit\r\n\r\n" + part.data
    encoded = base64.encodebytes(part.data).replace(b"\n", b"\r\n")
    return head + b"Content-Transfer-Encoding: base64\r\n\r\n" + encoded


def _filename_parameter(filename: str | None) -> str:
    if not filename:
        return ""
    # The end holds the extension, and this much fits a header line however it is escaped.
    name = as_raw(filename)[-255:].decode(errors="ignore")
    return (
        f'; filename="{name}"' if _PLAIN_FILENAME.fullmatch(name) else f"; filename*=utf-8''{quote(name, '')}"
    )


def _group(subtype: str, parts: list[bytes]) -> bytes:
    if len(parts) == 1:
        return parts[0]
    boundary = hashlib.sha256(b"".join(parts)).hexdigest()[:40].encode()
    head = b'Content-Type: multipart/%s; boundary="%s"\r\n' % (subtype.encode(), boundary)
    return (b"\r\n--%s\r\n" % boundary).join([head, *parts]) + b"\r\n--%s--\r\n" % boundary
