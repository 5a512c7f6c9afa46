"""Listing, adding and removing rules."""

from functools import partial
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest
from werkzeug.wrappers import Response

from spamfilter.learning import people
from spamfilter.servers.log import log
from spamfilter.servers.page.showing import ROWS, VIA, go_to, part, rows_to_skip, show
from spamfilter.servers.page.submitted import asked, asked_user, submitted_user
from spamfilter.servers.service import current_service
from spamfilter.store import rules as stored
from spamfilter.store.rules_file import ALLOW, ALLOW_AUTHENTIC, BLOCK, Rule, pattern_of


def rules() -> str:
    return show("rules.html", found=part(_found), can_be_forged=not current_service().config.authserv_id)


def add_rule() -> Response:
    pattern = pattern_of(request.form.get("pattern", ""))
    return go_to("rules", put(submitted_user(), pattern, request.form.get("action", "")))


def put(user: str, pattern: str, action: str) -> str:
    """Gives the notice."""
    if action not in (ALLOW, ALLOW_AUTHENTIC, BLOCK):
        raise BadRequest("A rule must allow or block.")
    people.add_rules(current_service().kept.database, [Rule(user, pattern, action)])
    log("rule", via=VIA, action=action)
    return f"For {user or 'the site'}: {action} {pattern}. It holds from the next message."


def remove_rules() -> Response:
    """Those that are named, or else all of one user's."""
    kept, user = current_service().kept, submitted_user()
    patterns = request.form.getlist("pattern") or (user and [rule.pattern for rule in kept.rules(user)])
    if not patterns:
        raise BadRequest("There is no such rule to remove.")
    people.remove_rules(kept.database, user, patterns)
    log("rule", via=VIA, removed=len(patterns))
    what = patterns[0] if len(patterns) == 1 else f"{len(patterns):,} rules"
    return go_to("rules", f"Removed for {user or 'the site'}: {what}")


def _found() -> dict[str, Any]:
    read, user, piece = current_service().kept.database.read, asked_user(), asked("pattern").lower()
    nothing: list[Rule] = []
    listed = read(
        lambda connection: stored.search(connection, user, piece, ROWS + 1, rows_to_skip()), nothing
    )
    return {"user": user, "listed": listed, "total": read(partial(stored.count, user=user), 0)}
