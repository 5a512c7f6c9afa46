"""Labelled mail: one row for each message, whether it came from training or from a correction."""

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from spamfilter.home.database import Database
from spamfilter.home.schema import corrections, messages, storable
from spamfilter.labels import Label
from spamfilter.users import SITE

# Ids are unsigned, and SQL's integers are signed.
ID_OFFSET = 1 << 63
_PAGE_ROWS = 200
_NEIGHBOURS_EACH_SIDE = 4

_id = messages.c.id
_is_correction = messages.c.revision > 0
_trained = messages.c.trained_as_spam


class StoredMail(NamedTuple):
    """`raw` has no attachment bodies. `sender` and `body_size` are for finding mail like it."""

    id: int
    label: Label
    sender: int
    body_size: int
    source: str
    raw: bytes
    vector: bytes | None = None


class Standing(NamedTuple):
    label: Label
    is_correction: bool


class Counts(NamedTuple):
    ham: int = 0
    spam: int = 0
    corrections: int = 0


_MAIL = sa.select(*(messages.c[name] for name in ("id", "is_spam", *StoredMail._fields[2:])))


def get(connection: sa.Connection, short_id: int) -> StoredMail | None:
    row = connection.execute(_MAIL.where(_id == short_id - ID_OFFSET)).first()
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


def standings(connection: sa.Connection) -> dict[int, Standing]:
    """Of the mail that the site has labelled, and not only its users."""
    query = sa.select(_id, messages.c.is_spam, _is_correction).where(_is_correction | _trained.is_not(None))
    return {
        stored_id + ID_OFFSET: Standing(Label.of(is_spam), is_correction)
        for stored_id, is_spam, is_correction in connection.execute(query)
    }


def counts(connection: sa.Connection) -> Counts:
    count = sa.func.count()
    query = sa.select(*map(count.filter, (~messages.c.is_spam, messages.c.is_spam)))
    in_force = sa.select(corrections.c.user, corrections.c.message).distinct().subquery()
    return Counts._make(
        connection.execute(query.add_columns(sa.select(count).select_from(in_force).scalar_subquery())).one()
    )


def main_owner(connection: sa.Connection) -> str:
    """The user whose account gave most of the training mail, if one did."""
    query = (
        sa.select(messages.c.owner, sa.func.count()).where(_trained.is_not(None)).group_by(messages.c.owner)
    )
    owned = connection.execute(query).all()
    return next((owner for owner, count in owned if 2 * count > sum(each[1] for each in owned)), SITE)


def rivals(connection: sa.Connection, mail: StoredMail) -> list[bytes]:
    """The training mail likeliest to be a near copy with the other label: same sender, nearest size."""
    size = messages.c.body_size
    query = (
        sa.select(messages.c.raw)
        .where(
            messages.c.revision == 0, _trained.is_not(None), messages.c.is_spam == (mail.label != Label.SPAM)
        )
        .where(messages.c.sender == mail.sender, _id != mail.id - ID_OFFSET)
        .limit(_NEIGHBOURS_EACH_SIDE)
    )
    larger = query.where(size.between(mail.body_size, 2 * mail.body_size)).order_by(size)
    smaller = query.where(size.between(mail.body_size // 2, mail.body_size - 1)).order_by(size.desc())
    return [*connection.scalars(larger), *connection.scalars(smaller)]


def add_training_mail(connection: sa.Connection, mails: Iterable[StoredMail], owner: str = SITE) -> None:
    """Add or relabel distinct messages. A correction keeps its label."""
    mails = iter(mails)
    while page := {mail.id - ID_OFFSET: mail for mail in itertools.islice(mails, _PAGE_ROWS)}:
        known = {row.id: row[1] for row in connection.execute(sa.select(_id, _trained).where(_id.in_(page)))}
        rows = {
            key: _row(mail, owner) | {"trained_as_spam": mail.label == Label.SPAM}
            for key, mail in page.items()
        }
        if new := [row for key, row in rows.items() if key not in known]:
            connection.execute(messages.insert(), new)
        for key, was_spam in known.items():
            if was_spam != rows[key]["trained_as_spam"]:
                _update(connection, key + ID_OFFSET, rows[key])
                settle(connection, key + ID_OFFSET)


def keep_vectors(connection: sa.Connection, vectors: list[tuple[int, bytes]]) -> None:
    rows = [{"key": short_id - ID_OFFSET, "vector": vector} for short_id, vector in vectors]
    connection.execute(messages.update().where(_id == sa.bindparam("key")), rows)


def keep(connection: sa.Connection, mail: StoredMail) -> None:
    """For a correction, which must follow."""
    if not connection.scalar(sa.select(sa.exists().where(_id == mail.id - ID_OFFSET))):
        connection.execute(messages.insert(), _row(mail, SITE))


def settle(connection: sa.Connection, short_id: int) -> None:
    """Give a message the label that its corrections and training now give it. Without either, it goes."""
    key = short_id - ID_OFFSET
    of_site = corrections.c.user == SITE
    query = sa.select(corrections.c.id, corrections.c.is_spam, of_site).where(corrections.c.message == key)
    last = connection.execute(query.order_by(of_site.desc(), corrections.c.id.desc()).limit(1)).first()
    if last and last[2]:
        _update(connection, short_id, {"is_spam": last.is_spam, "revision": last.id})
    elif (trained := connection.scalar(sa.select(_trained).where(_id == key))) is not None:
        _update(connection, short_id, {"is_spam": trained, "revision": 0})
    elif last:
        _update(connection, short_id, {"is_spam": last.is_spam, "revision": 0})
    else:
        delete(connection, short_id)


def with_new_id(connection: sa.Connection, mail: StoredMail, new_id: int) -> StoredMail:
    """If a message has that id already, this one stays as it is."""
    if get(connection, new_id) or not _update(connection, mail.id, {"id": new_id - ID_OFFSET}):
        return mail
    its_corrections = corrections.update().where(corrections.c.message == mail.id - ID_OFFSET)
    connection.execute(its_corrections, {"message": new_id - ID_OFFSET})
    return mail._replace(id=new_id)


def expire(connection: sa.Connection, before: float) -> None:
    """Training mail goes. What somebody corrected stays."""
    is_corrected = sa.exists().where(corrections.c.message == _id)
    connection.execute(messages.delete().where(messages.c.added < before, ~is_corrected))


def delete(connection: sa.Connection, short_id: int) -> bool:
    """With its corrections."""
    connection.execute(corrections.delete().where(corrections.c.message == short_id - ID_OFFSET))
    return connection.execute(messages.delete().where(_id == short_id - ID_OFFSET)).rowcount > 0


def _update(connection: sa.Connection, short_id: int, values: dict[str, Any]) -> bool:
    return connection.execute(messages.update().where(_id == short_id - ID_OFFSET), values).rowcount > 0


def _mail(row: Iterable[Any]) -> StoredMail:
    stored_id, is_spam, *rest = row
    return StoredMail(stored_id + ID_OFFSET, Label.of(is_spam), *rest)


def _row(mail: StoredMail, owner: str) -> dict[str, Any]:
    return {
        "id": mail.id - ID_OFFSET,
        "is_spam": mail.label == Label.SPAM,
        "revision": 0,
        "sender": mail.sender,
        "body_size": mail.body_size,
        "source": storable(mail.source),
        "raw": mail.raw,
        "vector": mail.vector,
        "added": time.time(),
        "owner": owner,
    }
