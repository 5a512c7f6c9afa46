"""Each message's vector, which the next fit fills in."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("messages", sa.Column("vector", sa.LargeBinary))
