"""Signing in. A session lives only in a cookie signed with the token, so every worker can check it."""

import hashlib
import secrets

from flask import request
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.wrappers import Response

COOKIE = "spamfilter_session"
LIFETIME_SECONDS = 12 * 3600


def start(response: Response, token: str) -> None:
    response.set_cookie(
        COOKIE,
        _signer(token).dumps(secrets.token_urlsafe()),
        httponly=True,
        samesite="Strict",
        # Believing the header is safe: it can only make the cookie stricter.
        secure=request.is_secure or request.headers.get("X-Forwarded-Proto") == "https",
    )


def end(response: Response) -> None:
    response.delete_cookie(COOKIE)


def form_key(token: str) -> str | None:
    """The secret that this session's forms must send back; None if the browser is not signed in."""
    try:
        return str(_signer(token).loads(request.cookies.get(COOKIE, ""), max_age=LIFETIME_SECONDS))
    except BadData:
        return None


def _signer(token: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(token, salt=COOKIE, signer_kwargs={"digest_method": hashlib.sha256})
