"""The lists of verdicts, rules and corrections, and what can be done to their rows."""

import contextlib
import time
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest, NotFound
from werkzeug.wrappers import Response

from spamfilter.errors import SpamFilterError
from spamfilter.filter.rules import ALLOW, ALLOW_AUTHENTIC, BLOCK, Rule, is_glob, pattern_of
from spamfilter.home import history, labels, people, teaching
from spamfilter.home.history import Search, store_journal
from spamfilter.model.model import Model
from spamfilter.servers.monitoring import log
from spamfilter.servers.page.checking import learn
from spamfilter.servers.page.forms import (
    ROWS,
    VIA,
    asked,
    asked_user,
    go_to,
    rows_to_skip,
    search,
    section,
    show,
    submitted_label,
    submitted_user,
)
from spamfilter.servers.service import current_service


def verdicts() -> str:
    service = current_service()
    model = service.filter.model
    days = None if search() else section(lambda: _traffic(model))
    return show(
        "verdicts.html",
        found=section(_verdicts_found),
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
    raw = service.database.read(history.text_of, min(abs(request.form.get("entry", 0, int)), 2**62))
    learned = learn(raw, submitted_label(), user)
    return go_to("verdicts", f"{learned} The copy that was delivered stays where it is.")


def _traffic(model: Model) -> dict[str, Any] | None:
    store_journal(database := current_service().database)
    return database.read(history.by_day, model)


def _verdicts_found() -> list[dict[str, Any]]:
    database = current_service().database
    wanted = Search(asked_user(), asked("sender"), asked("subject"), asked("verdict"), asked("queue_id"))
    store_journal(database)
    rows = database.read(history.search, wanted, ROWS + 1, rows_to_skip())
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


def rules() -> str:
    return show(
        "rules.html", found=section(_rules_found), can_be_forged=not current_service().config.authserv_id
    )


def add_rule() -> Response:
    pattern = pattern_of(request.form.get("pattern", ""))
    return go_to("rules", put(submitted_user(), pattern, request.form.get("action", "")))


def put(user: str, pattern: str, action: str) -> str:
    """Gives the notice."""
    if action not in (ALLOW, ALLOW_AUTHENTIC, BLOCK):
        raise BadRequest("A rule must allow or block.")
    people.add_rules(current_service().database, [Rule(user, pattern, action)])
    log("rule", via=VIA, action=action)
    return f"For {user or 'the site'}: {action} {pattern}. It holds from the next message."


def remove_rules() -> Response:
    """Those that are named, or else all of one user's."""
    database, user = current_service().database, submitted_user()
    patterns = request.form.getlist("pattern") or (
        user and [rule.pattern for rule in database.read(people.find_rules, user)]
    )
    if not patterns:
        raise BadRequest("There is no such rule to remove.")
    people.remove_rules(database, user, patterns)
    log("rule", via=VIA, removed=len(patterns))
    what = patterns[0] if len(patterns) == 1 else f"{len(patterns):,} rules"
    return go_to("rules", f"Removed for {user or 'the site'}: {what}")


def _rules_found() -> dict[str, Any]:
    read, user, piece = current_service().database.read, asked_user(), asked("pattern").lower()
    listed = read(people.find_rules, user, piece, ROWS + 1, rows_to_skip())
    return {"user": user, "listed": listed, "total": read(people.count_rules, user)}


def corrections() -> str:
    return show("corrections.html", found=section(_corrections_found))


def undo() -> Response:
    """One user's, or the site's, from the first id to the last: what the page showed, and none made since."""
    database, user = current_service().database, submitted_user()
    first, last = (request.form.get(name, type=int) for name in ("first", "last"))
    if first is None or last is None:
        raise BadRequest("That form names no correction.")
    if not (chosen := [each for each in database.read(labels.corrections, user) if first <= each.id <= last]):
        raise NotFound("That has been undone already.")
    teaching.undo(database, chosen)
    log("undone", via=VIA, corrections=len(chosen))
    notice = f"Undid {len(chosen):,} correction{'s' * (len(chosen) > 1)}. What held before holds again."
    return go_to("home" if request.form.get("from_home") else "corrections", notice)


def forget(message_id: int) -> Response:
    service = current_service()
    if not (
        (stored := service.database.read(labels.message, message_id)) and service.learn(stored.raw, None, VIA)
    ):
        raise NotFound("That message is no longer kept.")
    return go_to("corrections", "The message is deleted from the home, with every correction of it.")


def _corrections_found() -> dict[str, Any]:
    database, user, hours = current_service().database, asked_user(), request.args.get("hours", 0, int)
    made = database.read(
        labels.corrections, user, None, time.time() - min(hours, 10**6) * 3600 if hours > 0 else None
    )[::-1]
    shown = made[rows_to_skip() :][: ROWS + 1]
    return {
        "user": user,
        "listed": [database.read(teaching.described, each) | {"message": each.message} for each in shown],
        "total": len(made),
        "span": made and (made[-1].id, made[0].id),
    }
