"""What is remembered of an IMAP account between looks: hashes and places, never text."""

import time
from collections.abc import Callable, Collection, Mapping
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from spamfilter.home import labels, schema, teaching
from spamfilter.home.database import Database, read_notes, save_notes, set_state
from spamfilter.imap.account import Account, Folder
from spamfilter.users import key_of

_FORMAT_VERSION = 1
_RULED_OUT = "never"

RETRY_AFTER_SECONDS = 24 * 3600  # the server may have been repaired


class Box(StrEnum):
    INBOX = "inbox"
    JUNK = "junk"
    UNCLEAR = "unclear"  # in both folders, or in a move of ours that was not confirmed


class Stage(StrEnum):
    DUE = "due"  # its folder is its label, and it has yet to be trained on
    NEW = "new"  # came to the inbox since the first look, and may be sorted
    JUDGED = "judged"  # is where it is by our verdict, which teaches nothing
    REFUSED = "refused"  # was in a batch whose model failed the check
    DONE = "done"


class Sighting(NamedTuple):
    box: Box
    stage: Stage


class Listing(NamedTuple):
    folder: Folder
    uids: dict[str, int]  # by delivery key, oldest first
    first_new: int | None  # the lowest UID given out since the last look, if that is known
    missed_some: bool  # whether mail may have come and gone unseen since then


