"""Corrections and model history: what front ends do to a home, short of fitting."""

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import TypeVar

from sqlalchemy import Connection

from spamfilter.errors import ModelError, SourceError
from spamfilter.features.vectorise import FEATURES_VERSION
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.parse import parse
from spamfilter.scoring.model import STARTER_PATH, Model
from spamfilter.service import corrections
from spamfilter.service.batch import for_keeping
from spamfilter.sources.item import Mail
from spamfilter.store import messages, notes, set_aside, versions
from spamfilter.store.database import Database, State, read_state, set_state
from spamfilter.store.home import Home
from spamfilter.store.messages import Counts, Standing, StoredMail
from spamfilter.store.publishing import publish, publish_corrections, publish_model
from spamfilter.store.schema import new_epoch
from spamfilter.store.versions import ModelVersion

STARTER = "starter"
_MAILS_IN_A_TRANSACTION = 100

_Found = TypeVar("_Found")


class Learner:
    """Safe between threads. Make it after any fork. Only the methods that change a home create one."""

    def __init__(self, home: str | None = None) -> None:
        self.database = Database(Home(home))

    def learn(self, raw: bytes, label: Label | None, source: str = "") -> bool:
        """None forgets. Durable and in force on return. True if anything changed."""
        return self.learn_many([Mail(source, raw, label)]) > 0

    def learn_many(self, mails: Iterable[Mail]) -> int:
        """The number of messages that changed."""
        changed, forgetting, mails = 0, False, iter(mails)
        try:
            while lessons := list(map(self._lesson, itertools.islice(mails, _MAILS_IN_A_TRANSACTION))):
                forgetting |= any(isinstance(lesson, int) for lesson in lessons)
                changed += self._commit(lessons)
                publish_corrections(self.database)
        finally:
            if forgetting:
                self.database.erase_deleted()
        return changed

    def review_corrections(self, senders: Container[int] | None = None) -> None:
        """Work out again what each correction covers, as new training mail or a new release can change it."""
        with self.database.reading() as connection:
            sender_of, aside = messages.senders_of_corrections(connection), set_aside.read(connection)
        for short_id, sender in sender_of.items():
            if (senders is None or sender in senders) and (mail := self.message(short_id)):
                record = self._record(mail, is_set_aside=aside.get(short_id) is mail.label)
                with self.database.writing() as connection:
                    if messages.replace_record(connection, mail, record):
                        set_state(connection, epoch=new_epoch())
        publish_corrections(self.database)

    def rollback(self, model_id: str | None = None) -> ModelVersion:
        """Activate a kept model or the starter; by default the one that the active model replaced."""
        wanted = _rollback_target(self.models(), model_id)
        with self.database.writing() as connection:
            abandoned = versions.kept_baseline(connection, read_state(connection).active)
            if wanted == STARTER:
                starter = Model.load(STARTER_PATH)
                versions.activate(connection, starter, STARTER, starter.held_out)
            else:
                # Only a model that loads may become active.
                Model.from_bytes(versions.data(connection, wanted) or b"")
                set_state(connection, active=wanted)
            set_aside.after_rollback(connection, abandoned, versions.kept_baseline(connection, wanted))
            # Or a background refit would replace it at once.
            set_state(connection, settled_revision=read_state(connection).revision, refusal=None)
            chosen = next(version for version in versions.listing(connection) if version.active)
        publish_model(self.database)
        self.review_corrections()
        return chosen

    def sync(self) -> None:
        if self.database.exists():
            if self._read(notes.features_version, FEATURES_VERSION) < FEATURES_VERSION:
                self._upgrade()
            publish(self.database)

    def _upgrade(self) -> None:
        """Mail is read otherwise than before, so fingerprints are taken again and a refit becomes due."""
        with self.database.writing() as connection:
            if fitted := [
                version.id for version in versions.listing(connection) if version.reason != STARTER
            ]:
                # If the newest is not the active one it was rolled back, and that must hold.
                newest, active = (
                    versions.kept_baseline(connection, model_id)
                    for model_id in (fitted[0], read_state(connection).active)
                )
                set_aside.after_rollback(connection, newest, active)
                set_state(connection, settled_revision=-1)
        self.review_corrections()
        with self.database.writing() as connection:
            notes.set_features_version(connection, FEATURES_VERSION)
            set_state(connection, epoch=new_epoch())

    def save_notes(self, scope: str, changes: Mapping[str, str | None]) -> None:
        with self.database.writing() as connection:
            notes.save(connection, scope, changes)

    def notes(self, scope: str) -> dict[str, str]:
        return self._read(lambda connection: notes.read(connection, scope), {})

    def message(self, short_id: int) -> StoredMail | None:
        if not 0 <= short_id < 1 << 64:
            return None
        return self._read(lambda connection: messages.get(connection, short_id), None)

    def label_of(self, raw: bytes) -> Label | None:
        stored = self.message(id_of(raw))
        return stored.label if stored else None

    def labels(self) -> dict[int, Label]:
        kept: dict[int, Standing] = self._read(messages.standings, {})
        return {short_id: standing.label for short_id, standing in kept.items()}

    def set_aside(self) -> dict[int, Label]:
        return self._read(set_aside.read, {})

    def mail(self) -> Iterator[StoredMail]:
        return messages.stream(self.database) if self.database.exists() else iter(())

    def counts(self) -> Counts:
        return self._read(messages.counts, Counts())

    def state(self) -> State:
        return self._read(read_state, State())

    def models(self) -> list[ModelVersion]:
        """Newest first."""
        return self._read(versions.listing, [])

    def _read(self, query: Callable[[Connection], _Found], if_no_home: _Found) -> _Found:
        if not self.database.exists():
            return if_no_home
        with self.database.reading() as connection:
            return query(connection)

    def _lesson(self, mail: Mail) -> int | tuple[StoredMail, bytes]:
        """The id to forget, or the row and record to keep. Parsing is done here, outside the write lock."""
        if not mail.raw or mail.raw.isspace():
            raise SourceError(f"{mail.source or 'the message'} is empty")
        if mail.label is None:
            return id_of(mail.raw)
        stored = for_keeping(mail)
        return stored, self._record(stored)

    def _record(self, mail: StoredMail, is_set_aside: bool = False) -> bytes:
        with self.database.reading() as connection:
            rivals = messages.rivals(connection, mail)
        record = corrections.record(mail.id, parse(mail.raw), mail.label, map(parse, rivals))
        if is_set_aside and mail.label is Label.SPAM:  # or its copies would bring the harm back
            record["covers_copies"] = False
        return record.tobytes()

    def _commit(self, lessons: list[int | tuple[StoredMail, bytes]]) -> int:
        with self.database.writing() as connection:
            first = revision = read_state(connection).revision
            for lesson in lessons:
                if isinstance(lesson, int):
                    if messages.delete(connection, lesson):
                        revision += 1
                        set_aside.take_back(connection, [lesson])
                        set_state(connection, epoch=new_epoch())
                    continue
                mail, record = lesson
                is_known = messages.standings(connection, [mail.id]).get(mail.id) == Standing(
                    mail.label, True
                )
                if not is_known or set_aside.holds(connection, mail.id):
                    revision += 1
                    set_aside.take_back(connection, [mail.id])
                    messages.put_correction(connection, mail, revision, record)
            set_state(connection, revision=revision)
        return revision - first


def _rollback_target(kept: list[ModelVersion], model_id: str | None) -> str:
    active = next((version for version in kept if version.active), None)
    if active is None or (model_id is None and active.reason == STARTER):
        raise ModelError("there is no earlier model to roll back to; see `spamfilter models list`")
    wanted = model_id or active.replaced or STARTER
    if wanted != STARTER and all(version.id != wanted for version in kept):
        raise ModelError(f"model {wanted} is not kept; name one from `spamfilter models list`, or {STARTER}")
    return wanted
