"""The rules and the correspondents in the database. Each change is durable and in force on return."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import sqlalchemy as sa

from spamfilter.errors import SpamFilterError
from spamfilter.filter.correspondents import entries_for
from spamfilter.filter.files import Home, HomeError
from spamfilter.filter.rules import Rule, RuleIndex
from spamfilter.home.database import Database, read_state, set_state
from spamfilter.home.schema import correspondents, new_epoch, rules
from spamfilter.mail.sent import Sent
from spamfilter.model import container


def find_rules(
    connection: sa.Connection,
    user: str | None = None,
    part: str = "",
    limit: int | None = None,
    skip: int = 0,
) -> list[Rule]:
    """In order of user and pattern. `part` is any part of the pattern."""
    query = (
        _rules_of(user).where(rules.c.pattern.contains(part, autoescape=True)).order_by(*rules.primary_key)
    )
    return list(map(Rule._make, connection.execute(query.limit(limit).offset(skip))))


def count_rules(connection: sa.Connection, user: str | None = None) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(_rules_of(user).subquery())).scalar_one()


def add_rules(database: Database, new: Collection[Rule]) -> None:
    """A pattern has one action for each user, so these replace any others."""
    with database.writing() as connection:
        delete_rules(connection, new)
        connection.execute(rules.insert(), [rule._asdict() for rule in new])
    publish(database)


def remove_rules(database: Database, user: str, patterns: Collection[str]) -> None:
    """All of them, or none if one is not there."""
    known = {rule.pattern: rule for rule in database.read(find_rules, user)}
    if missing := [pattern for pattern in patterns if pattern not in known]:
        raise SpamFilterError(
            f"{user or 'the site'} has no rule for {missing[0]}; see `spamfilter rules list`"
        )
    with database.writing() as connection:
        delete_rules(connection, [known[pattern] for pattern in patterns])
    publish(database)


def delete_rules(connection: sa.Connection, old: Collection[Rule]) -> None:
    if old:
        same = (rules.c.user == sa.bindparam("user")) & (rules.c.pattern == sa.bindparam("pattern"))
        connection.execute(rules.delete().where(same), [rule._asdict() for rule in old])
        set_state(connection, rules=new_epoch())


def add_addressees(database: Database, sent: Iterable[Sent]) -> None:
    if rows := [row for each in sent for row in entries_for(each, database.config)]:
        with database.writing() as connection:
            add_correspondents(connection, rows)
        publish(database)


def add_correspondents(connection: sa.Connection, entries: Iterable[Sequence[int]]) -> None:
    """Each is a key, its user's key, and when it expires."""
    expiries = {(key, user): at for key, user, at in entries}
    if rows := [{"key": key, "user": user, "expires": at} for (key, user), at in expiries.items()]:
        connection.execute(
            correspondents.delete().filter_by(key=sa.bindparam("key"), user=sa.bindparam("user")), rows
        )
        connection.execute(correspondents.insert(), rows)
        set_state(connection, correspondents=new_epoch())


def delete_correspondents(connection: sa.Connection, which: sa.ColumnElement[bool]) -> int:
    if deleted := connection.execute(correspondents.delete().where(which)).rowcount:
        set_state(connection, correspondents=new_epoch())
    return deleted


def count_correspondents(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(correspondents)).scalar_one()


def publish(database: Database) -> None:
    """Make the two files that scoring reads match the database."""
    home = database.home
    with database.reading() as connection, home.publishing(f"{home.rules} and {home.correspondents}"):
        for path, version in outdated_files(connection, home).items():
            if path == home.rules:
                arrays = RuleIndex.of(find_rules(connection))._asdict()
            else:
                rows = connection.execute(correspondents.select().order_by(correspondents.c.key))
                table = np.fromiter(map(tuple, rows), (np.int64, 3))
                arrays = dict(zip(("keys", "users", "expiries"), table.T.copy(), strict=True))
            home.write(path, container.pack({"version": version}, arrays))


def outdated_files(connection: sa.Connection, home: Home) -> dict[str, int]:
    """Each with the version that it should have."""

    def version_in(path: str) -> int | None:
        try:
            return home.read_index(path)[0]
        except HomeError:
            return None

    state = read_state(connection)
    wanted = {home.rules: state.rules, home.correspondents: state.correspondents}
    return {path: version for path, version in wanted.items() if version_in(path) != version}


def _rules_of(user: str | None) -> sa.Select[str, str, str]:
    query = sa.select(rules.c.user, rules.c.pattern, rules.c.action)
    return query if user is None else query.where(rules.c.user == user)
