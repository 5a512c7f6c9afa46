"""What every reader yields, and raises."""

from typing import NamedTuple

from spamfilter.errors import SourceError
from spamfilter.labels import Label

# Of a longer message, readers yield this much and one byte more, so that the parser sees it is cut.
MAX_MESSAGE_BYTES = 100 << 20


class Mail(NamedTuple):
    """One raw message. `source` is its path, with the position for a mailbox, archive or table."""

    source: str
    raw: bytes
    label: Label | None = None


class LimitError(SourceError):
    """An archive is past a limit, so none of the rest of it is read."""


class AmbiguousTableError(SourceError):
    """A table can be read only with an option, which the message names."""
