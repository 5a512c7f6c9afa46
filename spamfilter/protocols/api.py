"""The JSON that our own HTTP routes take."""

from typing import Any

from spamfilter.errors import ProtocolError
from spamfilter.mail.compose import compose
from spamfilter.protocols.documents import text_bytes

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


def batch_from(document: dict[str, Any]) -> list[bytes] | None:
    """None if the document is a single message."""
    if "messages" not in document:
        return None
    items = document["messages"]
    if not isinstance(items, list) or len(items) > MAX_BATCH:
        raise ProtocolError(f'"messages" must be a list of at most {MAX_BATCH:,} items.')
    return [text_bytes(item) if isinstance(item, str) else message_from(item) for item in items]
