"""Corrections: storing them, and keeping their fingerprints right. Safe between threads."""

import itertools
from collections.abc import Container, Iterable

from spamfilter.deciding import fingerprints
from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.learning.batch import for_keeping
from spamfilter.learning.kept import Kept
from spamfilter.mail.identity import id_of, unwrapped
from spamfilter.mail.parse import parse
from spamfilter.sources.item import Mail
from spamfilter.store import messages, set_aside
from spamfilter.store.database import Database, read_state, set_state
from spamfilter.store.messages import Standing, StoredMail
from spamfilter.store.publishing import publish_corrections
from spamfilter.store.schema import new_epoch

_MAILS_IN_A_TRANSACTION = 100
_Lesson = int | tuple[StoredMail, bytes]  # the id to forget, or the row and record to keep


def learn(database: Database, mails: Iterable[Mail]) -> int:
    """Mail without a label is forgotten. Durable and in force on return. Gives the number that changed."""
    changed, forgetting, mails = 0, False, iter(mails)
    try:
        # Parsing is done here, outside the write lock.
        while lessons := [
            _lesson(database, mail) for mail in itertools.islice(mails, _MAILS_IN_A_TRANSACTION)
        ]:
            forgetting |= any(isinstance(lesson, int) for lesson in lessons)
            changed += _commit(database, lessons)
            publish_corrections(database)
    finally:
        if forgetting:
            database.erase_deleted()
    return changed


def review_corrections(database: Database, senders: Container[int] | None = None) -> None:
    """Work out again what each correction covers, as new mail, a rollback or a new release can change it."""
    with database.reading() as connection:
        sender_of, aside = messages.senders_of_corrections(connection), set_aside.read(connection)
    for short_id, sender in sender_of.items():
        if (senders is None or sender in senders) and (mail := Kept(database).message(short_id)):
            if (new_id := id_of(mail.raw)) != short_id:  # a later release reads some odd mail otherwise
                with database.writing() as connection:
                    mail = messages.with_new_id(connection, mail, new_id)
            # The copies of spam that is set aside would bring the harm back.
            record = _record(database, mail, not aside.get(short_id) is mail.label is Label.SPAM)
            with database.writing() as connection:
                if messages.replace_record(connection, mail, record):
                    set_state(connection, epoch=new_epoch())
    publish_corrections(database)


def _lesson(database: Database, mail: Mail) -> _Lesson:
    if not mail.raw or mail.raw.isspace():
        raise SourceError(f"{mail.source or 'the message'} is empty")
    if mail.label is None:
        return id_of(unwrapped(mail.raw))
    stored = for_keeping(mail)
    return stored, _record(database, stored)


def _record(database: Database, mail: StoredMail, may_cover_copies: bool = True) -> bytes:
    with database.reading() as connection:
        rivals = messages.rivals(connection, mail)
    record = fingerprints.record(mail.id, parse(mail.raw), mail.label, map(parse, rivals))
    record["covers_copies"] &= may_cover_copies
    return record.tobytes()


def _commit(database: Database, lessons: list[_Lesson]) -> int:
    with database.writing() as connection:
        first = revision = read_state(connection).revision
        for lesson in lessons:
            if isinstance(lesson, int):
                set_aside.take_back(connection, [lesson])
                if messages.delete(connection, lesson):
                    revision += 1
                    set_state(connection, epoch=new_epoch())
                continue
            mail, record = lesson
            standing = messages.standings(connection, [mail.id]).get(mail.id)
            if standing != Standing(mail.label, True) or set_aside.holds(connection, mail.id):
                revision += 1
                set_aside.take_back(connection, [mail.id])
                messages.put_correction(connection, mail, revision, record)
        set_state(connection, revision=revision)
    return revision - first
