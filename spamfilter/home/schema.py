"""The tables, the same in SQLite and PostgreSQL. A change here needs a migration and a new REVISION."""

import secrets

import sqlalchemy as sa

REVISION = "0004"
ID_OFFSET = 1 << 63

metadata = sa.MetaData()


class _MessageId(sa.TypeDecorator[int]):
    """Ids are unsigned, and SQL's integers are signed."""

    impl, cache_ok = sa.BigInteger, True

    def process_bind_param(self, value: int | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else value - ID_OFFSET

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else value + ID_OFFSET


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

# A message stays for as long as it has a label.
messages = sa.Table(
    "messages",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", _MessageId, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("raw", sa.LargeBinary, nullable=False),  # less attachments' bodies; empty if it is from traffic
    sa.Column("vector", sa.LargeBinary),  # what a fit made of `raw`; null until one has
    sa.Index("messages_by_id", "id", unique=True),
)

# A message has any number of corrections, and at most one other label.
labels = sa.Table(
    "labels",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("message", _MessageId, nullable=False),
    sa.Column("is_spam", sa.Boolean, nullable=False),
    sa.Column("user", sa.Text, nullable=False),  # empty for the site
    sa.Column("basis", sa.Text, nullable=False),  # how it is known
    sa.Column("time", sa.Double, nullable=False),  # 0 if it is from before times were kept
    sa.Column("via", sa.Text),  # how a correction came, or "traffic"; null for mail from folders
    # The rest are for corrections only.
    sa.Column("id", sa.BigInteger),  # the revision at which it was made
    sa.Column("was", sa.Text),  # the model's verdict then
    sa.Column("record", sa.LargeBinary),  # as in the corrections file
    sa.Index("labels_by_message", "message"),
    sa.Index("labels_by_basis", "basis", "user"),
)

# Verdicts that become labels if their users let them stand.
pending = sa.Table(
    "pending",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("message", _MessageId, nullable=False),
    sa.Column("user", sa.Text, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("basis", sa.Text),  # null until something shows that the user has seen the message
    sa.Column("message_key", sa.BigInteger, nullable=False),  # of its Message-ID, which an answer names
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.Index("pending_by_key", "message_key"),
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
