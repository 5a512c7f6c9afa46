"""The tables, the same in SQLite and PostgreSQL. A change here needs a migration and a new REVISION."""

import secrets

import sqlalchemy as sa

REVISION = "0003"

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
    sa.Column("rules", sa.BigInteger, nullable=False, default=0),  # changes with that table,
    sa.Column("correspondents", sa.BigInteger, nullable=False, default=0),  # and so does this
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", sa.BigInteger, nullable=False),
    sa.Column("is_spam", sa.Boolean, nullable=False),  # by the site's correction, else training, else a user
    sa.Column("revision", sa.BigInteger, nullable=False),  # the id of the site's correction, or 0
    sa.Column("sender", sa.BigInteger, nullable=False),
    sa.Column("body_size", sa.Integer, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("raw", sa.LargeBinary, nullable=False),
    sa.Column("trained_as_spam", sa.Boolean),  # null if only corrections keep it here
    sa.Column("added", sa.Double, nullable=False),
    sa.Column("owner", sa.Text, nullable=False),  # the user from whose account it was trained on, if any
    sa.Column("vector", sa.LargeBinary),  # what a fit made of `raw`; null until one has
    sa.Index("messages_by_id", "id", unique=True),
    sa.Index("messages_by_kind", "revision", "is_spam", "sender", "body_size"),
)

corrections = sa.Table(
    "corrections",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("message", sa.BigInteger, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("is_spam", sa.Boolean, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("via", sa.Text, nullable=False),
    sa.Column("was", sa.Text),
    sa.Column("record", sa.LargeBinary, nullable=False),
    sa.Index("corrections_by_message", "message"),
)

rules = sa.Table(
    "rules",
    metadata,
    sa.Column("user", sa.Text, primary_key=True),
    sa.Column("pattern", sa.Text, primary_key=True),
    sa.Column("action", sa.Text, nullable=False),
)

correspondents = sa.Table(
    "correspondents",
    metadata,
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("user", sa.BigInteger, primary_key=True),
    sa.Column("expires", sa.BigInteger, nullable=False),
)

history = sa.Table(
    "history",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("via", sa.Text, nullable=False),
    sa.Column("sender", sa.Text, nullable=False),
    sa.Column("envelope_sender", sa.Text, nullable=False),
    sa.Column("recipients", sa.Text, nullable=False),  # users, each between blanks
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("queue_id", sa.Text, nullable=False),
    sa.Column("message_id", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("points", sa.Double, nullable=False),
    sa.Column("rejected", sa.Boolean, nullable=False),
    sa.Column("decided_by", sa.Text, nullable=False),
    sa.Column("why", sa.Text, nullable=False),  # the rule or the restraint
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("raw", sa.LargeBinary),
    sa.Index("history_by_time", "time"),
    sqlite_autoincrement=True,  # so that an id which somebody noted never comes to mean other mail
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


def storable(text: str) -> str:
    """A file's name need not be UTF-8, and PostgreSQL's text cannot hold NUL."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "")


def new_epoch() -> int:
    return secrets.randbits(63)


def create(connection: sa.Connection) -> None:
    metadata.create_all(connection, checkfirst=False)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISION))
    connection.execute(
        state.insert().values(revision=0, fitted_revision=0, settled_revision=0, epoch=new_epoch())
    )
