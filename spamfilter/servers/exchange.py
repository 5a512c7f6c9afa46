"""What every HTTP route needs: who may ask, the body whatever its Content-Type claims, and errors as JSON."""

import hmac
import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import parse_qsl

from werkzeug.datastructures import Authorization, WWWAuthenticate
from werkzeug.exceptions import (
    BadRequest,
    Forbidden,
    HTTPException,
    RequestEntityTooLarge,
    Unauthorized,
    UnsupportedMediaType,
)
from werkzeug.wsgi import get_content_length, get_input_stream

from spamfilter.config import Config
from spamfilter.errors import ProtocolError, SourceError, SpamFilterError
from spamfilter.networks import is_local, parse_ip
from spamfilter.servers.service import UNEXPLAINED_FAULT, Service
from spamfilter.sources.formats import HEAD_BYTES, STORED_STARTS, Kind, as_mail, kind_of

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


def same_secret(given: str, secret: str | None) -> bool:
    """Compares in constant time. Nothing matches a secret that is not set."""
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), (secret or "").encode())


def is_allowed(config: Config, peer: str) -> bool:
    """Whether the admin listed this client's network."""
    address = parse_ip(peer)
    return address is not None and any(address in network for network in config.allow)


def require_token(service: Service, environ: Environ) -> None:
    """For whatever changes the filter: no address stands in for the token."""
    if service.token is None:
        raise Forbidden("Learning needs a token. Start the service with SPAMFILTER_TOKEN or --token-file.")
    if not same_secret(_offered_token(environ), service.token):
        raise _unauthorized()


def require_access(service: Service, environ: Environ) -> None:
    """For scoring and metrics."""
    if error := refusal(service, environ):
        raise error


def refusal(service: Service, environ: Environ) -> HTTPException | None:
    if service.token and same_secret(_offered_token(environ), service.token):
        return None
    peer = environ.get("REMOTE_ADDR", "")
    # Behind a proxy every client is local, so once there is a token, being local is not enough.
    is_proxied = "HTTP_X_FORWARDED_FOR" in environ or "HTTP_FORWARDED" in environ
    if not (
        (service.token is None and is_local(peer) and not is_proxied) or is_allowed(service.config, peer)
    ):
        return _unauthorized() if service.token else Forbidden("This address is not on an allowed network.")
    # Only browsers send this, and any site can make a browser post to a trusted address.
    return Forbidden("A request from a web page needs the token.") if "HTTP_ORIGIN" in environ else None


def _offered_token(environ: Environ) -> str:
    """From Bearer or Basic credentials (any user name), or from the header that Rspamd's clients send."""
    scheme, _, credentials = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    basic = scheme.lower() == "basic" and Authorization.from_header(f"Basic {credentials}")
    offered = basic.password if basic else credentials if scheme.lower() == "bearer" else None
    return str(offered or environ.get("HTTP_PASSWORD", "")).strip()


def _unauthorized() -> Unauthorized:
    return Unauthorized("Send the token as 'Authorization: Bearer TOKEN'.", None, WWWAuthenticate("Bearer"))
