"""Following an IMAP account.

Each look lists both folders and compares where every message is with where it was. A change of folder
that is not ours is the user's word.
"""

from collections.abc import Callable, Iterator

from spamfilter.filter.filter import Filter
from spamfilter.home.database import Database
from spamfilter.home.people import Addressees
from spamfilter.home.teaching import learn
from spamfilter.imap.account import Account, Folder
from spamfilter.imap.folders import LABELS, Folders
from spamfilter.imap.memory import Memory, Place, Sighting, Stage
from spamfilter.imap.sorting import Sorter
from spamfilter.imap.training import Trainer

_QUICKEST_RESCUE_SECONDS = 5  # from delivery; no person finds a message in Junk and moves it sooner


class Mailbox:
    """One connection's work on an account. Call `look` first."""

    def __init__(
        self, account: Account, memory: Memory, database: Database, report: Callable[[str], None]
    ) -> None:
        self._account, self._memory, self._database, self._config = account, memory, database, database.config
        self._folders, active = Folders(account, memory, database, report), Filter(self._config)
        self._sorter, self._trainer = Sorter(self._folders, active), Trainer(self._folders, active)
        self._sent = self._config.imap_sent or account.find_sent()

    def look(self) -> None:
        """Note what has changed, and learn the user's moves as corrections."""
        inbox, junk = self._folders.names[Place.INBOX], self._folders.names[Place.JUNK]
        is_sequel = self._memory.last_looked_at(inbox, junk)
        is_same_junk = not self._memory.knows_another_junk(junk)
        if not is_sequel:
            self._folders.report(f"Taking stock of {inbox} and {junk}.")
        self._folders.list_anew()
        found: dict[str, Sighting] = {}
        moved: dict[Place, list[str]] = {place: [] for place in LABELS}
        for key, place in self._places():
            before = self._memory.sighting(key)
            if before is None:
                found[key] = Sighting(place, self._first_stage(key, place, is_sequel))
            elif place in (before.place, Place.UNCLEAR):
                continue  # in both folders: a move by copying is not over until the old copy goes
            elif before.place is Place.UNCLEAR:
                found[key] = Sighting(place, before.stage)
            elif is_sequel or (place is Place.INBOX and is_same_junk):
                found[key] = Sighting(place, Stage.DONE)
                moved[place].append(key)
            else:  # other folders were named, so the message may not have moved
                found[key] = Sighting(place, Stage.DUE)
        for place, keys in moved.items():
            for key in self._correct(place, keys):
                del found[key]  # so that a later look finds the move again
        if self._folders.listings[Place.JUNK].missed_some:
            found |= self._perhaps_rescued([key for key, seen in found.items() if seen.stage is Stage.NEW])
        self._memory.close_look(
            found, self._folders.listings[Place.INBOX].folder, self._folders.listings[Place.JUNK].folder
        )
        if self._sent and self._config.correspondent_days:
            self._read_sent(self._account.look(self._sent))

    def sort(self) -> None:
        self._sorter.sort(self.look)

    def train(self) -> None:
        self._trainer.train()

    def wait(self, seconds: float) -> None:
        self._account.wait(self._folders.listings[Place.INBOX].folder, seconds)

    def _read_sent(self, folder: Folder) -> None:
        if (first := self._memory.first_unread_sent(folder)) and first == folder.next_uid:
            return
        uids = sorted(uid for uid in self._account.search(folder) if uid >= first)[-self._config.imap_limit :]
        found = Addressees(self._database, self._account.heads(folder, uids), self._memory.user)
        if not self._config.imap_dry_run:
            found.store()
        self._memory.close_sent(folder)
        if found.people:
            self._folders.tell(
                "Learned", "Would learn", f"as correspondents: {len(found.people):,} in {folder.name}."
            )

    def _places(self) -> Iterator[tuple[str, Place]]:
        inbox, junk = self._folders.listings[Place.INBOX].uids, self._folders.listings[Place.JUNK].uids
        yield from ((key, Place.UNCLEAR if key in junk else Place.INBOX) for key in inbox)
        yield from ((key, Place.JUNK) for key in junk if key not in inbox)

    def _first_stage(self, key: str, place: Place, is_sequel: bool) -> Stage:
        if place is Place.UNCLEAR:
            return Stage.DONE
        if place is Place.JUNK or not self._memory.knows_inbox(self._folders.names[place]):
            return Stage.DUE
        inbox = self._folders.listings[place]
        # An older UID was there before, unfetchable or marked as deleted.
        return Stage.NEW if is_sequel and inbox.uids[key] >= (inbox.first_new or 0) else Stage.JUDGED

    def _perhaps_rescued(self, new: list[str]) -> dict[str, Sighting]:
        """After a gap in Junk's UIDs, keeps from sorting whatever had the time to pass through Junk."""
        inbox = self._folders.listings[Place.INBOX]
        delays = self._account.seconds_elsewhere(inbox.folder, [inbox.uids[key] for key in new])
        direct = {uid for uid, seconds in delays if seconds < _QUICKEST_RESCUE_SECONDS}
        held = [key for key in new if inbox.uids[key] not in direct]
        if self._config.imap_sort:
            self._folders.report(
                f"{self._folders.names[Place.JUNK]} has a gap in its UIDs, so mail may have left it unseen. "
                f"Left unsorted as perhaps rescued: {len(held):,} of {len(new):,} new."
            )
        return dict.fromkeys(held, Sighting(Place.INBOX, Stage.JUDGED))

    def _correct(self, place: Place, keys: list[str]) -> list[str]:
        """Gives those that the server would not hand over."""
        if not keys:
            return []
        if not self._config.imap_dry_run:
            learn(
                self._database,
                (mail for _, mail in self._folders.read(place, keys)),
                self._memory.user,
                "imap",
            )
        listing = self._folders.listings[place]
        unfetchable = self._account.unfetchable.uids(listing.folder)
        missed = [key for key in keys if listing.uids[key] in unfetchable]
        if count := len(keys) - len(missed):
            self._folders.tell(
                "Learned",
                "Would learn",
                f"as {LABELS[place]}: {count:,} moved to {self._folders.names[place]}.",
            )
        return missed
