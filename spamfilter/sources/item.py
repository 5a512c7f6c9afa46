"""What every reader yields."""

from typing import NamedTuple

from spamfilter.labels import Label


class Mail(NamedTuple):
    """One raw message. `source` is its path, with the position for a mailbox, archive or table."""

    source: str
    raw: bytes
    label: Label | None = None