class Memory:
    """Changes are durable at once; in a dry run they last only as long as this object."""

    def __init__(self, database: Database, account_id: str, user: str, dry_run: bool) -> None:
        self._database, self._dry_run, self.user = database, dry_run, user
        self._scope = f"imap/{_FORMAT_VERSION}/{account_id}"
        self._notes = database.read(read_notes, self._scope)

    def claim_earlier_mail(self) -> None:
        """The first release did not note whose its mail was, but a home with one account leaves no doubt."""
        if self._dry_run or not (self._notes and self.user):
            return
        scopes = sa.select(schema.notes.c.scope).where(schema.notes.c.scope.startswith("imap/")).distinct()
        with self._database.writing() as connection:
            if connection.scalars(scopes).all() == [self._scope] and labels.claim_imap_mail(
                connection, self.user
            ):
                set_state(connection, epoch=schema.new_epoch())
        teaching.publish(self._database)

    def last_looked_at(self, inbox: str, junk: str) -> bool:
        """Whether the sightings refer to these two folders."""
        return self._notes.get("folders") == repr((inbox, junk))

    def knows_inbox(self, name: str) -> bool:
        return _inbox_note(name) in self._notes

    def knows_another_junk(self, name: str) -> bool:
        """Whether a sighting in Junk may refer to some other folder than this."""
        return self._notes.get("only junk", name) != name

    def sighting(self, key: str) -> Sighting | None:
        box, _, stage = self._notes.get(f"mail {key}", "").partition(" ")
        return Sighting(Box(box), Stage(stage)) if box else None

    def record(self, sightings: Mapping[str, Sighting], also: Mapping[str, str] | None = None) -> None:
        self._save({**{f"mail {key}": " ".join(seen) for key, seen in sightings.items()}, **(also or {})})

    def list_folder(self, account: Account, box: Box, name: str) -> Listing:
        """Keys are cached by UID, so a new UIDVALIDITY costs one more reading of some headers."""
        folder = account.look(name)
        present = account.search(folder)
        prefix, numbering = f"uid {box} ", f"{folder.validity} {name}"
        cached = {int(uid): key for uid, key in self._under(prefix).items()}
        is_renumbered = self._notes.get(f"numbering {box}") != numbering
        keys = {} if is_renumbered else {uid: key for uid, key in cached.items() if uid in present}
        changes: dict[str, str | None] = {f"{prefix}{uid}": None for uid in cached.keys() - keys.keys()}
        if is_renumbered:
            changes |= {f"numbering {box}": numbering, f"next {box}": None}
        gone_unread = self.failed_fetches(folder).keys() - present
        self._save(changes | {f"{_failure_prefix(folder)}{uid}": None for uid in gone_unread})
        for batch in account.delivery_keys(folder, present - keys.keys()):
            self._save({f"{prefix}{uid}": key for uid, key in batch.items()})
            keys |= batch
        first_new = int(self._notes.get(f"next {box}", 0)) or None
        given_out = range(first_new or folder.next_uid, folder.next_uid)
        unfetchable = account.unfetchable.uids(folder)
        missed_some = bool(gone_unread - cached.keys()) or any(
            uid not in keys and uid not in unfetchable for uid in given_out
        )
        return Listing(folder, {key: uid for uid, key in sorted(keys.items())}, first_new, missed_some)

    def failed_fetches(self, folder: Folder) -> dict[int, int]:
        """When each UID last failed."""
        return {int(uid): int(when) for uid, when in self._under(_failure_prefix(folder)).items()}

    def note_failed_fetch(self, folder: Folder, uid: int) -> None:
        self._save({f"{_failure_prefix(folder)}{uid}": str(int(time.time()))})

    def was_sorting(self) -> bool:
        return "sorting" in self._notes

    def note_sorting(self, is_sorting: bool) -> None:
        self._save({"sorting": "on" if is_sorting else None})

    def read_since(self, read: Collection[str]) -> dict[str, int]:
        """When each was first found so, less those that are dealt with. Any other clock starts anew."""
        known, now = self._under("read "), str(int(time.time()))
        since = {key: known.get(key, now) for key in read}
        stopped = {key: None for key, when in known.items() if when != _RULED_OUT}
        self._save({f"read {key}": when for key, when in (stopped | since).items()})
        return {key: int(when) for key, when in since.items() if when != _RULED_OUT}

    def stop_waiting_for(self, keys: Collection[str]) -> None:
        self._save({f"read {key}": _RULED_OUT for key in keys})

    def first_unread_sent(self, folder: Folder) -> int:
        numbering, _, uid = self._notes.get("sent", "").rpartition(" ")
        return int(uid) if numbering == f"{folder.validity} {folder.name}" else 0

    def close_sent(self, folder: Folder) -> None:
        self._save({"sent": f"{folder.validity} {folder.name} {folder.next_uid}"})

    def close_look(self, sightings: Mapping[str, Sighting], inbox: Folder, junk: Folder) -> None:
        """Record what a look found, and how far it saw, together."""
        extent = {
            "user": str(key_of(self.user)),  # so that erasing the user finds these notes
            "folders": repr((inbox.name, junk.name)),
            _inbox_note(inbox.name): "known",
            "only junk": "" if self.knows_another_junk(junk.name) else junk.name,
            f"next {Box.INBOX}": str(inbox.next_uid),
            f"next {Box.JUNK}": str(junk.next_uid),
        }
        self.record(sightings, extent)

    def _under(self, prefix: str) -> dict[str, str]:
        return {name[len(prefix) :]: value for name, value in self._notes.items() if name.startswith(prefix)}

    def _save(self, changes: Mapping[str, str | None]) -> None:
        changes = {name: value for name, value in changes.items() if self._notes.get(name) != value}
        if changes and not self._dry_run:
            with self._database.writing() as connection:
                save_notes(connection, self._scope, changes)
        for name, value in changes.items():
            if value is None:
                del self._notes[name]
            else:
                self._notes[name] = value


def _inbox_note(name: str) -> str:
    return f"inbox {name[-150:]}"


def _failure_prefix(folder: Folder) -> str:
    return f"unfetchable {folder.validity} {folder.name[-100:]}\t"


class Unfetchable:
    def __init__(self, memory: Memory, report: Callable[[str], None]) -> None:
        self._memory, self._report = memory, report

    def uids(self, folder: Folder) -> set[int]:
        failures = self._memory.failed_fetches(folder)
        return {uid for uid, when in failures.items() if time.time() - when < RETRY_AFTER_SECONDS}

    def add(self, folder: Folder, uid: int, reason: str) -> None:
        self._memory.note_failed_fetch(folder, uid)
        self._report(f"Skipping UID {uid} in {folder.name} for a day ({reason}).")
