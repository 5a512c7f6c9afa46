"""Stalwart's MTA hook: a JSON post for each stage of an SMTP session.

Its `quarantine` action drops the message, so we only ever accept or reject.
"""

from collections import Counter
from typing import Any, NamedTuple

from spamfilter.errors import ProtocolError
from spamfilter.filter.decision import REJECTION, Decision, Envelope
from spamfilter.mail.stamp import is_verdict_header, without_smuggled
from spamfilter.model.result import verdict_headers
from spamfilter.protocols.api import text_bytes
from spamfilter.users import MAX_RECIPIENTS

ACCEPT = {"action": "accept"}


class Hook(NamedTuple):
    raw: bytes
    envelope: Envelope
    changes: list[dict[str, object]]  # that take forged verdicts out


def read_hook(document: dict[str, Any]) -> Hook | None:
    """None at the stages that have no message yet."""
    message = document.get("message")
    if message is None:
        return None
    match message:
        case {"headers": list(headers), "contents": str(contents)}:
            fields = [_field(header) for header in headers]
        case _:
            raise ProtocolError('"message" must have "headers" and "contents".')
    head = "".join(f"{name}: {value}\r\n" for name, value in fields)
    return Hook(text_bytes(f"{head}\r\n{contents}"), _envelope(document), _changes(fields))


def reply(hook: Hook, decision: Decision | None) -> dict[str, object]:
    """`decision` is None if scoring failed: the message passes, marked as unscanned."""
    if decision and decision.reject:
        response = {"status": 550, "enhanced_status": "5.7.1", "message": REJECTION}
        return {"action": "reject", "response": response}
    additions = [
        {"type": "addHeader", "name": name, "value": value}
        for name, value in verdict_headers(decision.result if decision else None)
    ]
    return {**ACCEPT, "modifications": [*hook.changes, *additions]}


def _changes(fields: list[tuple[str, str]]) -> list[dict[str, object]]:
    """They apply in order, and a header is named by its place among those of its name: so the last first."""
    places: Counter[str] = Counter()
    changes: list[dict[str, object]] = []
    for name, value in fields:
        places[name.lower()] += 1
        header = {"index": places[name.lower()], "name": name.lower()}
        if is_verdict_header(name):
            changes.append({"type": "deleteHeader", **header})
        elif (kept := without_smuggled(text_bytes(value))) != text_bytes(value):
            changes.append({"type": "changeHeader", **header, "name": name, "value": kept.decode()})
    return changes[::-1]


def _field(header: object) -> tuple[str, str]:
    match header:
        case [str(name), str(value)]:
            # Values come with or without their line end, and a second one would end the headers.
            return name.strip(), value.strip(" \t\r\n")
    raise ProtocolError("Each header must be a name and a value.")


def _envelope(document: dict[str, Any]) -> Envelope:
    """Stalwart adds its Authentication-Results after the hook, so any that we see came from outside."""
    listed = _at(document, list, "envelope", "to") or []
    return Envelope(
        tuple(_at(each, str, "address") or "" for each in listed[:MAX_RECIPIENTS]),
        _at(document, str, "envelope", "from", "address"),
        _at(document, str, "context", "client", "ip"),
        _at(document, str, "context", "sasl", "login"),
        _at(document, str, "context", "queue", "id"),
        authentication="",
    )


def _at(value: Any, kind: type, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else None
