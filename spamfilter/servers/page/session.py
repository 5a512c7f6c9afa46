"""Signing in. A session lives only in a cookie signed with the token, so every worker can check it."""

import hashlib
import secrets

from flask import after_this_request, request
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.wrappers import Response

COOKIE = "spamfilter_session"
LIFETIME_SECONDS = 12 * 3600
_NOTICE, _NOTICE_SECONDS, _LONGEST_NOTICE = "spamfilter_notice", 60, 500


def start(response: Response, token: str) -> None:
    _set(response, COOKIE, secrets.token_urlsafe(), token)


def end(response: Response) -> None:
    response.delete_cookie(COOKIE)


def form_key(token: str) -> str | None:
    """The secret that this session's forms must send back; None if the browser is not signed in."""
    return _get(COOKIE, token, LIFETIME_SECONDS)


def leave_notice(response: Response, token: str, text: str) -> None:
    """For the next page alone. In its address, a reload or a bookmark would show it again."""
    _set(response, _NOTICE, text[:_LONGEST_NOTICE], token)


def take_notice(token: str) -> str | None:
    if _NOTICE in request.cookies:
        after_this_request(_without_notice)
    return _get(_NOTICE, token, _NOTICE_SECONDS)


def _without_notice(response: Response) -> Response:
    response.delete_cookie(_NOTICE)
    return response


def _set(response: Response, name: str, text: str, token: str) -> None:
    # Believing the header is safe: it can only make the cookie stricter.
    is_secure = request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"
    response.set_cookie(
        name, _signer(name, token).dumps(text), httponly=True, samesite="Strict", secure=is_secure
    )


def _get(name: str, token: str, seconds: int) -> str | None:
    try:
        return str(_signer(name, token).loads(request.cookies.get(name, ""), max_age=seconds))
    except BadData:
        return None


def _signer(name: str, token: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(token, salt=name, signer_kwargs={"digest_method": hashlib.sha256})
