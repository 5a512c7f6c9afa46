"""Who may use the service."""

import hmac

from werkzeug.datastructures import Authorization, WWWAuthenticate
from werkzeug.exceptions import Forbidden, HTTPException, Unauthorized

from spamfilter.config import Config
from spamfilter.loopback import is_local, parse_ip
from spamfilter.servers.exchange import Environ
from spamfilter.servers.service import Service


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
