"""Taking corrections and undoing them, and copying them to the file that scoring reads.

A correction is committed to the database, copied to that file, and only then acknowledged.
"""

import contextlib
import itertools
import time
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from sqlalchemy import Connection

from spamfilter.errors import ModelError, SourceError
from spamfilter.filter import corrections_file
from spamfilter.filter.corrections import fingerprint
from spamfilter.filter.decision import Case
from spamfilter.filter.files import Home, HomeError, file_version
from spamfilter.home import labels, schema
from spamfilter.home.database import Database, features_version, read_state, set_state
from spamfilter.home.labels import Correction
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of, slim, unwrapped
from spamfilter.mail.mime import heading_of
from spamfilter.mail.parse import parse
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.sources.item import Mail
from spamfilter.training.measures import doubted_rows
from spamfilter.users import SITE, key_of

_MAILS_IN_A_TRANSACTION = 100
_CIRCUMSTANCES = ["user", "origin", "leaned"]  # the fields of a record that its message does not give


def learn(
    database: Database, mails: Iterable[Mail], user: str = SITE, via: str = "cli", model: Model | None = None
) -> int:
    """Mail without a label is forgotten. Gives the number that changed. Safe between threads.

    `model` is the active one, if the caller has it loaded.
    """
    with contextlib.suppress(ModelError):  # a damaged model is no reason to lose a correction
        model = model or active_model(database.home)
    changed, forgetting, kept = 0, False, map(as_kept, mails)
    try:
        while some := list(itertools.islice(kept, _MAILS_IN_A_TRANSACTION)):
            if empty := next((mail for mail in some if not mail.raw.strip()), None):
                raise SourceError(f"{empty.source or 'the message'} is empty")
            forgetting |= not all(mail.label for mail in some)
            # Parsing is done here, outside the write lock.
            made = [
                _correction(database, mail, mail.label, user, via, model) if mail.label else None
                for mail in some
            ]
            with database.writing() as connection:
                for mail, correction in zip(some, made, strict=True):
                    changed += (
                        _add(connection, mail, correction) if correction else _forget(connection, mail, user)
                    )
            publish(database)
    finally:
        if forgetting:
            database.erase_deleted()
    return changed


def undo(database: Database, undone: Collection[Correction]) -> None:
    """As if they had never been made: an earlier correction, or the label from training, holds again."""
    with database.writing() as connection:
        for each in undone:
            labels.remove(connection, schema.labels.c.message == each.message, schema.labels.c.id == each.id)
        note_withdrawal(connection)
    publish(database)


def as_kept(mail: Mail) -> Mail:
    """As the home stores it, and with its id."""
    return mail._replace(raw=(raw := slim(unwrapped(mail.raw))), id=id_of(raw))


def active_model(home: Home) -> Model:
    """As its file has it, whatever model the config names."""
    return Model.load(home.model if file_version(home.model) else STARTER_PATH)


def described(connection: Connection, correction: Correction) -> dict[str, Any]:
    sender, subject = heading_of(
        mail.raw if (mail := labels.message(connection, correction.message)) else b""
    )
    id, _, user, is_spam, made, via, was, _ = correction
    about = {"id": id, "time": made, "user": user or None, "via": via, "label": Label.of(is_spam), "was": was}
    return about | {"sender": sender, "subject": subject}


def doubts(database: Database) -> dict[str, tuple[Mail, float]]:
    """By a short id, the mail that the active model doubts and nobody has corrected, with its points."""
    model, found = active_model(database.home), {}
    margins, is_spam, ids = model.held_out
    with database.reading() as connection:
        settled = {each.message for each in labels.corrections(connection)}
        for row in doubted_rows(model):
            if int(ids[row]) not in settled and (mail := labels.message(connection, int(ids[row]))):
                found[f"{mail.id:016x}"[:8]] = (
                    mail._replace(label=Label.of(is_spam[row])),
                    model.points(margins[row]),
                )
    return found


