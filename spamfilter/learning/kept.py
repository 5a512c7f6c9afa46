"""What a home holds. Reading a home that does not exist creates nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.store import messages, set_aside, versions
from spamfilter.store.database import Database, State, read_state
from spamfilter.store.messages import Counts, StoredMail


class Kept(NamedTuple):
    database: Database

    def message(self, short_id: int) -> StoredMail | None:
        return self.database.read(lambda connection: messages.get(connection, short_id), None)

    def label_of(self, raw: bytes) -> Label | None:
        stored = self.message(id_of(raw))
        return stored.label if stored else None

    def mail(self) -> Iterator[StoredMail]:
        return messages.stream(self.database) if self.database.exists() else iter(())

    def set_aside(self) -> dict[int, Label]:
        return self.database.read(set_aside.read, {})

    def counts(self) -> Counts:
        return self.database.read(messages.counts, Counts())

    def state(self) -> State:
        return self.database.read(read_state, State())

    def models(self) -> list[versions.ModelVersion]:
        """Newest first."""
        return self.database.read(versions.listing, [])
