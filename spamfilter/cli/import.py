"""spamfilter import"""

import os
import re

import click

from spamfilter.cli.options import config_options
from spamfilter.cli.output import say
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.files import write_atomically
from spamfilter.home import backup
from spamfilter.home.activation import sync
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept

# The old home's database would otherwise become this one's.
_DATABASE = re.compile(r"^(?=\s*database(?:[-_]file)?\s*=)", re.IGNORECASE | re.MULTILINE)


@click.command("import")
@click.argument("folder", type=click.Path(exists=True))
@config_options()
def command(folder: str, config: Config) -> None:
    """Restore what `export` wrote to FOLDER, into a new home or an empty database.

    \b
    Example:
      spamfilter import saved --home /var/lib/spamfilter
    """
    path = os.path.join(folder, backup.NAME) if os.path.isdir(folder) else folder
    if not os.path.exists(path):
        raise SpamFilterError(f"there is no {path}; mboxes alone are read by `spamfilter train {folder}`")
    database = Database(config, may_be_new=True)
    settings = _DATABASE.sub("# ", backup.restore(database, path))
    sync(database)
    say(
        "Imported {:,} ham, {:,} spam and {:,} corrections into {}".format(
            *Kept(database).counts(), database.name
        )
    )
    if settings:
        target = database.home.config + ".imported" * os.path.exists(database.home.config)
        database.home.touch(target)
        write_atomically(target, settings.encode())
        say(f"Its settings are in {target}")
