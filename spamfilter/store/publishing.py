"""Copying from the database to the plain files that scoring reads.

Each function makes its file match the database as it is now, whatever came before. So a process killed
between its commit and its copy is put right by the next one, and hosts that share a database converge.
"""

import contextlib
from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from spamfilter.errors import ModelError
from spamfilter.scoring.model import Model
from spamfilter.store import corrections_file, messages, notes, versions
from spamfilter.store.database import Database, State, read_state
from spamfilter.store.home import Home, HomeError


def publish_corrections(database: Database) -> None:
    home = database.home
    with database.reading() as connection, home.publishing(), _writing(home.corrections):
        state = read_state(connection)
        rows = _rows_to_append(connection, state, home)
        if rows is None:
            records = _numbered(messages.records_after(connection, 0))
            corrections_file.rewrite(home, state.epoch, notes.features_version(connection), records)
        elif rows:
            corrections_file.append(home, _numbered(rows))


def corrections_are_behind(database: Database) -> bool:
    with database.reading() as connection:
        return _rows_to_append(connection, read_state(connection), database.home) != []


def publish_model(database: Database) -> None:
    home = database.home
    with database.reading() as connection, home.publishing(), _writing(home.model):
        active = read_state(connection).active
        if active and active != _model_id(home.model) and (data := versions.data(connection, active)):
            # A host with a later release may have written it: the model that loads must then stay.
            Model.from_bytes(data)
            home.write(home.model, data)


def _rows_to_append(connection: Connection, state: State, home: Home) -> list[tuple[int, bytes]] | None:
    """None if appending cannot put the file right."""
    position = corrections_file.position(home)
    if position and position.epoch == state.epoch and position.revision <= state.revision:
        return messages.records_after(connection, position.revision)
    return None


def _model_id(path: str) -> str | None:
    try:
        return Model.load(path).id
    except ModelError:
        return None


def _numbered(rows: list[tuple[int, bytes]]) -> bytes:
    records = np.frombuffer(bytearray().join(record for _, record in rows), corrections_file.RECORD)
    records["revision"] = [revision for revision, _ in rows]
    return records.tobytes()


@contextlib.contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HomeError(
            f"cannot bring {path} up to date: {error.strerror}. "
            "The database has the change; `spamfilter models sync` finishes it"
        ) from error
