"""What every reader is told, yields and raises, and its account of what it read and skipped."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from spamfilter.errors import SourceError
from spamfilter.labels import Basis, Label

if TYPE_CHECKING:
    from spamfilter.mail.sent import Sent

_MAX_PLACES_LISTED = 20


class Mail(NamedTuple):
    """One raw message. `source` is its path, with the position for a mailbox, archive or table."""

    source: str
    raw: bytes
    label: Label | None = None
    id: int = 0  # its short identity, where that is already known
    vector: bytes | None = None  # and what a fit has made of it before
    basis: Basis = Basis.FILED
    user: str = ""  # whose mailbox it is from, if that is known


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


class Tally:
    def __init__(self) -> None:
        self.read: Counter[tuple[str, Label | None]] = Counter()
        self.notes: dict[str, str] = {}
        self.failures: list[str] = []
        self.sent: list[Sent] = []  # from the accounts' Sent folders
        self.skipped: dict[str, list[str]] = {}  # by reason

    def skip(self, source: str, reason: str) -> None:
        self.skipped.setdefault(reason, []).append(source)

    def fail(self, source: str, error: Exception) -> None:
        self.failures.append(f"{source}: {getattr(error, 'strerror', None) or error}")

    def lines(self) -> list[str]:
        places: dict[str, Counter[Label | None]] = {}
        for (where, label), count in self.read.items():
            places.setdefault(where, Counter())[label] = count
        lines = []
        for where in list(places)[:_MAX_PLACES_LISTED]:
            note = f" ({self.notes[where]})" if where in self.notes else ""
            lines.append(f"Read {_amounts(places.pop(where))} from {_named(where)}{note}")
        if places:
            rest: Counter[Label | None] = Counter()
            for counts in places.values():
                rest.update(counts)
            lines.append(f"Read {_amounts(rest)} from {len(places):,} more")
        lines += [f"Skipped {skipped}" for skipped in self.skips()]
        if self.failures:
            lines.append(f"Could not read {len(self.failures):,}")
        return lines

    def skips(self) -> list[str]:
        return [
            f"{len(sources):,} {reason}: {_named(sources[0])}{', ...' if len(sources) > 1 else ''}"
            for reason, sources in sorted(self.skipped.items(), key=lambda each: -len(each[1]))
        ]


def _amounts(counts: Counter[Label | None]) -> str:
    return " and ".join(
        f"{counts[label]:,} {label or 'unlabelled'}" for label in (*Label, None) if counts[label]
    )


def _named(source: str) -> str:
    return "standard input" if source == "-" else source
