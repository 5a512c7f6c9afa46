"""Labelled mail: one row for each message, whether it came from training or from a correction."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from spamfilter.labels import Label
from spamfilter.store.database import Database
from spamfilter.store.schema import messages

# Ids are unsigned, and SQL's integers are signed.
_ID_OFFSET = 1 << 63
_PAGE_ROWS = 200
_NEIGHBOURS_EACH_SIDE = 4

_id = messages.c.id
_is_correction = messages.c.revision > 0


class StoredMail(NamedTuple):
    """`raw` has no attachment bodies. `sender` and `body_size` are for finding mail like it."""

    id: int
    label: Label
    sender: int
    body_size: int
    source: str
    raw: bytes


class Standing(NamedTuple):
    label: Label
    is_correction: bool


class Counts(NamedTuple):
    ham: int = 0
    spam: int = 0
    corrections: int = 0


_MAIL = sa.select(*(messages.c[name] for name in ("id", "is_spam", *StoredMail._fields[2:])))


def get(connection: sa.Connection, short_id: int) -> StoredMail | None:
    row = connection.execute(_MAIL.where(_id == short_id - _ID_OFFSET)).first()
    return _mail(row) if row else None


def stream(database: Database) -> Iterator[StoredMail]:
    """Oldest first. Each page is its own query, so that a slow consumer holds nothing open."""
    position = messages.c.position
    query = _MAIL.add_columns(position).order_by(position).limit(_PAGE_ROWS)
    after = 0
    while True:
        with database.reading() as connection:
            rows = connection.execute(query.where(position > after)).all()
        if not rows:
            return
        after = rows[-1].position
        yield from (_mail(row[:-1]) for row in rows)


def senders_of_corrections(connection: sa.Connection) -> dict[int, int]:
    rows = connection.execute(sa.select(_id, messages.c.sender).where(_is_correction))
    return {stored_id + _ID_OFFSET: sender for stored_id, sender in rows}


def standings(connection: sa.Connection, ids: Iterable[int] | None = None) -> dict[int, Standing]:
    query = sa.select(_id, messages.c.is_spam, _is_correction)
    if ids is not None:
        query = query.where(_id.in_([short_id - _ID_OFFSET for short_id in ids]))
    return {
        stored_id + _ID_OFFSET: Standing(_label(is_spam), is_correction)
        for stored_id, is_spam, is_correction in connection.execute(query)
    }


def counts(connection: sa.Connection) -> Counts:
    count = sa.func.count()
    query = sa.select(*map(count.filter, (~messages.c.is_spam, messages.c.is_spam, _is_correction)))
    return Counts._make(connection.execute(query).one())


def rivals(connection: sa.Connection, mail: StoredMail) -> list[bytes]:
    """The training mail likeliest to be a near copy with the other label: same sender, nearest size."""
    size = messages.c.body_size
    query = (
        sa.select(messages.c.raw)
        .where(messages.c.revision == 0, messages.c.is_spam == (mail.label != Label.SPAM))
        .where(messages.c.sender == mail.sender, _id != mail.id - _ID_OFFSET)
        .limit(_NEIGHBOURS_EACH_SIDE)
    )
    larger = query.where(size.between(mail.body_size, 2 * mail.body_size)).order_by(size)
    smaller = query.where(size.between(mail.body_size // 2, mail.body_size - 1)).order_by(size.desc())
    return [*connection.scalars(larger), *connection.scalars(smaller)]


def add_training_mail(connection: sa.Connection, mails: Iterable[StoredMail]) -> None:
    """Add or relabel distinct messages. A correction keeps its label."""
    mails = iter(mails)
    while page := list(itertools.islice(mails, _PAGE_ROWS)):
        known = standings(connection, (mail.id for mail in page))
        if new := [_row(mail) for mail in page if mail.id not in known]:
            connection.execute(messages.insert(), new)
        for mail in page:
            standing = known.get(mail.id)
            if standing and standing.label != mail.label and not standing.is_correction:
                _update(connection, mail.id, _row(mail))


def put_correction(connection: sa.Connection, mail: StoredMail, revision: int, record: bytes) -> None:
    row = _row(mail) | {"revision": revision, "record": record}
    if not _update(connection, mail.id, row):
        connection.execute(messages.insert(), row)


def with_new_id(connection: sa.Connection, mail: StoredMail, new_id: int) -> StoredMail:
    """If a message has that id already, this one stays as it is."""
    moved = not get(connection, new_id) and _update(connection, mail.id, {"id": new_id - _ID_OFFSET})
    return mail._replace(id=new_id) if moved else mail


def replace_record(connection: sa.Connection, mail: StoredMail, record: bytes) -> bool:
    """Whether it changed. Nothing does if the message has been relabelled or forgotten since it was read."""
    differs = (messages.c.record != record) & (messages.c.is_spam == (mail.label == Label.SPAM))
    return _update(connection, mail.id, {"record": record}, differs)


def records_after(connection: sa.Connection, revision: int) -> list[tuple[int, bytes]]:
    query = sa.select(messages.c.revision, messages.c.record).where(messages.c.revision > revision)
    return [(row.revision, row.record) for row in connection.execute(query.order_by(messages.c.revision))]


def delete(connection: sa.Connection, short_id: int) -> bool:
    return connection.execute(messages.delete().where(_id == short_id - _ID_OFFSET)).rowcount > 0


def _update(
    connection: sa.Connection, short_id: int, values: dict[str, Any], *conditions: sa.ColumnElement[bool]
) -> bool:
    statement = messages.update().where(_id == short_id - _ID_OFFSET, *conditions)
    return connection.execute(statement, values).rowcount > 0


def _label(is_spam: bool) -> Label:
    return Label.SPAM if is_spam else Label.HAM


def _mail(row: Iterable[Any]) -> StoredMail:
    stored_id, is_spam, *rest = row
    return StoredMail(stored_id + _ID_OFFSET, _label(is_spam), *rest)


def _row(mail: StoredMail) -> dict[str, Any]:
    return {
        "id": mail.id - _ID_OFFSET,
        "is_spam": mail.label == Label.SPAM,
        "revision": 0,
        "sender": mail.sender,
        "body_size": mail.body_size,
        # A file's name need not be UTF-8, and PostgreSQL's text cannot hold NUL.
        "source": mail.source.encode(errors="backslashreplace").decode().replace("\0", ""),
        "raw": mail.raw,
    }
