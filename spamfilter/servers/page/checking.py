"""Checking one message, showing which of its words weighed, and teaching it."""

import base64
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from flask import request
from werkzeug.exceptions import BadRequest

from spamfilter.filter.decision import Envelope
from spamfilter.home import history
from spamfilter.labels import Label
from spamfilter.mail.identity import attached_messages, slim
from spamfilter.mail.message import Message
from spamfilter.mail.mime import heading_of
from spamfilter.mail.parse import parse
from spamfilter.model.readings import is_forward
from spamfilter.model.result import Reason
from spamfilter.model.text import blank_punctuation, fold, stands_alone
from spamfilter.model.vectorise import FeatureOptions, tokenise
from spamfilter.servers.page.forms import (
    MOST_FIELD_BYTES,
    VIA,
    asked_user,
    submitted_label,
    submitted_message,
    submitted_user,
    tidy,
)
from spamfilter.servers.page.home import home
from spamfilter.servers.service import current_service
from spamfilter.users import SITE

_MOST_TEACHABLE_BYTES = MOST_FIELD_BYTES // 2
_MOST_ATTACHED = 10

_SHOWN_OF_A_LINK = 500
_BETWEEN_WORDS = re.compile(r"((?:\s|[^A-Za-z0-9$%'\x80-\U0010ffff])+)")
_EMPTY = parse(b"")._replace(structure=[], defects=set())


def score() -> str:
    return _checked(submitted_message(), submitted_user(), is_pasted=not request.files.get("file"))


def open_verdict(entry: int) -> str:
    return _checked(current_service().database.read(history.text_of, entry), asked_user() or SITE)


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


class Piece(NamedTuple):
    text: str
    weight: float = 0.0


def mark(
    message: Message, reasons: tuple[Reason, ...], options: FeatureOptions
) -> dict[str, list[list[Piece]]]:
    """The lines of each section that the message has, by title."""
    weights = dict(reasons)

    def weight_of(**part: Any) -> float:
        """A part of the message is tokenised alone, to see which of the reasons come from it."""
        return sum(weights.get(fact, 0.0) for fact in set(tokenise(_EMPTY._replace(**part), options).facts))

    def weight_of_word(word: str) -> float:
        folded = blank_punctuation(fold(word, set())).decode(errors="ignore").split()
        # Out of its sentence, a Russian word can pass for a disguised Latin one.
        return sum(weights.get(f"word:{part}", 0.0) for part in {*folded, word.lower()})

    sections = {
        name.capitalize(): [[Piece(value, weight_of(headers={name: value}))]]
        for name in ("from", "reply-to")
        if (value := message.headers.get(name))
    }
    if message.subject:
        words = _split(message.subject)
        sections["Subject"] = [
            [Piece(word, weight_of_word(word) + weight_of(subject=word)) for word in words]
        ]
    sections["Text"] = [
        [Piece(word, weight_of_word(word)) for word in _split(tidy(message.text) or "(none)")]
    ]
    if hidden := tidy(message.hidden_text):
        sections["Hidden text"] = [[Piece(hidden)]]
    sections["Other versions"] = [[Piece(tidy(text))] for text in message.alternatives if text.strip()]
    sections["Attached text"] = [[Piece(tidy(each.text))] for each in message.enclosures]
    # Links found in plain text come without their scheme, so all are shown so.
    sections["Links"] = [
        [Piece(link.split("//", 1)[-1][:_SHOWN_OF_A_LINK], weight_of(links=[link]))]
        for link in dict.fromkeys(message.links)
    ]
    sections["Attachments"] = [
        [Piece(f"{attached.name} ({attached.type})".lstrip(), weight_of(attachments=[attached]))]
        for attached in message.attachments
    ]
    return {title: lines for title, lines in sections.items() if lines}


def _split(text: str) -> Iterator[str]:
    """The model's words as they were written, and what lies between them. Joined, they are the text."""
    for place, run in enumerate(_BETWEEN_WORDS.split(text)):
        if place % 2 or run.isascii():
            yield run
            continue
        for alone, characters in groupby(run, stands_alone):
            joined = "".join(characters)
            yield from joined if alone else [joined]
