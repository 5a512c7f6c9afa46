"""An account's inbox and Junk, as the last look found them."""

from collections.abc import Callable, Collection, Iterator

from spamfilter.errors import SourceError
from spamfilter.home.database import Database
from spamfilter.imap.account import Account
from spamfilter.imap.memory import Listing, Memory, Place, Sighting, Stage
from spamfilter.labels import Label
from spamfilter.sources.item import Mail

LABELS = {Place.INBOX: Label.HAM, Place.JUNK: Label.SPAM}


class Folders:
    def __init__(
        self, account: Account, memory: Memory, database: Database, report: Callable[[str], None]
    ) -> None:
        self.account, self.memory, self.database, self.report = account, memory, database, report
        config = database.config
        # Junk first, so that a message rescued during a listing is known to have been there.
        self.names = {Place.JUNK: config.imap_junk or account.find_junk(), Place.INBOX: config.imap_inbox}
        self.listings: dict[Place, Listing] = {}
        if len({name.lower() for name in self.names.values()}) == 1:
            raise SourceError("--inbox and --junk name the same folder")

    def list_anew(self) -> None:
        self.listings = {
            place: self.memory.list_folder(self.account, place, name) for place, name in self.names.items()
        }

    def matching(self, place: Place, keys: Collection[str], *criteria: str) -> set[str]:
        listing = self.listings[place]
        found = self.account.search(listing.folder, *criteria)
        return {key for key in keys if listing.uids[key] in found}

    def at(self, place: Place, keys: Collection[str], stages: set[Stage]) -> set[str]:
        """Those that are in this folder only, and at one of these stages."""
        wanted = {Sighting(place, stage) for stage in stages}
        other = self.listings[Place.JUNK if place is Place.INBOX else Place.INBOX].uids
        return {key for key in keys if key not in other and self.memory.sighting(key) in wanted}

    def read(self, place: Place, keys: Collection[str]) -> Iterator[tuple[str, Mail]]:
        listing = self.listings[place]
        by_uid = {listing.uids[key]: key for key in keys}
        for uid, raw in self.account.messages(listing.folder, by_uid):
            yield by_uid[uid], Mail(f"imap:{listing.folder.name};uid={uid}", raw, LABELS[place])

    def record(self, keys: Collection[str], place: Place, stage: Stage) -> None:
        self.memory.record(dict.fromkeys(keys, Sighting(place, stage)))

    def tell(self, did: str, would: str, rest: str) -> None:
        self.report(f"{would if self.database.config.imap_dry_run else did} {rest}")
