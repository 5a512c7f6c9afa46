"""What a stored message holds in place of an attachment's body: the text that was read from it."""

import base64
import json

from spamfilter.mail import limits
from spamfilter.mail.message import Enclosure


def kept_form(enclosures: list[Enclosure]) -> bytes:
    """So that a stored message reads as it did when it came."""
    return b"read:" + base64.encodebytes(json.dumps(enclosures).encode())


def restored(kept: bytes) -> list[Enclosure]:
    """A sender can write this form too, so nothing about it is taken for granted."""
    try:
        found = json.loads(base64.b64decode(kept[: 2 * limits.MAX_TEXT_BYTES]))[: limits.MAX_ENCLOSURES]
        return [
            Enclosure(
                str(text)[: limits.MAX_ENCLOSED_CHARACTERS],
                list(map(str, links[: limits.MAX_LINKS])),
                bool(kind),
            )
            for text, links, kind in found
        ]
    except (ValueError, TypeError, LookupError, RecursionError):
        return []
