"""The page's routes, and the checks that stand before them."""

import base64
from pathlib import Path

from flask import Blueprint, g, redirect, request, send_from_directory, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, NotFound, RequestEntityTooLarge
from werkzeug.wrappers import Response

from spamfilter.config import MEGABYTE
from spamfilter.errors import ConfigError, ModelError, SourceError, SpamFilterError
from spamfilter.labels import Label
from spamfilter.servers.access import same_secret
from spamfilter.servers.log import log
from spamfilter.servers.page import session
from spamfilter.servers.page.examined import examine
from spamfilter.servers.page.overview import overview
from spamfilter.servers.page.submitted import MOST_FIELD_BYTES, submitted_message
from spamfilter.servers.service import UNEXPLAINED_FAULT, current_service
from spamfilter.training.reports.templating import TEMPLATES, environment

blueprint = Blueprint("page", __name__, static_folder="static", static_url_path="/page/static")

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
_VIA = "page"
_templates = environment(Path(__file__).with_name("templates"))


@blueprint.before_request
def _check_access() -> ResponseReturnValue | None:
    if request.endpoint in ("page.static", "page.theme"):
        return None
    token = current_service().token
    if token is None:
        return _render("no_token.html"), 403
    is_post = request.method == "POST"
    if is_post and request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise Forbidden("That request came from another site, so nothing was done.")
    if request.endpoint == "page.sign_in":
        return None
    g.form_key = session.form_key(token)
    if g.form_key is None:
        return _ask_for_token("You were signed out, so nothing was done." if is_post else None)
    request.max_form_memory_size = MOST_FIELD_BYTES
    if request.mimetype != "multipart/form-data":
        request.max_content_length = min(MOST_FIELD_BYTES, current_service().config.max_bytes)
    if is_post and not same_secret(request.form.get("form_key", ""), g.form_key):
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
    elif isinstance(error, ConfigError | ModelError | SourceError):
        status, problem = 409, str(error)
    elif isinstance(error, SpamFilterError):
        problem = str(error)
    if status == 503:
        current_service().fault(_VIA, error)
    return _render("problem.html", problem=problem), status


@blueprint.get("/page/theme.css")
def theme() -> Response:
    return send_from_directory(TEMPLATES, "theme.css")


@blueprint.post("/page/sign-in")
def sign_in() -> ResponseReturnValue:
    request.max_content_length = _MOST_SIGN_IN_BYTES
    given = request.form.get("token", "").strip()
    if not same_secret(given, current_service().token):
        log("wrong-token", via=_VIA, peer=request.remote_addr)
        return _ask_for_token("That is not the token.")
    response = _go_home()
    session.start(response, given)
    return response


@blueprint.post("/page/sign-out")
def sign_out() -> Response:
    response = _go_home()
    session.end(response)
    return response


@blueprint.get("/")
def home() -> str:
    return _render_home()


@blueprint.get("/page/<any('score', 'teach', 'sign-in'):_form>")
def reopen(_form: str) -> Response:
    """These stay in the address bar after a form, and so get bookmarked and restored."""
    return _go_home()


@blueprint.post("/page/score")
def score() -> str:
    return _render_home(submitted_message())


@blueprint.post("/page/teach")
def teach() -> str:
    try:
        raw = base64.b64decode(request.form["message"], validate=True)
    except ValueError:
        raise BadRequest("The message did not come back whole. Score it again.") from None
    label = _submitted_label()
    current_service().learn(raw, label, _VIA)
    return _render_home(raw, taught=label)


@blueprint.post("/page/relabel/<int(max=18446744073709551615):message_id>")
def relabel(message_id: int) -> Response:
    stored = current_service().kept.message(message_id)
    if stored is None:
        raise NotFound("That message is no longer kept.")
    current_service().learn(stored.raw, _submitted_label(), _VIA)
    return _go_home("relabel")


@blueprint.post("/page/rollback")
def rollback() -> Response:
    from spamfilter.learning import activation

    version = activation.rollback(current_service().kept.database, request.form["model"])
    log("rolled-back", via=_VIA, model=version.id)
    return _go_home("rollback")


def _submitted_label() -> Label:
    try:
        return Label(request.form.get("label", ""))
    except ValueError:
        raise BadRequest("The label must be ham or spam.") from None


def _go_home(done: str | None = None) -> Response:
    return redirect(url_for("page.home", done=done), 303)


def _ask_for_token(problem: str | None) -> ResponseReturnValue:
    return _render("sign_in.html", problem=problem), 401, {"WWW-Authenticate": "Form"}


def _render_home(raw: bytes | None = None, taught: Label | None = None) -> str:
    return _render(
        "home.html",
        filter=overview(current_service()),
        examined=None if raw is None else examine(raw, current_service().filter),
        taught=taught,
        done=request.args.get("done"),
        form_key=g.form_key,
    )


def _render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(url_for=url_for, **values)
