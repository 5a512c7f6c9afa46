"""`spamfilter export`, `import` and `erase`: saving, restoring and destroying a home's data."""

import os
import re
from pathlib import Path
from typing import IO

import click

from spamfilter.cli.options import config_options, user_option
from spamfilter.cli.output import say
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.files import write_atomically
from spamfilter.home import backup, labels, models
from spamfilter.home.database import Database
from spamfilter.home.erasure import erase_user
from spamfilter.home.history import store_journal
from spamfilter.labels import Label
from spamfilter.sources.mbox import write_mbox

# The old home's database would otherwise become this one's.
_DATABASE = re.compile(r"^(?=\s*database(?:[-_]file)?\s*=)", re.IGNORECASE | re.MULTILINE)


@click.command("export")
@click.argument("folder")
@config_options()
def export_command(folder: str, config: Config) -> None:
    """Write the whole home to FOLDER/home.backup, and its mail to ham.mbox and spam.mbox there.

    `import` restores the first, and `train` reads the others. The home keeps no attachment bodies, so this is
    no backup of your mail. Existing files are never overwritten.

    \b
    Example:
      spamfilter export saved
      spamfilter import saved --home other
    """
    database = Database(config)
    store_journal(database)
    if not database.revision():
        raise SpamFilterError(f"there is no mail in {database.name}")
    found, settings = database.read(labels.in_force), Path(database.home.config)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    made: list[str] = []

    def created(name: str) -> IO[bytes]:
        descriptor = os.open(path := os.path.join(folder, name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        made.append(path)
        return open(descriptor, "wb")

    try:
        for label in Label:
            with created(f"{label}.mbox") as file:
                mails = labels.stream(database, found.learned)
                write_mbox(file, (mail.raw for mail in mails if mail.label is label and mail.raw))
        with created(backup.NAME) as file:
            backup.write(database, file, settings.read_text("utf-8-sig") if settings.exists() else "")
    except BaseException:
        # Half an export would pass for a whole one.
        for path in made:
            os.unlink(path)
        raise
    ham, spam = found.without(database.read(labels.without_text)).counts
    say(f"Wrote {ham:,} ham to {made[0]} and {spam:,} spam to {made[1]}, and the whole home to {made[2]}")


@click.command("import")
@click.argument("folder", type=click.Path(exists=True))
@config_options()
def import_command(folder: str, config: Config) -> None:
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
    models.sync(database)
    totals = database.read(labels.in_force).totals()
    say(
        "Imported {ham:,} ham, {spam:,} spam and {corrections:,} corrections".format(**totals)
        + f" into {database.name}"
    )
    if settings:
        target = database.home.config + ".imported" * os.path.exists(database.home.config)
        database.home.touch(target)
        write_atomically(target, settings.encode())
        say(f"Its settings are in {target}")


@click.command("erase")
@user_option
@config_options()
def erase_command(user: str, config: Config) -> None:
    """Delete everything from or about a user, for good.

    That is their corrections, rules, correspondents and history, all stored mail that names them, and the
    models that learned from it. The active model is fitted again.

    \b
    Example:
      spamfilter erase --user ann@example.org
    """
    if not user:
        raise click.UsageError("say whom with --user ADDRESS")
    gone = +erase_user(Database(config), user)
    what = ", ".join(f"{kind} {count:,}" for kind, count in gone.items())
    say(f"Erased for {user}: {what}" if gone else f"The home holds nothing from or about {user}")
