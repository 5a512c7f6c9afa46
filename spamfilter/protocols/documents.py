"""Reading JSON that a client sent, with each value checked for the type that it should have."""

import json
import re
from typing import Any, TypeVar

from spamfilter.errors import ProtocolError

MAX_VALUES = 200_000
_STRING = re.compile(rb'"[^"\\]*+(?>\\.[^"\\]*+)*+"?', re.DOTALL)

Shape = TypeVar("Shape")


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
