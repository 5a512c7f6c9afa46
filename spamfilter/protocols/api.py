"""The JSON that our own HTTP routes take."""

from typing import Any

from spamfilter.deciding.decision import Envelope
from spamfilter.errors import ProtocolError, SpamFilterError
from spamfilter.mail.compose import compose
from spamfilter.protocols.documents import text_bytes
from spamfilter.users import MAX_RECIPIENTS, SITE, named_user

MAX_BATCH = 1000


def message_from(item: object) -> bytes:
    """From {"message": RAW}, or from {"subject": ..., "text": ...} where either may be left out."""
    fields = item if isinstance(item, dict) else {}
    given = {name: fields[name] for name in ("message", "subject", "text") if name in fields}
    if not given or ("message" in given and len(given) > 1):
        raise ProtocolError('Give either "message", or "subject" and "text".')
    if not all(isinstance(value, str) for value in given.values()):
        raise ProtocolError('"message", "subject" and "text" must be strings.')
    if "message" in given:
        return text_bytes(given["message"])
    return compose(*(text_bytes(given.get(name, "")).decode() for name in ("text", "subject")))


def user_from(given: object) -> str:
    """The site, if none is given."""
    try:
        return SITE if given is None else named_user(str(given))
    except SpamFilterError as error:
        raise ProtocolError(f"{error}.".capitalize()) from None


def envelope_from(query: list[tuple[str, str]], document: dict[str, Any]) -> Envelope:
    """Each field is in the JSON or else in the query string. `user` may be repeated, or a list."""
    users = document.get("user", [value for name, value in query if name == "user"])
    given = [
        (document.get(name) or dict(query).get(name)) for name in ("sender", "client", "login", "queue_id")
    ]
    if not all(value is None or isinstance(value, str) for value in given):
        raise ProtocolError('"sender", "client", "login" and "queue_id" must be strings.')
    if len(users := users if isinstance(users, list) else [users]) > MAX_RECIPIENTS:
        raise ProtocolError(f"Give at most {MAX_RECIPIENTS:,} users.")
    sender, client, login, queue_id = given
    return Envelope(tuple(map(user_from, users)), sender, client, login, queue_id)


def batch_from(document: dict[str, Any]) -> list[bytes] | None:
    """None if the document is a single message."""
    if "messages" not in document:
        return None
    items = document["messages"]
    if not isinstance(items, list) or len(items) > MAX_BATCH:
        raise ProtocolError(f'"messages" must be a list of at most {MAX_BATCH:,} items.')
    return [text_bytes(item) if isinstance(item, str) else message_from(item) for item in items]
