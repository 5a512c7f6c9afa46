"""The tables as the first release made them, for databases that no archive can hold."""

import secrets

import sqlalchemy as sa


def create(op):
    counters = ("revision", "fitted_revision", "settled_revision")
    state = op.create_table(
        "state",
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in (*counters, "epoch")),
        sa.Column("active", sa.Text),
        sa.Column("refusal", sa.Text),
    )
    op.bulk_insert(state, [{**dict.fromkeys(counters, 0), "epoch": secrets.randbits(63)}])
    op.create_table(
        "messages",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("id", sa.BigInteger, nullable=False),
        sa.Column("is_spam", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("sender", sa.BigInteger, nullable=False),
        sa.Column("body_size", sa.Integer, nullable=False),
        sa.Column("record", sa.LargeBinary),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("raw", sa.LargeBinary, nullable=False),
    )
    op.create_index("messages_by_id", "messages", ["id"], unique=True)
    op.create_index("messages_by_kind", "messages", ["revision", "is_spam", "sender", "body_size"])
    op.create_table(
        "models",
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
    op.create_table(
        "notes",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
