"""A request's body as bytes, whatever its Content-Type claims; and an error as a reply."""

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import parse_qsl

from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, UnsupportedMediaType
from werkzeug.wsgi import get_content_length, get_input_stream

from spamfilter.errors import ProtocolError, SourceError, SpamFilterError
from spamfilter.servers.service import UNEXPLAINED_FAULT, Service
from spamfilter.sources.formats import HEAD_BYTES, STORED_STARTS, Kind, kind_of
from spamfilter.sources.stored import as_mail

Environ = dict[str, Any]
Reply = tuple[int, list[tuple[str, str]], bytes]
JSON = [("Content-Type", "application/json")]
_JSON_FIELDS = re.compile(rb'\s*+[{\[]\s*+\{?\s*+"\w++"\s*+:')
_FORM = re.compile(rb"[\w.%-]++=|--\S++\s++(?i:content-disposition: form-data)|" + _JSON_FIELDS.pattern)
_TEXT_KINDS, _DOCUMENTS = (Kind.MBOX, Kind.EMLX, Kind.TEXT, Kind.TABLE), (b"%PDF-", b"{\\rtf")
_JSON_TYPE = re.compile(r"\s*application/(?:[^;]*\+)?json\s*(?:;|$)", re.IGNORECASE)


def read_body(service: Service, environ: Environ, may_cut: bool = False) -> bytes:
    """With `may_cut`, a body past the limit comes as its start, one byte longer than the limit."""
    if environ.get("HTTP_CONTENT_ENCODING", "identity").lower() not in ("identity", "zstd"):
        raise UnsupportedMediaType("Send the body without a Content-Encoding.")
    limit, stream = service.config.max_bytes, environ["wsgi.input"]
    is_held = isinstance(stream, io.BytesIO) and "wsgi.input_terminated" in environ
    if is_held or may_cut or (get_content_length(environ) or 0) <= limit:
        body: bytes = stream.read() if is_held else b"".join(_pieces(get_input_stream(environ), limit + 1))
        if may_cut or len(body) <= limit:
            return body
    raise RequestEntityTooLarge(f"The request is over the limit of {service.config.max_size} MB.")


def _pieces(stream: IO[bytes], room: int) -> Iterator[bytes]:
    while room and (piece := stream.read(min(room, 1 << 16))):
        room -= len(piece)
        yield piece


def posted_mail(service: Service, environ: Environ, body: bytes) -> bytes:
    """A message or plain text. curl labels any body a form, so only what is in it can show that it is one."""
    raw, kind = uploaded(service, body), environ.get("CONTENT_TYPE", "").lower()
    head = raw[:HEAD_BYTES]
    if (_FORM if "form" in kind else _JSON_FIELDS).match(head):
        raise BadRequest(
            "Send the message itself, with curl as --data-binary @FILE, or JSON as application/json."
        )
    if (found := kind_of(head, "")) is not Kind.MAIL and (
        found not in _TEXT_KINDS or head.startswith(_DOCUMENTS)
    ):
        raise BadRequest("The body is a file of another kind, and not a message.")
    return raw


def uploaded(service: Service, body: bytes) -> bytes:
    if not body or body.isspace():
        raise BadRequest("The body is empty. Send the message, with curl as --data-binary @FILE.")
    try:
        return as_mail(body, service.config.max_bytes) if body.startswith(STORED_STARTS) else body
    except SourceError as error:
        raise BadRequest(f"The file cannot be read: {error}.") from None


def query_of(environ: Environ) -> list[tuple[str, str]]:
    """A plus stays a plus: it is part of many addresses, and a blank of none."""
    return parse_qsl(query.replace("+", "%2B"), True) if (query := environ.get("QUERY_STRING")) else []


def is_json(environ: Environ) -> bool:
    return bool(_JSON_TYPE.match(environ.get("CONTENT_TYPE", "")))


def error_reply(service: Service, error: Exception) -> Reply:
    """A fault of ours is a 503, because mail servers and providers try that again."""
    status, reason, headers = 400, str(error), JSON
    if isinstance(error, HTTPException):
        status, reason = error.code or 500, str(error.description)
        headers = JSON + [header for header in error.get_headers() if header[0] != "Content-Type"]
    elif not isinstance(error, ProtocolError):
        service.fault("http", error)
        status, reason = 503, reason if isinstance(error, SpamFilterError) else UNEXPLAINED_FAULT
    return status, headers, json.dumps({"error": reason}).encode() + b"\n"
