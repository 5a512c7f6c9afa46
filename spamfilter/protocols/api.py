"""JSON from clients: reading it with each value's type checked, and the fields that our own routes take."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from spamfilter.errors import ProtocolError, SpamFilterError
from spamfilter.filter.decision import NO_ENVELOPE, Envelope
from spamfilter.mail.message import compose
from spamfilter.users import MAX_RECIPIENTS, named_user

MAX_VALUES = 200_000
_STRING = re.compile(rb'"[^"\\]*+(?>\\.[^"\\]*+)*+"?', re.DOTALL)

Shape = TypeVar("Shape")

MAX_BATCH = 1000
Fields = dict[str, Any]
_TRANSPORT = ("sender", "client", "login", "queue_id")
_MESSAGE = ("message", "subject", "text")
_SWITCH = {"": True, "1": True, "true": True, "0": False, "false": False, "none": False}
# What the query string or the JSON may hold, and what only the JSON may.
TO_SCORE = (("explain", "attached", "user", *_TRANSPORT), (*_MESSAGE, "messages"))
TO_LEARN = (("label", "attached", "user"), _MESSAGE)


def read_object(body: bytes) -> dict[str, Any]:
    # A parsed value takes dozens of times its size, so values are counted first. Commas in text are not.
    if body.count(b",") > MAX_VALUES and _STRING.sub(b"", body, 2 * MAX_VALUES).count(b",") > MAX_VALUES:
        raise ProtocolError(f"The JSON has more than {MAX_VALUES:,} values.")
    try:
        document = json.loads(body.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        raise ProtocolError("The body is not valid JSON in UTF-8.") from None
    if not isinstance(document, dict):
        raise ProtocolError("The JSON must be an object.")
    return document


def text_bytes(text: str) -> bytes:
    """JSON can hold half a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace")


def read_json(data: bytes, shape: type[Shape], what: str) -> Shape:
    try:
        return shaped(json.loads(data.decode(errors="replace"), strict=False), shape, what)
    except (ValueError, RecursionError):
        raise ProtocolError(f"{what} is not JSON") from None


def member(container: object, name: str, shape: type[Shape]) -> Shape:
    return shaped(shaped(container, dict, f"what holds {name}").get(name), shape, name)


def shaped(value: object, shape: type[Shape], what: str) -> Shape:
    """A JSON value of the expected type. One that is missing or null is empty."""
    if value is None:
        return shape()
    if not isinstance(value, shape):
        raise ProtocolError(f"{what} has the wrong JSON type")
    return value


def fields_of(
    query: list[tuple[str, str]], document: Fields, known: tuple[Sequence[str], Sequence[str]]
) -> Fields:
    """A name that we ignored could be the very mail, or whose it is."""
    if not (query or document):
        return {}
    _refuse_unknown(dict(query), known[0])
    _refuse_unknown(document, [*known[1], *known[0]])
    return {**dict(query), "user": [value for name, value in query if name == "user"], **document}


def is_on(fields: Fields, name: str) -> bool:
    if (value := _SWITCH.get(str(fields.get(name)).lower())) is None:
        raise ProtocolError(f"{name} must be true or false.")
    return value


def message_from(fields: Fields) -> bytes:
    """From {"message": RAW}, or from {"subject": ..., "text": ...} where either may be left out."""
    given = {name: fields[name] for name in _MESSAGE if name in fields}
    if not given or ("message" in given and len(given) > 1):
        raise ProtocolError('Give either "message", or "subject" and "text".')
    if not all(isinstance(value, str) for value in given.values()):
        raise ProtocolError('"message", "subject" and "text" must be strings.')
    if "message" in given:
        return text_bytes(given["message"])
    return compose(*(text_bytes(given.get(name, "")).decode() for name in ("text", "subject")))


def attached_to(raw: bytes) -> list[bytes]:
    from spamfilter.mail.identity import attached_messages

    if not (found := attached_messages(raw)):
        raise ProtocolError("No message is attached. Forward the mail as an attachment.")
    return found


def envelope_from(fields: Fields) -> Envelope:
    """`user` may be a list."""
    if not fields:
        return NO_ENVELOPE
    users, (sender, client, login, queue_id) = fields["user"], map(fields.get, _TRANSPORT)
    if not all(isinstance(fields.get(name), str | None) for name in _TRANSPORT):
        raise ProtocolError(f"{', '.join(_TRANSPORT)} must be strings.")
    if len(users := users if isinstance(users, list) else [users] * (users is not None)) > MAX_RECIPIENTS:
        raise ProtocolError(f"Give at most {MAX_RECIPIENTS:,} users.")
    try:
        return Envelope(tuple(named_user(str(each)) for each in users), sender, client, login, queue_id)
    except SpamFilterError as error:
        raise ProtocolError(f"Not taken: {error}.") from None


def batch_from(fields: Fields) -> list[bytes] | None:
    """None if there is a single message."""
    if "messages" not in fields:
        return None
    items = fields["messages"]
    if not fields.keys().isdisjoint((*_MESSAGE, "attached")):
        raise ProtocolError('Give "messages" without a message beside it, and without "attached".')
    if not isinstance(items, list) or len(items) > MAX_BATCH:
        raise ProtocolError(f'"messages" must be a list of at most {MAX_BATCH:,} items.')
    return list(map(_item, items))


def _item(item: object) -> bytes:
    if isinstance(item, str):
        return text_bytes(item)
    fields = item if isinstance(item, dict) else {}
    _refuse_unknown(fields, _MESSAGE)
    return message_from(fields)


def _refuse_unknown(names: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ProtocolError(f"{unknown[0][:50]!r} is not known here; give only {', '.join(known)}.")
