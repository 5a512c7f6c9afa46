"""The tables, the same in SQLite and PostgreSQL. A change here needs a migration and a new REVISION."""

import secrets

import sqlalchemy as sa

REVISION = "0001"

metadata = sa.MetaData()

# One row. Every writer updates it first, which makes writers take turns in both databases.
state = sa.Table(
    "state",
    metadata,
    sa.Column("revision", sa.BigInteger, nullable=False),  # counts corrections
    sa.Column("fitted_revision", sa.BigInteger, nullable=False),  # at the last fit that was activated
    sa.Column("settled_revision", sa.BigInteger, nullable=False),  # at the last fit, refusal or rollback
    sa.Column("epoch", sa.BigInteger, nullable=False),  # changes when a published correction is withdrawn
    sa.Column("active", sa.Text),
    sa.Column("refusal", sa.Text),
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", sa.BigInteger, nullable=False),
    sa.Column("is_spam", sa.Boolean, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),  # 0 unless it is a correction
    sa.Column("sender", sa.BigInteger, nullable=False),
    sa.Column("body_size", sa.Integer, nullable=False),
    sa.Column("record", sa.LargeBinary),  # as in the corrections file
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("raw", sa.LargeBinary, nullable=False),
    sa.Index("messages_by_id", "id", unique=True),
    sa.Index("messages_by_kind", "revision", "is_spam", "sender", "body_size"),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("classifier", sa.Text, nullable=False),
    sa.Column("ham", sa.Integer, nullable=False),
    sa.Column("spam", sa.Integer, nullable=False),
    sa.Column("replaced", sa.Text),
    sa.Column("baseline", sa.LargeBinary, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

notes = sa.Table(
    "notes",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

# Alembic's own table, so that a schema that is up to date can be recognised without importing Alembic.
version = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def new_epoch() -> int:
    return secrets.randbits(63)


def create(connection: sa.Connection) -> None:
    metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISION))
    connection.execute(
        state.insert().values(revision=0, fitted_revision=0, settled_revision=0, epoch=new_epoch())
    )
