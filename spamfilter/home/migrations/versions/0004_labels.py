"""One table for all labels, in place of the corrections and the label columns, and one for pending ones."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "labels",
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("message", sa.BigInteger, nullable=False),
        sa.Column("is_spam", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("user", "basis")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("id", sa.BigInteger),
        *(sa.Column(name, sa.Text) for name in ("via", "was")),
        sa.Column("record", sa.LargeBinary),
        sa.Index("labels_by_message", "message"),
        sa.Index("labels_by_basis", "basis", "user"),
    )
    op.execute(
        'INSERT INTO labels (message, is_spam, "user", basis, time) '
        "SELECT id, trained_as_spam, owner, 'filed', added FROM messages WHERE trained_as_spam IS NOT NULL"
    )
    op.execute(
        'INSERT INTO labels (message, is_spam, "user", basis, time, id, via, was, record) '
        "SELECT message, is_spam, \"user\", 'stated', time, id, via, was, record FROM corrections"
    )
    op.create_table(
        "pending",
        sa.Column("position", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("message", "message_key")),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("user", "verdict")),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("basis", sa.Text),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Index("pending_by_key", "message_key"),
    )
    op.drop_table("corrections")
    op.drop_index("messages_by_kind", "messages")
    with op.batch_alter_table("messages") as messages:
        for name in ("is_spam", "revision", "sender", "body_size", "trained_as_spam", "added", "owner"):
            messages.drop_column(name)
