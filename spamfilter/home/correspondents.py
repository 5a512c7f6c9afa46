"""The hashes of whom each user has written to, and of the Message-IDs that a reply would name."""

from collections.abc import Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from spamfilter.home.database import set_state
from spamfilter.home.schema import correspondents, new_epoch
from spamfilter.model.container import Arrays

_key, _user, _expires = correspondents.c.key, correspondents.c.user, correspondents.c.expires


def put(connection: sa.Connection, entries: Iterable[Sequence[int]]) -> None:
    """Each is a key, its user's key, and when it expires."""
    expiries = {(key, user): at for key, user, at in entries}
    if rows := [{"key": key, "user": user, "expires": at} for (key, user), at in expiries.items()]:
        same = (_key == sa.bindparam("key")) & (_user == sa.bindparam("user"))
        connection.execute(correspondents.delete().where(same), rows)
        connection.execute(correspondents.insert(), rows)
        set_state(connection, correspondents=new_epoch())


def expire(connection: sa.Connection, now: float) -> None:
    _delete(connection, _expires < now)


def erase(connection: sa.Connection, user_key: int) -> int:
    return _delete(connection, (_user == user_key) | (_key == user_key))


def count(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(correspondents)).scalar_one()


def arrays(connection: sa.Connection) -> Arrays:
    rows = connection.execute(sa.select(_key, _user, _expires).order_by(_key))
    table = np.fromiter(map(tuple, rows), (np.int64, 3))
    return dict(zip(("keys", "users", "expiries"), table.T.copy(), strict=True))


def _delete(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    if deleted := connection.execute(correspondents.delete().where(which)).rowcount:
        set_state(connection, correspondents=new_epoch())
    return deleted
