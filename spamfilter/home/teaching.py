"""Corrections: storing them, undoing them, and keeping their fingerprints right. Safe between threads."""

import contextlib
import itertools
import time
from collections.abc import Collection, Iterable

import numpy as np
from sqlalchemy import Connection

from spamfilter.errors import ModelError, SourceError
from spamfilter.filter import fingerprints
from spamfilter.filter.case import Case
from spamfilter.filter.corrections_file import RECORD, Records
from spamfilter.home import corrections, messages, set_aside
from spamfilter.home.batch import for_keeping
from spamfilter.home.corrections import Correction
from spamfilter.home.database import Database, read_state, set_state
from spamfilter.home.kept import Kept
from spamfilter.home.messages import StoredMail
from spamfilter.home.publishing import publish_corrections
from spamfilter.home.schema import new_epoch
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of, unwrapped
from spamfilter.mail.message import Message
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.sources.item import Mail
from spamfilter.users import SITE, key_of

_MAILS_IN_A_TRANSACTION = 100
_WHOSE = ["user", "is_owners", "origin", "leaned"]
# The id to forget; or the mail, its record and its verdict.
_Lesson = int | tuple[StoredMail, bytes, str | None]


def learn(
    database: Database, mails: Iterable[Mail], user: str = SITE, via: str = "cli", model: Model | None = None
) -> int:
    """Mail without a label is forgotten. Durable and in force on return. Gives the number that changed.

    `model` is the active one, if the caller has it loaded.
    """
    with contextlib.suppress(ModelError):  # a damaged model is no reason to lose a correction
        model = model or Kept(database).active_model()
    is_owner = via == "imap" and user != SITE and user == database.read(messages.main_owner, SITE)
    changed, forgetting, mails = 0, False, iter(mails)
    try:
        # Parsing is done here, outside the write lock.
        while lessons := [
            _lesson(database, mail, user, is_owner, model)
            for mail in itertools.islice(mails, _MAILS_IN_A_TRANSACTION)
        ]:
            forgetting |= any(isinstance(lesson, int) for lesson in lessons)
            with database.writing() as connection:
                changed += sum(_commit(connection, lesson, user, via) for lesson in lessons)
            publish_corrections(database)
    finally:
        if forgetting:
            database.erase_deleted()
    return changed


def undo(database: Database, undone: Collection[Correction]) -> None:
    """As if they had never been made: an earlier correction, or the label from training, holds again."""
    with database.writing() as connection:
        corrections.remove(connection, undone)
        withdraw(connection)
    publish_corrections(database)


def withdraw(connection: Connection) -> None:
    """After corrections are deleted: their file is to be written anew, and a refit is due."""
    set_state(connection, epoch=new_epoch(), revision=read_state(connection).revision + 1)


def review_corrections(database: Database, new_mail: Iterable[StoredMail] | None = None) -> None:
    """Work out again what corrections cover: those like `new_mail`, or all after a rollback or upgrade."""
    with database.reading() as connection:
        made, aside = corrections.find(connection), set_aside.read(connection)
    changed, made = {}, made if new_mail is None else _like(new_mail, made)
    for each in made:
        old = np.frombuffer(each.record, RECORD)
        if mail := Kept(database).message(each.message):
            if new_mail is None and (new_id := id_of(mail.raw)) != mail.id:  # it is now read otherwise
                with database.writing() as connection:
                    mail = messages.with_new_id(connection, mail, new_id)
            mail = mail._replace(label=Label.of(each.is_spam))
            record = _record(database, mail, parse(mail.raw))
            record[_WHOSE] = old[_WHOSE]
            # The copies of spam that is set aside would bring the harm back.
            record["covers_copies"] &= not aside.get(each.message) is mail.label is Label.SPAM
            if record.tobytes() != each.record:
                changed[each.id] = record.tobytes()
    if changed:
        with database.writing() as connection:
            corrections.replace_records(connection, changed)
            set_state(connection, epoch=new_epoch())
    publish_corrections(database)


def _like(mails: Iterable[StoredMail], made: list[Correction]) -> list[Correction]:
    records = np.frombuffer(b"".join(each.record for each in made), RECORD)
    senders, near = set(records["sender"].tolist()), set()
    for mail in (mail for mail in mails if mail.sender in senders):
        rows = (records["sender"] == mail.sender).nonzero()[0]
        near.update(rows[fingerprints.is_near(records["sketch"][rows], parse(mail.raw))].tolist())
    return [made[row] for row in near]


def _lesson(database: Database, mail: Mail, user: str, is_owner: bool, model: Model | None) -> _Lesson:
    if not mail.raw or mail.raw.isspace():
        raise SourceError(f"{mail.source or 'the message'} is empty")
    if mail.label is None:
        return id_of(unwrapped(mail.raw))
    stored = for_keeping(mail)
    record = _record(database, stored, message := parse(stored.raw))
    result = model.score_messages([message])[0] if model else None
    leaned = bool(model and result and result.margin > model.thresholds.leaning)
    record[_WHOSE] = key_of(user), is_owner, Case(stored.raw, message, database.config).origin, leaned
    return stored, record.tobytes(), result.verdict if result else None


def _record(database: Database, mail: StoredMail, message: Message) -> Records:
    with database.reading() as connection:
        rivals = messages.rivals(connection, mail)
    return fingerprints.record(mail.id, message, mail.label, map(parse, rivals))


def _commit(connection: Connection, lesson: _Lesson, user: str, via: str) -> bool:
    if isinstance(lesson, int):
        return _forget(connection, lesson, user)
    mail, record, verdict = lesson
    is_spam, earlier = mail.label is Label.SPAM, corrections.find(connection, user, mail.id)
    if earlier and earlier[-1].is_spam == is_spam and not set_aside.holds(connection, mail.id):
        return False
    revision = read_state(connection).revision + 1
    set_aside.take_back(connection, [mail.id])
    messages.keep(connection, mail)
    corrections.add(
        connection, Correction(revision, mail.id, user, is_spam, time.time(), via, verdict, record)
    )
    set_state(connection, revision=revision)
    return True


def _forget(connection: Connection, short_id: int, user: str) -> bool:
    """A user withdraws only their own corrections."""
    if user == SITE:
        set_aside.take_back(connection, [short_id])
        found = messages.delete(connection, short_id)
    else:
        corrections.remove(connection, theirs := corrections.find(connection, user, short_id))
        found = bool(theirs)
    if found:
        withdraw(connection)
    return found
