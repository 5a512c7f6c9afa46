"""Reading JSON that a client sent."""

import json
import re
from typing import Any

from spamfilter.errors import ProtocolError

MAX_VALUES = 200_000
_STRING = re.compile(rb'"[^"\\]*+(?>\\.[^"\\]*+)*+"?', re.DOTALL)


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
