"""Values in a provider's JSON, each checked for the type that it should have."""

import json
from typing import TypeVar

from spamfilter.errors import ProtocolError

Shape = TypeVar("Shape")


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
