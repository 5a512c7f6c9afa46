"""The page's routes, and the checks that stand before them."""

import hashlib
import secrets
import time
from functools import partial

from flask import Blueprint, Flask, request, send_from_directory, session
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, RequestEntityTooLarge
from werkzeug.utils import import_string
from werkzeug.wrappers import Response

from spamfilter.config import MEGABYTE
from spamfilter.errors import (
    ConfigError,
    ModelError,
    ProtocolError,
    SourceError,
    SpamFilterError,
    TrainingError,
)
from spamfilter.servers.exchange import same_secret
from spamfilter.servers.monitoring import log
from spamfilter.servers.page.forms import MOST_FIELD_BYTES, VIA, go_to, render
from spamfilter.servers.service import UNEXPLAINED_FAULT, current_service
from spamfilter.training.report import TEMPLATES

blueprint = Blueprint("page", __name__, static_folder="static", static_url_path="/page/static")

SESSION_SECONDS = 12 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_MOST_SIGN_IN_BYTES = 16 * 1024
_MESSAGE_ID = "<int(max=18446744073709551615):message_id>"
_ROUTES = (
    ("GET", "/", "home.home"),
    ("POST", "/page/score", "checking.score"),
    ("POST", "/page/teach", "checking.teach"),
    ("GET", "/page/verdicts/<int(max=9223372036854775807):entry>", "checking.open_verdict"),
    ("GET", "/page/verdicts", "lists.verdicts"),
    ("POST", "/page/verdicts", "lists.overturn"),
    ("GET", "/page/rules", "lists.rules"),
    ("POST", "/page/rules/add", "lists.add_rule"),
    ("POST", "/page/rules/remove", "lists.remove_rules"),
    ("GET", "/page/corrections", "lists.corrections"),
    ("POST", "/page/corrections/undo", "lists.undo"),
    ("POST", f"/page/forget/{_MESSAGE_ID}", "lists.forget"),
    ("POST", f"/page/relabel/{_MESSAGE_ID}", "home.relabel"),
    ("POST", "/page/tune", "home.tune"),
    ("POST", "/page/rollback", "home.rollback"),
)


class Sessions(SecureCookieSessionInterface):
    """A session lives only in a cookie that is signed with the token, so every worker can check it."""

    digest_method = staticmethod(hashlib.sha256)

    def get_cookie_secure(self, app: Flask) -> bool:
        # Believing the header is safe: it can only make the cookie stricter.
        return request.is_secure or request.headers.get("X-Forwarded-Proto") == "https"


@blueprint.before_request
def _check_access() -> ResponseReturnValue | None:
    if request.endpoint in ("page.static", "page.theme"):
        return None
    if current_service().token is None:
        return render("no_token.html"), 403
    is_post = request.method == "POST"
    if is_post and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise Forbidden("That request came from another site, so nothing was done.")
    if request.endpoint == "page.sign_in":
        return None
    if session.get("until", 0) < time.time():
        return _ask_for_token("You were signed out, so nothing was done." if is_post else None)
    request.max_form_memory_size = MOST_FIELD_BYTES
    if request.mimetype != "multipart/form-data":
        request.max_content_length = min(MOST_FIELD_BYTES, current_service().config.max_bytes)
    if is_post and not same_secret(request.form.get("form_key", ""), session["form_key"]):
        raise Forbidden("That form is not from this session, so nothing was done.")
    return None


@blueprint.after_request
def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


@blueprint.errorhandler(HTTPException)
@blueprint.errorhandler(Exception)
def _show_problem(error: Exception) -> ResponseReturnValue:
    status, problem = 503, UNEXPLAINED_FAULT
    if isinstance(error, RequestEntityTooLarge):
        file_limit = current_service().config.max_size
        text_limit = min(file_limit, MOST_FIELD_BYTES // MEGABYTE)
        status, problem = (
            413,
            f"That is too large: a file may have {file_limit} MB, and pasted text {text_limit} MB.",
        )
    elif isinstance(error, HTTPException):
        status, problem = error.code or 400, str(error.description)
    elif isinstance(error, ConfigError | ModelError | SourceError | TrainingError):
        status, problem = 409, str(error)
    elif type(error) in (SpamFilterError, ProtocolError):  # what was typed
        status, problem = 400, str(error)
    elif isinstance(error, SpamFilterError):
        problem = str(error)
    if status == 503:
        current_service().fault(VIA, error)
    return render("problem.html", problem=problem), status


@blueprint.get("/page/theme.css")
def theme() -> Response:
    return send_from_directory(TEMPLATES, "theme.css")


@blueprint.post("/page/sign-in")
def sign_in() -> ResponseReturnValue:
    request.max_content_length = _MOST_SIGN_IN_BYTES
    given = request.form.get("token", "").strip()
    if not same_secret(given, current_service().token):
        log("wrong-token", via=VIA, peer=request.remote_addr)
        return _ask_for_token("That is not the token.")
    session.update(form_key=secrets.token_urlsafe(), until=time.time() + SESSION_SECONDS)
    return go_to("home")


@blueprint.post("/page/sign-out")
def sign_out() -> Response:
    session.clear()
    return go_to("home")


@blueprint.get("/page/<any('score', 'teach', 'sign-in'):_form>")
def reopen(_form: str) -> Response:
    """These stay in the address bar after a form, and so get bookmarked and restored."""
    return go_to("home")


def _ask_for_token(problem: str | None) -> ResponseReturnValue:
    return render("sign_in.html", problem=problem), 401, {"WWW-Authenticate": "Form"}


def _call(view: str, **arguments: object) -> ResponseReturnValue:
    """Imported on first use: a worker that only scores never needs the database layer."""
    answer: ResponseReturnValue = import_string(f"{__package__}.{view}")(**arguments)
    return answer


for _method, _path, _view in _ROUTES:
    blueprint.add_url_rule(_path, _view.partition(".")[2], partial(_call, _view), methods=[_method])
