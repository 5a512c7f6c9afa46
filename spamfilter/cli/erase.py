"""spamfilter erase"""

import click

from spamfilter.cli.options import config_options, user_option
from spamfilter.cli.output import say
from spamfilter.config import Config
from spamfilter.home.database import Database
from spamfilter.home.erasing import erase_user


@click.command("erase")
@user_option
@config_options()
def command(user: str, config: Config) -> None:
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
