"""What every reader is told, yields and raises."""

from typing import NamedTuple

from spamfilter.errors import SourceError
from spamfilter.labels import Label


class Mail(NamedTuple):
    """One raw message. `source` is its path, with the position for a mailbox, archive or table."""

    source: str
    raw: bytes
    label: Label | None = None
    id: int | None = None  # its short identity, where that is already known
    vector: bytes | None = None  # and what a fit has made of it before


class ReadOptions(NamedTuple):
    """Columns go by name or by number, from 1. `include_filtered` takes Junk that we put there ourselves."""

    text_column: str | None = None
    label_column: str | None = None
    spam_label: tuple[str, ...] = ()
    encoding: str | None = None
    include_filtered: bool = False


class LimitError(SourceError):
    """An archive is past a limit, so none of the rest of it is read."""


class AmbiguousSourceError(SourceError):
    """A table or mailbox can be read only with an option, which the message names."""
