"""Small durable facts by scope and key, such as how far a mailbox has been read."""

from collections.abc import Mapping

import sqlalchemy as sa

from spamfilter.home.schema import notes


def read(connection: sa.Connection, scope: str, key: str | None = None) -> dict[str, str]:
    query = sa.select(notes.c.key, notes.c.value).where(notes.c.scope == scope)
    if key:
        query = query.where(notes.c.key == key)
    return {row.key: row.value for row in connection.execute(query)}


def features_version(connection: sa.Connection) -> int:
    """The version under which the corrections' fingerprints were taken. The first release noted none."""
    return int(read(connection, "home").get("features", 1))


def set_features_version(connection: sa.Connection, version: int) -> None:
    save(connection, "home", {"features": str(version)})


def save(connection: sa.Connection, scope: str, changes: Mapping[str, str | None]) -> None:
    """A value of None deletes its key."""
    rows = [{"scope": scope, "key": key, "value": value} for key, value in changes.items()]
    if rows:
        same_key = (notes.c.scope == sa.bindparam("scope")) & (notes.c.key == sa.bindparam("key"))
        connection.execute(notes.delete().where(same_key), rows)
    if kept := [row for row in rows if row["value"] is not None]:
        connection.execute(notes.insert(), kept)
