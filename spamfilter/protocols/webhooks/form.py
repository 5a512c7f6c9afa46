"""HTML forms read as bytes. Flask's parser decodes each field as UTF-8, which damages mail that is not."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote_to_bytes

from multipart import MultipartError, MultipartParser, parse_options_header

from spamfilter.errors import ProtocolError
from spamfilter.protocols.api import Shape, read_json

MAX_FIELDS = 10_000
_WHOLE_ESCAPES = re.compile(rb".{1,65536}[^%]*", re.DOTALL)


class Field(NamedTuple):
    data: bytes
    filename: str | None = None
    content_type: str = ""


def read_form(content_type: str, body: bytes) -> list[tuple[str, Field]]:
    """The fields with their names, which may repeat."""
    kind, options = parse_options_header(content_type)
    if kind.lower() == "application/x-www-form-urlencoded":
        return list(_url_encoded(body))
    if kind.lower() == "multipart/form-data" and options.get("boundary"):
        return list(_multipart(body, options["boundary"]))
    raise ProtocolError("the post is not a form")


def _url_encoded(body: bytes) -> Iterator[tuple[str, Field]]:
    if body.count(b"&") > MAX_FIELDS:
        raise ProtocolError(f"the form has more than {MAX_FIELDS} fields")
    for name, _, value in (pair.partition(b"=") for pair in body.split(b"&")):
        yield _unquote(name).decode(errors="replace"), Field(_unquote(value))


def _unquote(text: bytes) -> bytes:
    # In pieces, because unquote_to_bytes holds an object for each escape.
    pieces = _WHOLE_ESCAPES.finditer(text.replace(b"+", b" "))
    return b"".join(unquote_to_bytes(piece[0]) for piece in pieces)


def _multipart(body: bytes, boundary: str) -> Iterator[tuple[str, Field]]:
    limits: dict[str, Any] = {"part_limit": MAX_FIELDS, "spool_limit": len(body), "memory_limit": len(body)}
    try:
        # A file's name need not be UTF-8, and Latin-1 carries any bytes through.
        for part in MultipartParser(
            io.BytesIO(body), boundary, charset="latin-1", headersize_limit=2**14, **limits
        ):
            name = part.filename and part.filename.encode("latin-1", "replace").decode(errors="replace")
            yield part.name, Field(part.raw, name, part.headers.get("Content-Type", ""))
    except MultipartError as error:
        raise ProtocolError(f"the form is cut short, malformed or over {MAX_FIELDS} fields") from error


class Form(dict[str, Field]):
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

    def json(self, name: str, shape: type[Shape]) -> Shape:
        return read_json(self.data(name) or b"null", shape, name)

    def attachments(self) -> Iterator[tuple[str, Field]]:
        return ((name, field) for name, field in self._fields if re.fullmatch(r"attachment-?\d+", name))
