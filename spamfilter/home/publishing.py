"""Copying from the database to the plain files that scoring reads.

Each function makes its file match the database as it is now, whatever came before. So a process killed
between its commit and its copy is put right by the next one, and hosts that share a database converge.
"""

import contextlib
from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from spamfilter.errors import ModelError
from spamfilter.filter import corrections_file, indexes
from spamfilter.filter.files import Home, HomeError
from spamfilter.filter.rules import RuleIndex
from spamfilter.home import corrections, correspondents, notes, rules, versions
from spamfilter.home.corrections import Correction
from spamfilter.home.database import Database, State, read_state
from spamfilter.model.model import Model


def publish_corrections(database: Database) -> None:
    home = database.home
    with database.reading() as connection, home.publishing(), _writing(home.corrections):
        state = read_state(connection)
        rows = _rows_to_append(connection, state, home)
        if rows is None:
            records = _numbered(corrections.find(connection))
            corrections_file.rewrite(home, state.epoch, notes.features_version(connection), records)
        elif rows:
            corrections_file.append(home, _numbered(rows))


def files_are_behind(database: Database) -> bool:
    home = database.home
    with database.reading() as connection:
        state = read_state(connection)
        if state.revision and _rows_to_append(connection, state, home) != []:
            return True
    wanted = {home.rules: state.rules, home.correspondents: state.correspondents}
    return any(indexes.version_in(home, path) != version for path, version in wanted.items())


def publish_model(database: Database) -> None:
    home = database.home
    with database.reading() as connection, home.publishing(), _writing(home.model):
        active = read_state(connection).active
        if active and active != _model_id(home.model) and (data := versions.data(connection, active)):
            # A host with a later release may have written it: the model that loads must then stay.
            Model.from_bytes(data)
            home.write(home.model, data)


def publish_people(database: Database) -> None:
    """The rules and the correspondents."""
    home = database.home
    with database.reading() as connection, home.publishing():
        state = read_state(connection)
        for path, version, make in (
            (home.rules, state.rules, lambda: RuleIndex.of(rules.listing(connection))._asdict()),
            (home.correspondents, state.correspondents, lambda: correspondents.arrays(connection)),
        ):
            with _writing(path):
                indexes.bring_to(version, home, path, make)


def _rows_to_append(connection: Connection, state: State, home: Home) -> list[Correction] | None:
    """None if appending cannot put the file right."""
    with contextlib.suppress(HomeError):
        found = corrections_file.read(home)
        if found.can_append and found.epoch == state.epoch and found.revision <= state.revision:
            return corrections.find(connection, after=found.revision)
    return None


def _model_id(path: str) -> str | None:
    try:
        return Model.load(path).id
    except ModelError:
        return None


def _numbered(rows: list[Correction]) -> bytes:
    records = np.frombuffer(bytearray().join(row.record for row in rows), corrections_file.RECORD)
    records["revision"] = [row.id for row in rows]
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
