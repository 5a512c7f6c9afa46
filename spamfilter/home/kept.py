"""What a home holds. Reading a home that does not exist creates nothing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from spamfilter.errors import SourceError
from spamfilter.filter.files import file_version
from spamfilter.filter.rules import Rule
from spamfilter.home import corrections, history, influence, messages, rules, set_aside, versions
from spamfilter.home.corrections import Correction
from spamfilter.home.database import Database, State, read_state
from spamfilter.home.messages import Counts, Standing, StoredMail
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.mime import heading_of
from spamfilter.model.model import STARTER_PATH, Model


class Kept(NamedTuple):
    database: Database

    def message(self, short_id: int) -> StoredMail | None:
        return self.database.read(lambda connection: messages.get(connection, short_id), None)

    def label_of(self, raw: bytes) -> Label | None:
        stored = self.message(id_of(raw))
        return stored.label if stored else None

    def mail(self) -> Iterator[StoredMail]:
        return messages.stream(self.database) if self.database.exists() else iter(())

    def standings(self) -> dict[int, Standing]:
        """The labels that a fit would take."""
        return self.database.read(influence.standings, {})

    def corrections(
        self, user: str | None = None, since: float | None = None, message: int | None = None
    ) -> list[Correction]:
        return self.database.read(lambda connection: corrections.find(connection, user, message, since), [])

    def described(self, correction: Correction) -> dict[str, Any]:
        sender, subject = heading_of(mail.raw if (mail := self.message(correction.message)) else b"")
        return {
            "id": correction.id,
            "time": correction.time,
            "user": correction.user or None,
            "via": correction.via,
            "label": Label.of(correction.is_spam),
            "was": correction.was,
            "sender": sender,
            "subject": subject,
        }

    def rules(self, user: str | None = None) -> list[Rule]:
        return self.database.read(lambda connection: rules.listing(connection, user), [])

    def verdicts(self, wanted: history.Search, limit: int | None, skip: int = 0) -> list[dict[str, Any]]:
        return self.database.read(lambda connection: history.search(connection, wanted, limit, skip), [])

    def judged_text(self, entry: int) -> bytes:
        if (raw := self.database.read(lambda connection: history.text_of(connection, entry), None)) is None:
            raise SourceError(
                f"the history has no text under the id {entry}; `serve --history-text` keeps it"
            )
        return raw

    def set_aside(self) -> dict[int, Label]:
        return self.database.read(set_aside.read, {})

    def counts(self) -> Counts:
        return self.database.read(messages.counts, Counts())

    def state(self) -> State:
        return self.database.read(read_state, State())

    def active_model(self) -> Model:
        """As its file has it, whatever model the config names."""
        path = self.database.home.model
        return Model.load(path if file_version(path) else STARTER_PATH)

    def models(self) -> list[versions.ModelVersion]:
        """Newest first."""
        return self.database.read(versions.listing, [])
