"""A request's body as bytes, whatever its Content-Type claims; and an error as a reply."""

import io
import json
import re
from typing import Any
from urllib.parse import parse_qsl

from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, UnsupportedMediaType
from werkzeug.wsgi import get_content_length, get_input_stream

from spamfilter.errors import ProtocolError, SourceError, SpamFilterError
from spamfilter.servers.service import UNEXPLAINED_FAULT, Service
from spamfilter.sources.formats import STORED_STARTS
from spamfilter.sources.stored import as_mail

Environ = dict[str, Any]
Reply = tuple[int, list[tuple[str, str]], bytes]
JSON = [("Content-Type", "application/json")]
_JSON_TYPE = re.compile(r"\s*application/(?:[^;]*\+)?json\s*(?:;|$)", re.IGNORECASE)


def read_body(service: Service, environ: Environ) -> bytes:
    if environ.get("HTTP_CONTENT_ENCODING", "identity").lower() not in ("identity", "zstd"):
        raise UnsupportedMediaType("Send the body without a Content-Encoding.")
    limit, stream = service.config.max_bytes, environ["wsgi.input"]
    is_held = isinstance(stream, io.BytesIO) and "wsgi.input_terminated" in environ
    if is_held or (get_content_length(environ) or 0) <= limit:
        # Werkzeug silently cuts a chunked body at its limit, so let it read one byte more.
        body: bytes = (stream if is_held else get_input_stream(environ, max_content_length=limit + 1)).read()
        if len(body) <= limit:
            return body
    raise RequestEntityTooLarge(f"The request is over the limit of {service.config.max_size} MB.")


def uploaded(service: Service, body: bytes) -> bytes:
    if not body:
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
