"""Following an IMAP account.

Each look lists both folders and compares where every message is with where it was. A change of folder
that is not ours is the user's word.
"""

from collections.abc import Callable, Collection, Iterator

from spamfilter.errors import SourceError
from spamfilter.home import labels
from spamfilter.home.database import Database
from spamfilter.home.people import add_addressees
from spamfilter.home.teaching import learn
from spamfilter.imap.account import Account, Folder
from spamfilter.imap.memory import Box, Listing, Memory, Sighting, Stage
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.sent import count_addressees, sent_by
from spamfilter.sources.item import Mail

LABELS = {Box.INBOX: Label.HAM, Box.JUNK: Label.SPAM}
_QUICKEST_RESCUE_SECONDS = 5  # from delivery; no person finds a message in Junk and moves it sooner


class Mailbox:
    """An account's inbox and Junk, as the last `look` found them."""

    def __init__(
        self, account: Account, memory: Memory, database: Database, report: Callable[[str], None]
    ) -> None:
        self.account, self.memory, self.database, self.report = account, memory, database, report
        self.config = config = database.config
        # Junk first, so that a message rescued during a listing is known to have been there.
        self.names = {Box.JUNK: config.imap_junk or account.find_junk(), Box.INBOX: config.imap_inbox}
        self.listings: dict[Box, Listing] = {}
        if len({name.lower() for name in self.names.values()}) == 1:
            raise SourceError("--inbox and --junk name the same folder")
        self._sent = config.imap_sent or account.find_sent()

    def look(self) -> None:
        """Note what has changed, and learn the user's moves as corrections."""
        inbox, junk = self.names[Box.INBOX], self.names[Box.JUNK]
        is_sequel = self.memory.last_looked_at(inbox, junk)
        is_same_junk = not self.memory.knows_another_junk(junk)
        if not is_sequel:
            self.report(f"Taking stock of {inbox} and {junk}.")
        self.listings = {
            box: self.memory.list_folder(self.account, box, name) for box, name in self.names.items()
        }
        found: dict[str, Sighting] = {}
        moved: dict[Box, list[str]] = {box: [] for box in LABELS}
        for key, box in self._boxes():
            before = self.memory.sighting(key)
            if before is None:
                found[key] = Sighting(box, self._first_stage(key, box, is_sequel))
            elif box in (before.box, Box.UNCLEAR):
                continue  # in both folders: a move by copying is not over until the old copy goes
            elif before.box is Box.UNCLEAR:
                found[key] = Sighting(box, before.stage)
            elif is_sequel or (box is Box.INBOX and is_same_junk):
                found[key] = Sighting(box, Stage.DONE)
                moved[box].append(key)
            else:  # other folders were named, so the message may not have moved
                found[key] = Sighting(box, Stage.DUE)
        for box, keys in moved.items():
            for key in self._correct(box, keys):
                del found[key]  # so that a later look finds the move again
        if self.listings[Box.JUNK].missed_some:
            found |= self._perhaps_rescued([key for key, seen in found.items() if seen.stage is Stage.NEW])
        self.memory.close_look(found, self.listings[Box.INBOX].folder, self.listings[Box.JUNK].folder)
        if self._sent and self.config.correspondent_days:
            self._read_sent(self.account.look(self._sent))

    def matching(self, box: Box, keys: Collection[str], *criteria: str) -> set[str]:
        listing = self.listings[box]
        found = self.account.search(listing.folder, *criteria)
        return {key for key in keys if listing.uids[key] in found}

    def at(self, box: Box, keys: Collection[str], stages: set[Stage]) -> set[str]:
        """Those that are in this folder only, and at one of these stages."""
        wanted = {Sighting(box, stage) for stage in stages}
        other = self.listings[Box.JUNK if box is Box.INBOX else Box.INBOX].uids
        return {key for key in keys if key not in other and self.memory.sighting(key) in wanted}

    def read(self, box: Box, keys: Collection[str]) -> Iterator[tuple[str, Mail]]:
        listing = self.listings[box]
        by_uid = {listing.uids[key]: key for key in keys}
        for uid, raw in self.account.messages(listing.folder, by_uid):
            yield (
                by_uid[uid],
                Mail(f"imap:{listing.folder.name};uid={uid}", raw, LABELS[box], user=self.memory.user),
            )

    def label_in_home(self, raw: bytes) -> Label | None:
        return self.database.read(labels.label_of, id_of(raw), self.memory.user)

    def record(self, keys: Collection[str], box: Box, stage: Stage) -> None:
        self.memory.record(dict.fromkeys(keys, Sighting(box, stage)))

    def tell(self, did: str, would: str, rest: str) -> None:
        self.report(f"{would if self.database.config.imap_dry_run else did} {rest}")

    def wait(self, seconds: float) -> None:
        self.account.wait(self.listings[Box.INBOX].folder, seconds)

    def _read_sent(self, folder: Folder) -> None:
        if (first := self.memory.first_unread_sent(folder)) and first == folder.next_uid:
            return
        uids = sorted(uid for uid in self.account.search(folder) if uid >= first)[-self.config.imap_limit :]
        sent = [each for head in self.account.heads(folder, uids) for each in sent_by(head, self.memory.user)]
        if not self.config.imap_dry_run:
            add_addressees(self.database, sent)
        self.memory.close_sent(folder)
        if count := count_addressees(sent):
            self.tell("Learned", "Would learn", f"as correspondents: {count:,} in {folder.name}.")

    def _boxes(self) -> Iterator[tuple[str, Box]]:
        inbox, junk = self.listings[Box.INBOX].uids, self.listings[Box.JUNK].uids
        yield from ((key, Box.UNCLEAR if key in junk else Box.INBOX) for key in inbox)
        yield from ((key, Box.JUNK) for key in junk if key not in inbox)

    def _first_stage(self, key: str, box: Box, is_sequel: bool) -> Stage:
        if box is Box.UNCLEAR:
            return Stage.DONE
        if box is Box.JUNK or not self.memory.knows_inbox(self.names[box]):
            return Stage.DUE
        inbox = self.listings[box]
        # An older UID was there before, unfetchable or marked as deleted.
        return Stage.NEW if is_sequel and inbox.uids[key] >= (inbox.first_new or 0) else Stage.JUDGED

    def _perhaps_rescued(self, new: list[str]) -> dict[str, Sighting]:
        """After a gap in Junk's UIDs, keeps from sorting whatever had the time to pass through Junk."""
        inbox = self.listings[Box.INBOX]
        delays = self.account.seconds_elsewhere(inbox.folder, [inbox.uids[key] for key in new])
        direct = {uid for uid, seconds in delays if seconds < _QUICKEST_RESCUE_SECONDS}
        held = [key for key in new if inbox.uids[key] not in direct]
        if self.config.imap_sort:
            self.report(
                f"{self.names[Box.JUNK]} has a gap in its UIDs, so mail may have left it unseen. "
                f"Left unsorted as perhaps rescued: {len(held):,} of {len(new):,} new."
            )
        return dict.fromkeys(held, Sighting(Box.INBOX, Stage.JUDGED))

    def _correct(self, box: Box, keys: list[str]) -> list[str]:
        """Gives those that the server would not hand over."""
        if not keys:
            return []
        if not self.config.imap_dry_run:
            learn(
                self.database,
                (mail for _, mail in self.read(box, keys)),
                self.memory.user,
                "imap",
            )
        listing = self.listings[box]
        unfetchable = self.account.unfetchable.uids(listing.folder)
        missed = [key for key in keys if listing.uids[key] in unfetchable]
        if count := len(keys) - len(missed):
            self.tell(
                "Learned",
                "Would learn",
                f"as {LABELS[box]}: {count:,} moved to {self.names[box]}.",
            )
        return missed
