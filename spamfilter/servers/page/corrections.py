"""Listing corrections, undoing them, and forgetting their mail."""

import time
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest, NotFound
from werkzeug.wrappers import Response

from spamfilter.learning import teaching
from spamfilter.servers.log import log
from spamfilter.servers.page.showing import ROWS, VIA, go_to, part, rows_to_skip, show
from spamfilter.servers.page.submitted import asked_user, submitted_user
from spamfilter.servers.service import current_service


def corrections() -> str:
    return show("corrections.html", found=part(_found))


def undo() -> Response:
    """One user's, or the site's, from the first id to the last: what the page showed, and none made since."""
    kept, user = current_service().kept, submitted_user()
    first, last = (request.form.get(name, type=int) for name in ("first", "last"))
    if first is None or last is None:
        raise BadRequest("That form names no correction.")
    if not (chosen := [each for each in kept.corrections(user) if first <= each.id <= last]):
        raise NotFound("That has been undone already.")
    teaching.undo(kept.database, chosen)
    log("undone", via=VIA, corrections=len(chosen))
    notice = f"Undid {len(chosen):,} correction{'s' * (len(chosen) > 1)}. What held before holds again."
    return go_to("home" if request.form.get("from_home") else "corrections", notice)


def forget(message_id: int) -> Response:
    service = current_service()
    if not ((stored := service.kept.message(message_id)) and service.learn(stored.raw, None, VIA)):
        raise NotFound("That message is no longer kept.")
    return go_to("corrections", "The message is deleted from the home, with every correction of it.")


def _found() -> dict[str, Any]:
    kept, user, hours = current_service().kept, asked_user(), request.args.get("hours", 0, int)
    made = kept.corrections(user, time.time() - min(hours, 10**6) * 3600 if hours > 0 else None)[::-1]
    shown = made[rows_to_skip() :][: ROWS + 1]
    return {
        "user": user,
        "listed": [kept.described(each) | {"message": each.message} for each in shown],
        "total": len(made),
        "span": made and (made[-1].id, made[0].id),
    }
