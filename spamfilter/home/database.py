"""The connection to SQLite in the home, or to the PostgreSQL database of the config; its state and notes."""

import contextlib
import os
import sqlite3
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import sqlalchemy as sa

from spamfilter.config import Config
from spamfilter.files import locked
from spamfilter.filter import corrections_file
from spamfilter.filter.files import Home, HomeError, file_version
from spamfilter.home import schema
from spamfilter.model.recipe import RECIPE

URL_VARIABLE = "SPAMFILTER_DATABASE"

# Long enough for another writer to store a large training batch.
_SQLITE_WAIT_SECONDS = 120
_SQLITE_PRAGMAS = ("synchronous=FULL", "secure_delete=ON", f"journal_size_limit={16 << 20}")
# A host that has vanished must not hang a command, or keep the refit lock, for TCP's default of hours.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "30", "tcp_user_timeout": "60000"}
_SCHEMA_LOCK, _REFIT_LOCK = 0x5350414D01, 0x5350414D02
_Asked = ParamSpec("_Asked")
_Found = TypeVar("_Found")


class State(NamedTuple):
    revision: int = 0
    fitted_revision: int = 0
    settled_revision: int = 0
    epoch: int = 0
    active: str | None = None
    refusal: str | None = None
    rules: int = 0
    correspondents: int = 0


def read_state(connection: sa.Connection) -> State:
    return State(*connection.execute(sa.select(schema.state)).one())


def set_state(connection: sa.Connection, **values: object) -> None:
    connection.execute(schema.state.update().values(values))


def read_notes(connection: sa.Connection, scope: str) -> dict[str, str]:
    """Notes are small facts by scope and key, such as how far a mailbox has been read."""
    return {row.key: row.value for row in connection.execute(schema.notes.select().filter_by(scope=scope))}


def save_notes(connection: sa.Connection, scope: str, changes: Mapping[str, str | None]) -> None:
    """A value of None deletes its key."""
    notes = schema.notes
    if rows := [{"scope": scope, "key": key, "value": value} for key, value in changes.items()]:
        same_key = (notes.c.scope == sa.bindparam("scope")) & (notes.c.key == sa.bindparam("key"))
        connection.execute(notes.delete().where(same_key), rows)
    if kept := [row for row in rows if row["value"] is not None]:
        connection.execute(notes.insert(), kept)


def features_version(connection: sa.Connection) -> int:
    """The version under which the corrections' fingerprints were taken. The first release noted none."""
    return int(read_notes(connection, "home").get("features", 1))


