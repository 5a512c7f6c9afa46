"""spamfilter export"""

import os
from pathlib import Path
from typing import IO

import click

from spamfilter.cli.options import config_options
from spamfilter.cli.output import say
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.home import backup
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.recording import store_journal
from spamfilter.labels import Label
from spamfilter.sources.mbox import write_mbox


@click.command("export")
@click.argument("folder")
@config_options()
def command(folder: str, config: Config) -> None:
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
    if not database.exists():
        raise SpamFilterError(f"there is no mail in {database.name}")
    kept, settings = Kept(database), Path(database.home.config)
    labels = {short_id: standing.label for short_id, standing in kept.standings().items()}
    os.makedirs(folder, mode=0o700, exist_ok=True)
    made: list[str] = []

    def created(name: str) -> IO[bytes]:
        descriptor = os.open(path := os.path.join(folder, name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        made.append(path)
        return open(descriptor, "wb")

    try:
        for label in Label:
            with created(f"{label}.mbox") as file:
                write_mbox(file, (mail.raw for mail in kept.mail() if labels.get(mail.id) is label))
        with created(backup.NAME) as file:
            backup.write(database, file, settings.read_text("utf-8-sig") if settings.exists() else "")
    except BaseException:
        # Half an export would pass for a whole one.
        for path in made:
            os.unlink(path)
        raise
    ham, spam = (sum(each is label for each in labels.values()) for label in Label)
    say(f"Wrote {ham:,} ham to {made[0]} and {spam:,} spam to {made[1]}, and the whole home to {made[2]}")
