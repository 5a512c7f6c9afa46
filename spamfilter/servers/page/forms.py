"""What every view needs: reading a form or a search, and rendering the page that answers it."""

import io
import re
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from flask import redirect, request, session, url_for
from werkzeug.exceptions import BadRequest
from werkzeug.wrappers import Response

from spamfilter.config import MEGABYTE
from spamfilter.errors import SpamFilterError
from spamfilter.labels import Label
from spamfilter.mail.headers import looks_like_mail
from spamfilter.mail.message import compose
from spamfilter.servers.exchange import uploaded
from spamfilter.servers.service import current_service
from spamfilter.sources.formats import HEAD_BYTES, Kind, emlx_message, kind_of
from spamfilter.sources.mbox import read_mbox
from spamfilter.training.forecast import short_percent
from spamfilter.training.report import environment
from spamfilter.users import SITE, named_user

MOST_FIELD_BYTES = 8 * MEGABYTE

VIA = "page"
ROWS = 50
_SHOWN_CHARACTERS = 20_000
_BLANK_LINES = re.compile(r"\n\s*\n")
_BLANKS = re.compile(r"[^\S\n]+")
_LONGEST_NOTICE = 500
_SEARCH_FIELDS = ("user", "sender", "subject", "queue_id", "verdict", "pattern", "hours", "skip")

_templates = environment(Path(__file__).with_name("templates"))


def submitted_message() -> bytes:
    if file := request.files.get("file"):
        return _from_file(file.read(), file.filename or "")
    # A browser ends every line of a text box with CRLF.
    text = request.form.get("text", "").replace("\r\n", "\n").lstrip()
    if not text:
        raise BadRequest("Paste a message or choose its file first.")
    raw = text.encode()
    return raw if looks_like_mail(raw[:HEAD_BYTES]) else compose(text)


def submitted_label() -> Label:
    try:
        return Label(request.form.get("label", ""))
    except ValueError:
        raise BadRequest("The label must be ham or spam.") from None


def submitted_user() -> str:
    """The site, if the form names none."""
    return named_user(given) if (given := request.form.get("user", "").strip()) else SITE


def asked(name: str) -> str:
    """A field of a search. PostgreSQL's text cannot hold NUL."""
    return request.args.get(name, "").replace("\0", "").strip()


def asked_user() -> str | None:
    return named_user(given) if (given := asked("user")) else None


def _from_file(data: bytes, name: str) -> bytes:
    if not data or data.isspace():
        raise BadRequest("That file is empty.")
    data = uploaded(current_service(), data)
    kind = kind_of(data[:HEAD_BYTES], name)
    if kind is Kind.MBOX:
        data, *more = islice(read_mbox(b"", io.BytesIO(data).read), 2)
        if more:
            raise BadRequest("That mailbox holds more than one message. `spamfilter score` reads those.")
    elif kind is Kind.EMLX:
        data = emlx_message(data)
    elif kind not in (Kind.MAIL, Kind.TEXT):
        raise BadRequest("That file is not a message. Save one from your mail program as .eml.")
    return data


_templates.filters.update(
    share=short_percent, when=lambda moment: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))
)


class Section(NamedTuple):
    """A section that could not be worked out has a `problem`, so that it never passes for an empty one."""

    value: Any = None
    problem: str | None = None


def section(work: Callable[[], object]) -> Section:
    try:
        return Section(work())
    except SpamFilterError as error:
        return Section(problem=str(error))


def rows_to_skip() -> int:
    return min(max(request.args.get("skip", 0, int), 0), 10**9)


def search() -> dict[str, Any]:
    """Forms pass it on, so that the admin comes back to the same list."""
    return {name: value for name in _SEARCH_FIELDS if (value := request.args.get(name))}


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(url_for=url_for, **values)


def show(template: str, **values: object) -> str:
    """For someone who is signed in. Every such page says what is wrong with the filter."""
    service, refusal = current_service(), None
    active = service.filter
    if not service.config.model:
        from spamfilter.home.status import refusal_of  # the sign-in page needs no database layer

        refusal = section(lambda: refusal_of(active.model, service.database)).value
    common = {
        "form_key": session["form_key"],
        "here": request.endpoint,
        "search": search(),
        "skip": rows_to_skip(),
        "rows": ROWS,
        "notice": session.pop("notice", None),
        "problem": active.problem,
        "refusal": refusal,
        "has_home": service.config.uses_home,
    }
    return render(template, **common | values)


def go_to(page: str, notice: str | None = None) -> Response:
    if notice:  # not in the address, where a reload or a bookmark would show it again
        session["notice"] = notice[:_LONGEST_NOTICE]
    return redirect(url_for(f"page.{page}", **search()), 303)


def tidy(text: str, limit: int = _SHOWN_CHARACTERS) -> str:
    """Text taken from HTML is mostly blanks."""
    text = _BLANK_LINES.sub("\n\n", _BLANKS.sub(" ", text)).replace("\n ", "\n").strip()
    return text if len(text) <= limit else f"{text[:limit]} […]"
