"""Tables for rules, correspondents, the history and corrections. Those so far become the site's."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "corrections",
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
    op.execute(
        "INSERT INTO corrections SELECT revision, id, '', is_spam, 0, "
        "CASE WHEN source IN ('http', 'rspamd', 'spamd', 'page') THEN source "
        "WHEN substr(source, 1, 5) = 'imap:' THEN 'imap' ELSE 'cli' END, NULL, record "
        "FROM messages WHERE revision > 0"
    )
    with op.batch_alter_table("messages") as messages:
        messages.drop_column("record")
        messages.add_column(sa.Column("trained_as_spam", sa.Boolean))
        messages.add_column(
            sa.Column("added", sa.Double, nullable=False, server_default=str(int(time.time())))
        )
        messages.add_column(sa.Column("owner", sa.Text, nullable=False, server_default=""))
    op.execute("UPDATE messages SET trained_as_spam = is_spam WHERE revision = 0")
    for name in ("rules", "correspondents"):
        op.add_column("state", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.create_table(
        "rules",
        sa.Column("user", sa.Text, primary_key=True),
        sa.Column("pattern", sa.Text, primary_key=True),
        sa.Column("action", sa.Text, nullable=False),
    )
    op.create_table(
        "correspondents",
        sa.Column("key", sa.BigInteger, primary_key=True),
        sa.Column("user", sa.BigInteger, primary_key=True),
        sa.Column("expires", sa.BigInteger, nullable=False),
    )
    texts = ("via", "sender", "envelope_sender", "recipients", "subject", "queue_id", "message_id", "verdict")
    op.create_table(
        "history",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("time", sa.Double, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        sa.Column("points", sa.Double, nullable=False),
        sa.Column("rejected", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("decided_by", "why", "model")),
        sa.Column("raw", sa.LargeBinary),
        sa.Index("history_by_time", "time"),
        sqlite_autoincrement=True,
    )
