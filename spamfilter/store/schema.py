"""The tables, the same in SQLite and PostgreSQL. A change here needs a migration and a new REVISION."""

import secrets

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"

metadata = MetaData()

# One row. Every writer updates it first, which makes writers take turns in both databases.
state = Table(
    "state",
    metadata,
    Column("revision", BigInteger, nullable=False),  # counts corrections
    Column("fitted_revision", BigInteger, nullable=False),  # at the last fit that was activated
    Column("settled_revision", BigInteger, nullable=False),  # at the last fit, refusal or rollback
    Column("epoch", BigInteger, nullable=False),  # changes when a published correction is withdrawn
    Column("active", Text),
    Column("refusal", Text),
)

messages = Table(
    "messages",
    metadata,
    Column("position", Integer, primary_key=True),
    Column("id", BigInteger, nullable=False),
    Column("is_spam", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),  # 0 unless it is a correction
    Column("sender", BigInteger, nullable=False),
    Column("body_size", Integer, nullable=False),
    Column("record", LargeBinary),  # as in the corrections file
    Column("source", Text, nullable=False),
    Column("raw", LargeBinary, nullable=False),
    Index("messages_by_id", "id", unique=True),
    Index("messages_by_kind", "revision", "is_spam", "sender", "body_size"),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("classifier", Text, nullable=False),
    Column("ham", Integer, nullable=False),
    Column("spam", Integer, nullable=False),
    Column("replaced", Text),
    Column("baseline", LargeBinary, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

notes = Table(
    "notes",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# Alembic's own table, so that a schema that is up to date can be recognised without importing Alembic.
version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def new_epoch() -> int:
    return secrets.randbits(63)


def create(connection: Connection) -> None:
    metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISION))
    connection.execute(
        state.insert().values(revision=0, fitted_revision=0, settled_revision=0, epoch=new_epoch())
    )
