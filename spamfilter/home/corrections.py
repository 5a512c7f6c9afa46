"""Every correction, with who made it, when and through what. A user's last one on a message is in force."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from spamfilter.filter.corrections_file import RECORD
from spamfilter.home import messages
from spamfilter.home.messages import ID_OFFSET
from spamfilter.home.schema import corrections


class Correction(NamedTuple):
    id: int  # the database's revision when it was made
    message: int
    user: str
    is_spam: bool
    time: float  # 0 if it is from before times were kept
    via: str
    was: str | None  # the model's verdict then
    record: bytes  # as in the corrections file


def add(connection: sa.Connection, correction: Correction) -> None:
    connection.execute(
        corrections.insert(), correction._replace(message=correction.message - ID_OFFSET)._asdict()
    )
    messages.settle(connection, correction.message)


def find(
    connection: sa.Connection,
    user: str | None = None,
    message: int | None = None,
    since: float | None = None,
    after: int = 0,
) -> list[Correction]:
    """Oldest first. `after` is an id."""
    query = sa.select(*(corrections.c[name] for name in Correction._fields)).where(corrections.c.id > after)
    if user is not None:
        query = query.where(corrections.c.user == user)
    if message is not None:
        query = query.where(corrections.c.message == message - ID_OFFSET)
    if since is not None:
        query = query.where(corrections.c.time >= since)
    return list(map(_correction, connection.execute(query.order_by(corrections.c.id))))


def in_force(found: list[Correction]) -> list[Correction]:
    return sorted({(each.user, each.message): each for each in found}.values())


def replace_records(connection: sa.Connection, records: dict[int, bytes]) -> None:
    for correction_id, record in records.items():
        connection.execute(corrections.update().where(corrections.c.id == correction_id), {"record": record})


def remove(connection: sa.Connection, old: Collection[Correction]) -> None:
    for each in old:
        connection.execute(corrections.delete().where(corrections.c.id == each.id))
        messages.settle(connection, each.message)


def _correction(row: Any) -> Correction:
    # The first release's records end before the fields about people.
    record = row.record.ljust(RECORD.itemsize, b"\0")
    return Correction._make(row)._replace(message=row.message + ID_OFFSET, record=record)
