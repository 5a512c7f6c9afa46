"""An IMAP account. Only `move` opens a folder for writing."""

import contextlib
import hashlib
import time
from collections.abc import Iterable, Iterator
from email import message_from_bytes
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Protocol

from imapclient import IMAPClient
from imapclient.datetime_util import parse_to_datetime
from imapclient.exceptions import IMAPClientError

from spamfilter.errors import SourceError
from spamfilter.imap.connection import Connection, ImapInterrupted, talking
from spamfilter.sources.layout import Role, folder_role

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
BATCH_MESSAGES = 250
_BATCH_BYTES = 16 * 1024 * 1024
_SEARCH_WINDOW = 50_000  # imaplib refuses an answer of over a megabyte
_WITNESSES = 4  # messages of each folder that are tried before a failure counts as an outage
# A move keeps these, while a second delivery of the same text has its own.
_DELIVERY_FIELDS = "BODY.PEEK[HEADER.FIELDS (RECEIVED MESSAGE-ID DATE FROM TO SUBJECT)]"


class Folder(NamedTuple):
    """A folder at one moment. Its UIDs mean something only together with `validity`."""

    name: str
    validity: int
    next_uid: int
    size: int


class Skipped(Protocol):
    """The messages that the server will not hand over."""

    def uids(self, folder: Folder) -> set[int]: ...

    def add(self, folder: Folder, uid: int, reason: str) -> None: ...


class _FetchFailed(ImapInterrupted):
    """One message may be the cause. The connection is usable again."""


