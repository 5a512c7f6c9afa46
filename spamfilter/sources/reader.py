"""Whatever the user names, as a stream of raw mail."""

import errno
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.sources.item import Mail, ReadOptions, Tally
from spamfilter.sources.opening import STANDARD_INPUT, Opener

if TYPE_CHECKING:
    from spamfilter.mail.sent import Sent

Paths = Iterable[str | os.PathLike[str]]


class Reader:
    """Reads files, mailboxes, folders, archives and tables; "-" is standard input.

    A missing path raises SourceError at once. An unreadable file goes into `failures`, and the rest is read.
    """

    def __init__(self, options: ReadOptions | None = None) -> None:
        self._options = options or ReadOptions()
        self._tally = Tally()

    @property
    def failures(self) -> list[str]:
        return self._tally.failures

    @property
    def skipped(self) -> dict[str, list[str]]:
        return self._tally.skipped

    @property
    def sent(self) -> "list[Sent]":
        """What `read_labelled` has found in Sent folders."""
        return self._tally.sent

    def read(self, paths: Paths) -> Iterator[Mail]:
        """Every message, in source order and with no label."""
        opener = Opener(self._options, self._tally, labelled=False)
        return (mail for path in _existing(paths) for mail in opener.source(path, None))

    def read_labelled(self, sources: Paths = (), ham: Paths = (), spam: Paths = ()) -> Iterator[Mail]:
        """The messages to learn from. Those in `sources` get their labels from layout or from a column."""
        groups = ((sources, None), (ham, Label.HAM), (spam, Label.SPAM))
        return self._labelled([(path, label) for paths, label in groups for path in _existing(paths)])

    def summary(self) -> list[str]:
        """What has been read from where under which label, and what was skipped and why."""
        return self._tally.lines()

    def _labelled(self, named: list[tuple[str, Label | None]]) -> Iterator[Mail]:
        opener = Opener(self._options, self._tally, labelled=True, named=named)
        for path, label in named:
            yield from opener.source(path, label)
        if named and not self._tally.read:
            causes = [*self.failures, *(f"skipped {skipped}" for skipped in self._tally.skips())]
            raise SourceError(f"no mail to use: {'; '.join(causes[:3]) or f'{named[0][0]} is empty'}")


def _existing(paths: Paths) -> list[str]:
    names = [os.fspath(path) for path in paths]
    for name in names:
        try:
            if name != STANDARD_INPUT:
                os.stat(name)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR):
                raise SourceError(f"{name}: no such file or folder") from None
    return names
