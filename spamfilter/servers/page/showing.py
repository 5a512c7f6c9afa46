"""Rendering a page, a part of one that may fail, a long list, and the notice after a form."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from flask import g, redirect, request, url_for
from werkzeug.wrappers import Response

from spamfilter.errors import SpamFilterError
from spamfilter.servers.page import session
from spamfilter.servers.service import current_service
from spamfilter.training.forecast import short_percent
from spamfilter.training.report import environment

VIA = "page"
ROWS = 50
_SEARCH_FIELDS = ("user", "sender", "subject", "queue_id", "verdict", "pattern", "hours", "skip")

_templates = environment(Path(__file__).with_name("templates"))
_templates.filters.update(
    share=short_percent, when=lambda moment: time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))
)


class Part(NamedTuple):
    """A part that could not be worked out has a `problem`, so that it never passes for an empty one."""

    value: Any = None
    problem: str | None = None


def part(work: Callable[[], object]) -> Part:
    try:
        return Part(work())
    except SpamFilterError as error:
        return Part(problem=str(error))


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

        refusal = part(lambda: refusal_of(active.model, service.kept)).value
    common = {
        "form_key": g.form_key,
        "here": request.endpoint,
        "search": search(),
        "skip": rows_to_skip(),
        "rows": ROWS,
        "notice": session.take_notice(service.token or ""),
        "problem": active.problem,
        "refusal": refusal,
        "has_home": service.config.uses_home,
    }
    return render(template, **common | values)


def go_to(page: str, notice: str | None = None) -> Response:
    response = redirect(url_for(f"page.{page}", **search()), 303)
    if notice:
        session.leave_notice(response, current_service().token or "", notice)
    return response
