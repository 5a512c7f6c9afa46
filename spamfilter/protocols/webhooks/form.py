"""HTML forms read as bytes. Flask's parser decodes each field as UTF-8, which damages mail that is not."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from werkzeug.http import parse_options_header

from spamfilter.protocols.errors import ProtocolError

MAX_FIELDS = 10_000
_MAX_PART_HEADER_BYTES = 16_384
_PART_HEADER = re.compile(r"^(content-disposition|content-type):(.*)", re.IGNORECASE | re.MULTILINE)
_WHOLE_ESCAPES = re.compile(rb".{1,65536}[^%]*", re.DOTALL)


class Field(NamedTuple):
    data: bytes
    filename: str | None = None
    content_type: str = ""


def read_form(content_type: str, body: bytes) -> dict[str, Field]:
    """The fields by name. Of several with one name, the last counts."""
    kind, options = parse_options_header(content_type)
    if kind.lower() == "application/x-www-form-urlencoded":
        return dict(_url_encoded(body))
    if kind.lower() == "multipart/form-data" and options.get("boundary"):
        return dict(_multipart(body, options["boundary"].encode()))
    raise ProtocolError("the post is not a form")


def _split(body: bytes, separator: bytes) -> list[bytes]:
    pieces = body.split(separator, MAX_FIELDS + 2)
    if len(pieces) > MAX_FIELDS + 2:
        raise ProtocolError(f"the form has more than {MAX_FIELDS} fields")
    return pieces


def _url_encoded(body: bytes) -> Iterator[tuple[str, Field]]:
    for pair in _split(body, b"&"):
        name, _, value = pair.partition(b"=")
        yield _unquote(name).decode(errors="replace"), Field(_unquote(value))


def _unquote(text: bytes) -> bytes:
    # In pieces, because unquote_to_bytes holds an object for each escape.
    pieces = _WHOLE_ESCAPES.finditer(text.replace(b"+", b" "))
    return b"".join(unquote_to_bytes(piece[0]) for piece in pieces)


def _multipart(body: bytes, boundary: bytes) -> Iterator[tuple[str, Field]]:
    parts = _split(b"\r\n" + body, b"\r\n--" + boundary)[1:]
    if not parts or not parts.pop().startswith(b"--"):
        raise ProtocolError("the form is cut short")
    for part in parts:
        head, _, data = part.partition(b"\r\n\r\n")
        text = head[:_MAX_PART_HEADER_BYTES].decode(errors="replace")
        headers = {name.lower(): value.strip() for name, value in _PART_HEADER.findall(text)}
        _, options = parse_options_header(headers.get("content-disposition"))
        if "name" not in options:
            raise ProtocolError("a form field has no name")
        yield options["name"], Field(data, options.get("filename"), headers.get("content-type", ""))