def note_withdrawal(connection: Connection) -> None:
    """After labels are deleted, the file is to be written anew and a refit is due."""
    set_state(connection, epoch=schema.new_epoch(), revision=read_state(connection).revision + 1)


def publish(database: Database) -> None:
    """Make the file match the database, whatever a killed process or another host did before."""
    home = database.home
    with database.reading() as connection, home.publishing(home.corrections):
        epoch = read_state(connection).epoch
        if (new := unpublished(connection, home)) is None:
            records = _records(connection, labels.corrections(connection))
            corrections_file.rewrite(home, epoch, features_version(connection), records)
        elif new:
            corrections_file.append(home, _records(connection, new))


def unpublished(connection: Connection, home: Home) -> list[Correction] | None:
    """None if appending cannot put the file right."""
    with contextlib.suppress(HomeError):
        found, state = corrections_file.read(home), read_state(connection)
        if found.can_append and found.epoch == state.epoch and found.revision <= state.revision:
            return labels.corrections(connection, after=found.revision)
    return None


def take_fingerprints_again(connection: Connection) -> None:
    """For a release that reads mail otherwise than the one that stored it."""
    for each in labels.corrections(connection):
        mail = labels.message(connection, each.message)
        if mail is None:
            continue  # it got a new id with an earlier correction
        id = each.message if labels.message(connection, new_id := id_of(mail.raw)) else new_id
        for same in labels.corrections(connection, message=each.message):
            record = fingerprint(id, parse(mail.raw), Label.of(same.is_spam))
            record[_CIRCUMSTANCES] = same.fingerprint[_CIRCUMSTANCES]
            connection.execute(schema.labels.update().filter_by(id=same.id).values(record=record.tobytes()))
        connection.execute(schema.labels.update().filter_by(message=each.message).values(message=id))
        connection.execute(schema.messages.update().filter_by(id=each.message).values(id=id))


def _correction(
    database: Database, mail: Mail, label: Label, user: str, via: str, model: Model | None
) -> Correction:
    record, was, leaned = fingerprint(mail.id, message := parse(mail.raw), label), None, False
    if model:
        result = model.score_messages([message])[0]
        was, leaned = result.verdict, result.margin > model.thresholds.leaning
    record[_CIRCUMSTANCES] = key_of(user), Case(mail.raw, message, database.config).origin, leaned
    return Correction(0, mail.id, user, label is Label.SPAM, time.time(), via, was, record.tobytes())


def _add(connection: Connection, mail: Mail, correction: Correction) -> bool:
    earlier = labels.corrections(connection, correction.user, mail.id)
    if earlier and earlier[-1].is_spam == correction.is_spam and mail.id not in labels.set_aside(connection):
        return False
    revision = read_state(connection).revision + 1
    labels.add_correction(connection, mail, correction._replace(id=revision))
    set_state(connection, revision=revision)
    return True


def _forget(connection: Connection, mail: Mail, user: str) -> bool:
    """A user withdraws only their own corrections."""
    connection.execute(schema.pending.delete().filter_by(message=mail.id))
    columns = schema.labels.c
    theirs = (columns.user == user, columns.id.is_not(None)) if user else ()
    if not labels.remove(connection, columns.message == mail.id, *theirs):
        return False
    labels.take_back(connection, [] if user else [mail.id])
    note_withdrawal(connection)
    return True


def _records(connection: Connection, found: list[Correction]) -> bytes:
    records = np.frombuffer(bytearray().join(each.record for each in found), corrections_file.RECORD)
    aside = labels.set_aside(connection)
    records["revision"] = [each.id for each in found]
    # The copies of spam that a rollback set aside would bring the harm back.
    records["covers_copies"] = [
        not (each.is_spam and aside.get(each.message) is Label.SPAM) for each in found
    ]
    records["is_owners"] = records["user"].any() and records["user"] == key_of(labels.owner(connection))
    return records.tobytes()
