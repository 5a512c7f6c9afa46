"""Recent verdicts, their counts by day, and overturning one."""

import contextlib
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest
from werkzeug.wrappers import Response

from spamfilter.errors import SpamFilterError
from spamfilter.learning.recording import store_journal
from spamfilter.learning.traffic import traffic
from spamfilter.servers.page.checking import learn
from spamfilter.servers.page.rules import put
from spamfilter.servers.page.showing import ROWS, go_to, part, rows_to_skip, search, show
from spamfilter.servers.page.submitted import asked, asked_user, submitted_label, submitted_user
from spamfilter.servers.service import current_service
from spamfilter.store.history import Search
from spamfilter.store.rules_file import is_glob, pattern_of


def verdicts() -> str:
    service = current_service()
    model = service.filter.model
    days = None if search() else part(lambda: traffic(service.kept.database, model))
    return show(
        "verdicts.html",
        found=part(_found),
        days=days,
        config=service.config,
        is_starter=model.is_starter,
        problem=service.problem,
    )


def overturn() -> Response:
    """By a rule for its sender, or by teaching the message."""
    service, user = current_service(), submitted_user()
    if action := request.form.get("action"):
        if not (pattern := _as_pattern(request.form.get("sender", ""))):
            raise BadRequest("No rule can match that sender alone.")
        return go_to("verdicts", put(user, pattern, action))
    raw = service.kept.judged_text(min(abs(request.form.get("entry", 0, int)), 2**62))
    learned = learn(raw, submitted_label(), user)
    return go_to("verdicts", f"{learned} The copy that was delivered stays where it is.")


def _found() -> list[dict[str, Any]]:
    kept = current_service().kept
    wanted = Search(asked_user(), asked("sender"), asked("subject"), asked("verdict"), asked("queue_id"))
    store_journal(kept.database)
    rows = kept.verdicts(wanted, ROWS + 1, rows_to_skip())
    return [row | {"pattern": _as_pattern(row["sender"]), "users": _users(row, wanted.user)} for row in rows]


def _users(row: dict[str, Any], searched: str | None) -> list[str]:
    """Whom an action may be for. The first is the likeliest."""
    return sorted(row["recipients"], key=lambda user: user != searched)[:ROWS]


def _as_pattern(sender: str) -> str | None:
    """A sender chooses its own address, and one with a star in it would match everybody's."""
    with contextlib.suppress(SpamFilterError):
        if "@" in sender[1:] and not is_glob(sender):
            return pattern_of(sender)
    return None
