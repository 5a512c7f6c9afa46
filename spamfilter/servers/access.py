"""Who may use the HTTP routes. Each check reads the current request."""

import base64
import binascii
import hmac

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, HTTPException, Unauthorized

from spamfilter.servers.config import ServerConfig, is_local
from spamfilter.servers.context import context


def same_secret(given: str, secret: str | None) -> bool:
    """Compares in constant time. Nothing matches a secret that is not set."""
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), (secret or "").encode())


def require_token() -> None:
    """For whatever changes the filter: no address stands in for the token."""
    token = context().config.token
    if token is None:
        raise Forbidden("Learning needs a token. Start the service with SPAMFILTER_TOKEN or --token-file.")
    if not same_secret(_offered_token(request.environ), token):
        raise _unauthorized()


def require_access() -> None:
    """For scoring and metrics."""
    if error := refusal(context().config, request.environ):
        raise error


def has_access() -> bool:
    return refusal(context().config, request.environ) is None


def refusal(config: ServerConfig, environ: dict[str, str]) -> HTTPException | None:
    if config.token and same_secret(_offered_token(environ), config.token):
        return None
    peer = environ.get("REMOTE_ADDR", "")
    # Behind a proxy every client is local, so once there is a token, being local is not enough.
    is_proxied = "HTTP_X_FORWARDED_FOR" in environ or "HTTP_FORWARDED" in environ
    if not ((config.token is None and is_local(peer) and not is_proxied) or config.allows(peer)):
        return _unauthorized() if config.token else Forbidden("This address is not on an allowed network.")
    if "HTTP_ORIGIN" in environ:
        # Only browsers send this, and any site can make a browser post to a trusted address.
        return Forbidden("A request from a web page needs the token.")
    return None


def _offered_token(environ: dict[str, str]) -> str:
    """From Bearer or Basic credentials (any user name), or from the header that Rspamd's clients send."""
    scheme, _, credentials = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(credentials.encode(errors="replace")).decode("latin-1").partition(":")[2]
        except binascii.Error:
            return ""
    return environ.get("HTTP_PASSWORD", "")


def _unauthorized() -> Unauthorized:
    return Unauthorized(
        "Send the token as 'Authorization: Bearer TOKEN'.", www_authenticate=WWWAuthenticate("Bearer")
    )