class Account:
    def __init__(self, connection: Connection, unfetchable: Skipped) -> None:
        self._connection, self.unfetchable = connection, unfetchable
        self._opened: dict[str, None] = {}

    @property
    def _client(self) -> IMAPClient:
        return self._connection.client

    def find_junk(self) -> str:
        if len(names := self._special(rb"\Junk", Role.JUNK, Role.SPAM)) != 1:
            found = " and ".join(sorted(names)) or "no folder"
            raise SourceError(f"{found} could be the account's Junk: name one with --junk")
        return names[0]

    def find_sent(self) -> str | None:
        return next(iter(self._special(rb"\Sent", Role.SENT)), None)

    def _special(self, mark: bytes, *roles: Role) -> list[str]:
        """The folder with this special-use mark, or else those with a usual name."""
        with talking("list the folders"):
            if marked := self._client.find_special_folder(mark):
                return [marked]
            return [
                name
                for flags, delimiter, name in self._client.list_folders()
                if rb"\noselect" not in map(bytes.lower, flags) and _role_of(name, delimiter) in roles
            ]

    def can(self, capability: str) -> bool:
        with talking("ask what the server can do"):
            return bool(self._client.has_capability(capability))

    def look(self, name: str, writable: bool = False) -> Folder:
        with talking(f"open the folder {name}"):
            status = self._client.select_folder(name, readonly=not writable)
        self._opened[name] = None
        return Folder(name, status[b"UIDVALIDITY"], status.get(b"UIDNEXT", 0), status[b"EXISTS"])

    def search(self, folder: Folder, *criteria: str) -> set[int]:
        """The UIDs that match, less those marked as deleted."""
        starts = range(1, folder.size + 1, _SEARCH_WINDOW)
        windows = [
            f"{start}:{'*' if start == starts[-1] else start + _SEARCH_WINDOW - 1}" for start in starts
        ]
        with self._inside(folder):
            # Last first, because an expunge meanwhile shifts messages towards the start.
            return {
                uid
                for window in windows[::-1]
                for uid in self._client.search([window, "UNDELETED", *criteria])
            }

    def delivery_keys(self, folder: Folder, uids: Iterable[int]) -> Iterator[dict[int, str]]:
        """In batches, a name for each message that stays the same in any folder and under any UID."""
        for batch in _batches(uids):
            heads = self._fetch(folder, batch, _DELIVERY_FIELDS)
            yield {
                uid: hashlib.sha256(b"".join(head.split())).hexdigest()[:24] for uid, head in heads.items()
            }

    def heads(self, folder: Folder, uids: Iterable[int]) -> Iterator[bytes]:
        for batch in _batches(uids):
            yield from self._fetch(folder, batch, "BODY.PEEK[HEADER]").values()

    def messages(self, folder: Folder, uids: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Leaves out those that are gone, unfetchable, empty or over MAX_MESSAGE_BYTES."""
        for batch in _batches(uids):
            for group in _by_weight(self._fetch(folder, batch, "RFC822.SIZE")):
                bodies = self._fetch(folder, group, "BODY.PEEK[]")
                yield from ((uid, raw) for uid, raw in bodies.items() if raw.strip())

    def seconds_elsewhere(self, folder: Folder, uids: Iterable[int]) -> Iterator[tuple[int, float]]:
        """The longest that each message can have lain in other folders, where its delivery is dated."""
        for batch in _batches(uids):
            saved = self._fetch(folder, batch, "SAVEDATE") if self.can("SAVEDATE") else {}
            # Not INTERNALDATE, which starts anew when a client moves mail by uploading it.
            for uid, head in self._fetch(folder, batch, "BODY.PEEK[HEADER.FIELDS (RECEIVED)]").items():
                with contextlib.suppress(ValueError, OverflowError):
                    here_by = (
                        parse_to_datetime(saved[uid], False).timestamp() if uid in saved else time.time()
                    )
                    yield uid, abs(here_by - _delivered_at(head))

    def move(self, folder: Folder, uids: Iterable[int], destination: str) -> None:
        for batch in _batches(uids):
            with self._inside(folder, writable=True):
                if self.can("MOVE"):
                    self._client.move(batch, destination)
                else:
                    self._client.copy(batch, destination)
                    self._client.delete_messages(batch, silent=True)
                    # A plain EXPUNGE would also destroy what the user has marked as deleted.
                    self._client.uid_expunge(batch)

    def wait(self, folder: Folder, seconds: float) -> None:
        """Until the folder is no longer as it was, or the time is up."""
        if not self.can("IDLE"):
            time.sleep(seconds)
        elif self.look(folder.name) == folder:
            with talking("wait for mail"):
                self._client.idle()
                self._client.idle_check(seconds)
                self._client.idle_done()

    @contextlib.contextmanager
    def _inside(self, folder: Folder, writable: bool = False) -> Iterator[None]:
        if self.look(folder.name, writable).validity != folder.validity:
            raise ImapInterrupted(f"the server renumbered {folder.name} meanwhile; the next run catches up")
        with talking(f"{'move mail from' if writable else 'read'} {folder.name}"):
            yield

    def _fetch(self, folder: Folder, uids: list[int], item: str) -> dict[int, Any]:
        """Halves a batch that fails, until the message at fault is found and can be left out."""
        uids = sorted(set(uids) - self.unfetchable.uids(folder))
        if not uids:
            return {}
        try:
            return self._fetch_once(folder, uids, item)
        except _FetchFailed:
            if len(uids) == 1:
                return self._fetch_suspect(folder, uids[0], item)
        half = len(uids) // 2
        return self._fetch(folder, uids[:half], item) | self._fetch(folder, uids[half:], item)

    def _fetch_suspect(self, folder: Folder, uid: int, item: str) -> dict[int, Any]:
        """It is at fault only if it fails between two fetches of other mail that work."""
        worked_before = self._serves_other_mail(folder, uid, item)
        try:
            return self._fetch_once(folder, [uid], item)
        except _FetchFailed as failure:
            if not (worked_before and self._serves_other_mail(folder, uid, item)):
                raise
            self.unfetchable.add(folder, uid, str(failure))
            return {}

    def _serves_other_mail(self, suspects_folder: Folder, suspect: int, item: str) -> bool:
        for name in dict.fromkeys([suspects_folder.name, *self._opened, "INBOX"]):
            folder = self.look(name)
            others = self.search(folder) - self.unfetchable.uids(folder)
            uids = sorted(others - {suspect} if name == suspects_folder.name else others)
            # Spread out, because damage comes in runs.
            for uid in uids[:: -(len(uids) // _WITNESSES + 1)]:
                with contextlib.suppress(_FetchFailed):
                    if self._fetch_once(folder, [uid], item):
                        return True
        return False

    def _fetch_once(self, folder: Folder, uids: list[int], item: str) -> dict[int, Any]:
        with self._inside(folder):
            try:
                answers = self._client.fetch(uids, [item])
            except TimeoutError:
                raise
            except (IMAPClientError, OSError) as error:
                failure = _FetchFailed(f"cannot read {folder.name}: {error}")
                if failure.is_throttling:
                    raise
                if isinstance(error, IMAPClient.AbortError | OSError):
                    self._connection.reopen()
                raise failure from None
        # Servers spell the item back in their own way, and mix in news of other messages.
        start = b"BODY[" if item.startswith("BODY") else item.encode()
        return {
            uid: value
            for uid in uids
            for name, value in answers.get(uid, {}).items()
            if name.startswith(start) and value is not None
        }


def _delivered_at(head: bytes) -> float:
    """By the topmost Received, which the user's own provider wrote."""
    received = str(message_from_bytes(head).get("Received", ""))
    return parsedate_to_datetime(received.rpartition(";")[2]).timestamp()


def _role_of(name: str, delimiter: bytes | None) -> Role | None:
    leaf = name.lower().removeprefix("inbox" + (delimiter or b"").decode())
    return None if leaf == "bulk" else folder_role(leaf)  # people keep newsletters in "Bulk"


def _batches(uids: Iterable[int]) -> Iterator[list[int]]:
    ordered = sorted(uids)
    return (ordered[start : start + BATCH_MESSAGES] for start in range(0, len(ordered), BATCH_MESSAGES))


def _by_weight(sizes: dict[int, int]) -> list[list[int]]:
    groups: list[list[int]] = []
    weight = 0
    for uid, size in sizes.items():
        if size <= MAX_MESSAGE_BYTES:
            if not groups or weight + size > _BATCH_BYTES:
                groups.append([])
                weight = 0
            groups[-1].append(uid)
            weight += size
    return groups
