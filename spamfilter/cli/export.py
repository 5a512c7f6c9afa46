"""spamfilter export"""

import os

import click

from spamfilter.cli.options import home_option
from spamfilter.cli.output import say
from spamfilter.errors import SpamFilterError
from spamfilter.labels import Label


@click.command("export")
@click.argument("folder")
@home_option
def command(folder: str, home: str | None) -> None:
    """Write the home's mail to FOLDER/ham.mbox and FOLDER/spam.mbox.

    The home keeps no attachment bodies, so this is for training elsewhere and is no backup of your mail.
    Existing files are never overwritten.

    \b
    Example:
      spamfilter export labelled
      spamfilter train --home other --ham labelled/ham.mbox --spam labelled/spam.mbox
    """
    from spamfilter.service.learning import Learner
    from spamfilter.sources.mbox import write_mbox

    learner = Learner(home)
    counts = learner.counts()
    if not counts.ham + counts.spam:
        raise SpamFilterError(f"there is no mail in {learner.database.name}")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    made = []
    try:
        for label in Label:
            path = os.path.join(folder, f"{label}.mbox")
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                made.append(path)
                write_mbox(file, (mail.raw for mail in learner.mail() if mail.label == label))
    except BaseException:
        # Half an export would pass for a whole one.
        for path in made:
            os.unlink(path)
        raise
    say(f"Wrote {counts.ham:,} ham to {made[0]} and {counts.spam:,} spam to {made[1]}")