class Database:
    """Only writing creates or upgrades it. Safe between threads, but not across a fork."""

    def __init__(self, config: Config, may_be_new: bool = False) -> None:
        self._may_be_new = may_be_new
        self.config, url = config, config.secret("database")
        self.home = home = Home(config.home)
        self.is_shared = bool(url)
        self._engine = _postgresql(url) if url else _sqlite(home)
        self.name = (
            self._engine.url.set(drivername="postgresql", query={}).render_as_string()
            if url
            else home.database
        )
        self._is_current = self._ready = False
        weakref.finalize(self, self._engine.dispose)

    def revision(self) -> str | None:
        """That of its schema, or None if nothing has been written yet."""
        if self._is_current:
            return schema.REVISION
        if not self.is_shared:
            self._refuse_a_second_record()
        found = None
        if self.is_shared or file_version(self.home.database):
            with self._connect(self._engine) as connection:
                found = _revision(connection)
        if not found:
            self._refuse_to_start_again()
        self._is_current = found == schema.REVISION
        return found

    def read(
        self,
        query: Callable[Concatenate[sa.Connection, _Asked], _Found],
        *args: _Asked.args,
        **kwargs: _Asked.kwargs,
    ) -> _Found:
        with self.reading() as connection:
            return query(connection, *args, **kwargs)

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A database that is missing reads as an empty one, and an older one as it will be when upgraded."""
        revision = self.revision()
        if revision == schema.REVISION or (revision and self.is_shared):
            with self._connect(self._engine) as connection:
                if revision != schema.REVISION:
                    _bring_up_to_date(connection)  # and it is rolled back at the end
                yield connection
        else:
            with self._connect(self._stand_in) as connection:
                yield connection

    @contextlib.contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every query sees the database as the first did, while writers go on."""
        with self.reading() as connection:
            if self.is_shared and not connection.in_transaction():
                connection.execution_options(isolation_level="REPEATABLE READ")
            elif not self.is_shared:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable once the block ends. No other writer runs meanwhile."""
        self.prepare()
        with self.reading() as connection:
            set_state(connection, revision=schema.state.c.revision)
            yield connection
            connection.commit()

    @contextlib.contextmanager
    def refitting(self, wait: bool) -> Iterator[bool]:
        """Yields whether this process now has the only right to refit, on any host. A crash frees it."""
        self.prepare()
        if not self.is_shared:
            with self.home.lock("refit", wait) as held:
                yield held
            return
        with self._connect(self._engine) as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            # The lock belongs to the session, which must end with this block and not return to the pool.
            connection.detach()
            take = sa.func.pg_advisory_lock if wait else sa.func.pg_try_advisory_lock
            yield connection.scalar(sa.select(take(_REFIT_LOCK))) is not False

    def erase_deleted(self, thorough: bool = False) -> None:
        """Leave no copy of deleted rows in the database's files. In PostgreSQL, `thorough` stops readers."""
        with self.reading() as connection:
            if self.is_shared:
                what = "FULL messages, labels, pending, history, rules, models" if thorough else "messages"
                connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(f"VACUUM {what}")
            elif connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise HomeError(
                    f"{self.name} is busy, and its log may still hold what was deleted; run this again"
                )

    def prepare(self) -> None:
        """Create or upgrade it, if need be."""
        if self._ready:
            return
        self.home.create()
        with locked(self.home.folder, wait=True):
            if not self.revision():
                if not os.path.exists(self.home.corrections):
                    corrections_file.rewrite(self.home, 0, RECIPE.version, b"")
                if not self.is_shared:
                    self.home.touch(self.home.database)
            with self._connect(self._engine) as connection:
                if _revision(connection) != schema.REVISION:
                    self._migrate(connection)
            if self.is_shared and self.home.is_writable:
                self.home.touch(self.home.shared_mark)
        self._is_current = self._ready = True

    @contextlib.contextmanager
    def _connect(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        try:
            with engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise HomeError(f"cannot use the database {self.name}: {cause}") from None

    @cached_property
    def _stand_in(self) -> sa.Engine:
        """An up-to-date copy in a temporary file, which SQLite leaves nameless."""
        copy = sqlite3.connect("", check_same_thread=False)
        if self.revision():
            with self._connect(self._engine) as connection:
                connection.connection.backup(copy)
        engine = _sqlite_engine("sqlite://", creator=lambda: copy, poolclass=sa.StaticPool)
        with self._connect(engine) as connection:
            _bring_up_to_date(connection)
            connection.commit()
        return engine

    def _migrate(self, connection: sa.Connection) -> None:
        if not (self.is_shared or self.home.is_writable):
            raise HomeError(f"{self.name} needs upgrading: run `spamfilter models sync` as its owner")
        if self.is_shared:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_SCHEMA_LOCK)))
        else:
            connection.exec_driver_sql("PRAGMA page_size=16384")  # rows are whole messages
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # The driver would run each CREATE in a transaction of its own.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        _bring_up_to_date(connection)
        set_state(connection, epoch=schema.new_epoch())
        connection.commit()

    def _refuse_a_second_record(self) -> None:
        # A hook or cron job that lacks the variable would otherwise learn into a database that nobody reads.
        if os.path.exists(self.home.shared_mark):
            raise HomeError(
                f"this home uses a shared database: set {URL_VARIABLE}, "
                f"or delete {self.home.shared_mark} to use SQLite"
            )

    def _refuse_to_start_again(self) -> None:
        """An empty database would be copied over the only corrections and rules that are left."""
        home = self.home
        is_leaving_sqlite = (
            self.is_shared and os.path.exists(home.database) and not os.path.exists(home.shared_mark)
        )
        if self._may_be_new or is_leaving_sqlite:
            return
        copies = [
            path for path in (home.corrections, home.rules, home.correspondents) if os.path.exists(path)
        ]
        if copies and (copies != [home.corrections] or corrections_file.read(home).epoch):
            raise HomeError(
                f"the database {self.name} is missing or empty, but the home has had one. Put it back, or "
                f"use `spamfilter import`. To start anew, delete {' and '.join(copies)}"
            )


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(schema.version.name):
        return None
    return connection.scalar(sa.select(schema.version))


def _bring_up_to_date(connection: sa.Connection) -> None:
    if _revision(connection):
        from spamfilter.home.migrations import upgrade

        upgrade(connection)
    else:
        schema.create(connection)
        save_notes(connection, "home", {"features": str(RECIPE.version)})


def _sqlite(home: Home) -> sa.Engine:
    url = sa.URL.create("sqlite", database=home.database)
    # Even a reader of a write-ahead log makes files, unless it is told that nobody is writing.
    if os.path.exists(home.database) and not (home.is_writable or os.path.exists(f"{home.database}-wal")):
        url = url.set(database=Path(home.database).as_uri(), query={"immutable": "1", "uri": "true"})
    return _sqlite_engine(url, connect_args={"timeout": _SQLITE_WAIT_SECONDS}, max_overflow=-1)


def _sqlite_engine(url: sa.URL | str, **options: Any) -> sa.Engine:
    engine = sa.create_engine(url, hide_parameters=True, **options)

    @sa.event.listens_for(engine, "connect")
    def set_pragmas(connection: Any, _: object) -> None:
        connection.create_function("lower", 1, str.lower, deterministic=True)  # SQLite's knows only ASCII
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(text: str) -> sa.Engine:
    # No message may quote the text, which holds the password. A second @ would put part of it in the host.
    wrong = HomeError(
        f"{URL_VARIABLE} must look like postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for any other @"
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgresql", "postgres") or text.count("@") > 1:
        raise wrong
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, max_overflow=-1)
    except ImportError as error:
        raise HomeError("PostgreSQL needs its driver: pip install 'psycopg[binary]'") from error
