"""Allow and block rules in the database."""

from collections.abc import Collection

import sqlalchemy as sa

from spamfilter.filter.rules import Rule
from spamfilter.home.database import set_state
from spamfilter.home.schema import new_epoch, rules


def listing(connection: sa.Connection, user: str | None = None) -> list[Rule]:
    return list(map(Rule._make, connection.execute(_of(user))))


def search(connection: sa.Connection, user: str | None, part: str, limit: int, skip: int) -> list[Rule]:
    """In order of user and pattern. `part` is any part of the pattern."""
    query = _of(user).where(rules.c.pattern.contains(part, autoescape=True)).order_by(*rules.primary_key)
    return list(map(Rule._make, connection.execute(query.limit(limit).offset(skip))))


def count(connection: sa.Connection, user: str | None = None) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(_of(user).subquery())).scalar_one()


def put(connection: sa.Connection, new: Collection[Rule]) -> None:
    """A pattern has one action for each user, so these replace any others."""
    remove(connection, new)
    if new:
        connection.execute(rules.insert(), [rule._asdict() for rule in new])


def remove(connection: sa.Connection, old: Collection[Rule]) -> None:
    if old:
        same = (rules.c.user == sa.bindparam("user")) & (rules.c.pattern == sa.bindparam("pattern"))
        connection.execute(rules.delete().where(same), [rule._asdict() for rule in old])
        set_state(connection, rules=new_epoch())


def _of(user: str | None) -> sa.Select[str, str, str]:
    query = sa.select(rules.c.user, rules.c.pattern, rules.c.action)
    return query if user is None else query.where(rules.c.user == user)
