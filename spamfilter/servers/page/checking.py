"""Checking one message, and teaching it."""

import base64
from typing import Any

from flask import request
from werkzeug.exceptions import BadRequest

from spamfilter.filter.decision import Envelope
from spamfilter.labels import Label
from spamfilter.mail.identity import attached_messages, slim
from spamfilter.mail.message import Message
from spamfilter.mail.mime import heading_of
from spamfilter.model.readings import is_forward
from spamfilter.servers.page.home import home
from spamfilter.servers.page.marking import mark
from spamfilter.servers.page.showing import VIA
from spamfilter.servers.page.submitted import (
    MOST_FIELD_BYTES,
    asked_user,
    submitted_label,
    submitted_message,
    submitted_user,
)
from spamfilter.servers.service import current_service
from spamfilter.users import SITE

_MOST_TEACHABLE_BYTES = MOST_FIELD_BYTES // 2
_MOST_ATTACHED = 10


def score() -> str:
    return _checked(submitted_message(), submitted_user(), is_pasted=not request.files.get("file"))


def open_verdict(entry: int) -> str:
    return _checked(current_service().kept.judged_text(entry), asked_user() or SITE)


def teach() -> str:
    try:
        raw = base64.b64decode(request.form["message"], validate=True)
    except ValueError:
        raise BadRequest("The message did not come back whole. Score it again.") from None
    label, user = submitted_label(), submitted_user()
    return _checked(raw, user, bool(request.form.get("pasted")), learn(raw, label, user))


def learn(raw: bytes, label: Label, user: str) -> str:
    """Gives the notice."""
    is_new = current_service().learn(raw, label, VIA, user)
    return f"{'Learned' if is_new else 'Already learned'} as {label} for {user or 'the site'}."


def _checked(raw: bytes, user: str, is_pasted: bool = False, taught: str | None = None) -> str:
    active, attached = current_service().filter, attached_messages(raw)
    decision = active.decide(raw, Envelope((user,)), explain=True)
    result, message = decision.result, decision.message
    checked: dict[str, Any] = {
        "result": result,
        "sections": mark(message, result.reasons or (), active.model.features),
        "kind": "cover" if attached else _kind(message, is_pasted),
        "is_pasted": is_pasted,
        "to_teach": _for_the_form(raw),
        "attached": [(*heading_of(each), _for_the_form(each)) for each in attached[:_MOST_ATTACHED]],
        "unlisted": max(len(attached) - _MOST_ATTACHED, 0),
        "taught": taught,
    }
    return home(checked, user)


def _kind(message: Message, is_pasted: bool) -> str:
    """It decides which other mail a correction of this one would match."""
    if "from" not in message.headers and (is_pasted or not message.headers):
        return "text"
    return "forward" if is_forward(message) else "source" if is_pasted else "file"


def _for_the_form(raw: bytes) -> str | None:
    """The message travels in the form, as the next worker may be another. None if it is too large."""
    return base64.b64encode(kept).decode() if len(kept := slim(raw)) <= _MOST_TEACHABLE_BYTES else None
