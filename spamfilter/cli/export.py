"""spamfilter export"""

import os

import click

from spamfilter.cli.options import config_options
from spamfilter.cli.output import say
from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.labels import Label
from spamfilter.learning.kept import Kept
from spamfilter.sources.mbox import write_mbox
from spamfilter.store.database import Database


@click.command("export")
@click.argument("folder")
@config_options()
def command(folder: str, config: Config) -> None:
    """Write the home's mail to FOLDER/ham.mbox and FOLDER/spam.mbox.

    The home keeps no attachment bodies, so this is for training elsewhere and is no backup of your mail.
    Existing files are never overwritten.

    \b
    Example:
      spamfilter export labelled
      spamfilter train --home other --ham labelled/ham.mbox --spam labelled/spam.mbox
    """
    kept = Kept(Database(config))
    counts = kept.counts()
    if not counts.ham + counts.spam:
        raise SpamFilterError(f"there is no mail in {kept.database.name}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    made = []
    try:
        for label in Label:
            path = os.path.join(folder, f"{label}.mbox")
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                made.append(path)
                write_mbox(file, (mail.raw for mail in kept.mail() if mail.label == label))
    except BaseException:
        # Half an export would pass for a whole one.
        for path in made:
            os.unlink(path)
        raise
    say(f"Wrote {counts.ham:,} ham to {made[0]} and {counts.spam:,} spam to {made[1]}")
