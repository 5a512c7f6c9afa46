"""Bringing an older database up to date. Alembic is slow to import, so this is imported only then."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from spamfilter.filter.files import HomeError


def upgrade(connection: Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "spamfilter.home:migrations")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise HomeError(f"the database is from a later release; upgrade spamfilter ({error})") from error
