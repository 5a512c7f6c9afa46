"""A whole home in one file, which either kind of database takes back.

After the magic comes gzip, and in it lines of JSON: a header, then each row with the name of its table.
"""

import base64
import gzip
import itertools
import json
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

import sqlalchemy as sa

from spamfilter.filter.files import HomeError
from spamfilter.home import labels, schema
from spamfilter.home.database import Database, set_state
from spamfilter.labels import Basis

NAME = "home.backup"
_MAGIC = b"spamfilter home\0"
# Rows are numbered anew, so that PostgreSQL's sequences follow.
_LEFT_OUT = {"messages": "position", "labels": "position", "pending": "position", "history": "id"}
_ROWS_AT_ONCE = {"models": 1}


def write(database: Database, file: IO[bytes], config: str) -> None:
    file.write(_MAGIC)
    with database.snapshot() as connection, gzip.open(file, "wt", compresslevel=1, encoding="ascii") as lines:
        print(json.dumps({"schema": schema.REVISION, "config": config}), file=lines)
        for table in schema.metadata.sorted_tables:
            columns: list[Any] = [column for column in table.c if column.name != _LEFT_OUT.get(table.name)]
            if table is schema.messages:  # the next fit makes the other vectors again
                is_needed = table.c.id.in_(sa.select(schema.labels.c.message).where(labels.is_from_traffic))
                columns[-1] = sa.case((is_needed, table.c.vector)).label("vector")
            query = sa.select(*columns).order_by(*table.primary_key)
            for row in connection.execute(
                query.execution_options(yield_per=_ROWS_AT_ONCE.get(table.name, 200))
            ):
                print(json.dumps([table.name, row._asdict()], default=_text), file=lines)


def restore(database: Database, path: str) -> str:
    """All of it, into a home that holds nothing. Gives the text of its config.toml."""
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise HomeError(f"{path} is not what `spamfilter export` writes")
        try:
            with database.writing() as connection, gzip.open(file) as lines:
                header = json.loads(lines.readline())
                if str(header["schema"]) > schema.REVISION:
                    raise HomeError(f"{path} is from a later release; upgrade spamfilter")
                _make_room(connection, database.name)
                rows = (
                    _in_todays_tables(map(json.loads, lines))
                    if header["schema"] < "0004"
                    else map(json.loads, lines)
                )
                for name, entries in itertools.groupby(rows, lambda entry: entry[0]):
                    table = schema.metadata.tables[name]
                    while some := list(itertools.islice(entries, _ROWS_AT_ONCE.get(name, 200))):
                        connection.execute(table.insert(), [_row(table, row) for _, row in some])
                set_state(connection, epoch=schema.new_epoch())
                return str(header["config"])
        except (EOFError, gzip.BadGzipFile, zlib.error, ValueError, LookupError):
            raise HomeError(f"{path} is damaged, and nothing was imported") from None


def _in_todays_tables(entries: Iterable[list[Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Before schema 0004, corrections had a table of their own, and other labels were columns of the mail."""
    filed = []
    for name, row in entries:
        if name == "corrections":
            yield "labels", row | {"message": row["message"] + schema.ID_OFFSET, "basis": Basis.STATED}
        elif name == "messages":
            id, is_spam = row["id"] + schema.ID_OFFSET, row["trained_as_spam"]
            yield name, {"id": id, "source": row["source"], "raw": row["raw"]}
            if is_spam is not None:
                label = {"message": id, "is_spam": is_spam, "user": row["owner"], "time": row["added"]}
                filed.append(("labels", label | {"basis": Basis.FILED}))
        else:
            yield name, row
    yield from filed


def _make_room(connection: sa.Connection, name: str) -> None:
    for table in schema.metadata.sorted_tables:
        if table in (schema.state, schema.notes):
            connection.execute(table.delete())
        elif connection.scalar(sa.select(sa.exists().select_from(table))):
            raise HomeError(f"{name} holds {table.name} already; import into a new home or an empty database")


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _row(table: sa.Table, row: dict[str, Any]) -> dict[str, Any]:
    return {
        name: base64.b64decode(value)
        if value is not None and isinstance(table.c[name].type, sa.LargeBinary)
        else value
        for name, value in row.items()
    }
