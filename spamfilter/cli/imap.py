"""`spamfilter imap`."""

import contextlib
import functools
import signal
import sys

import click

from spamfilter.cli.options import AUTHENTICATION, config_options
from spamfilter.cli.output import say
from spamfilter.config import DECLARED, Config
from spamfilter.imap import runs
from spamfilter.imap.connection import Login, parse_server, password_from


@click.command("imap")
@click.argument("imap_server", metavar="[SERVER]", required=False)
@config_options(
    *(name for name in DECLARED if name.startswith("imap_") and name != "imap_server"), *AUTHENTICATION
)
def imap_command(config: Config) -> None:
    """Learn from an IMAP account, and sort it if asked.

    The first run learns the inbox as ham and Junk as spam. Later runs learn from your moves between them.
    No mail is ever lost or marked as read. SERVER is HOST[:PORT] for TLS, or imap://HOST[:PORT]
    for STARTTLS.

    \b
    Example:
      spamfilter imap imap.example.com --user ann@example.com
      spamfilter imap imap.example.com --user ann@example.com --sort --watch
    """
    if not (config.imap_server and config.imap_user):
        raise click.UsageError("give SERVER and --user, or put server and user under [imap] in config.toml")
    if config.imap_watch and (config.imap_dry_run or config.imap_force):
        raise click.UsageError("--dry-run and --force are for a single run, not for --watch")
    address, user = parse_server(config.imap_server, config.imap_ca_file), config.imap_user

    @functools.cache
    def ask() -> str:
        if not sys.stdin.isatty():
            raise click.UsageError(
                "give the password in $SPAMFILTER_IMAP_PASSWORD, --password-file or --password-command"
            )
        return str(click.prompt("Token" if config.imap_oauth else "Password", hide_input=True, err=True))

    def secret() -> str:
        if password_command := config.secret("imap_password_command"):
            return password_from(password_command)
        return config.secret("imap_password") or ask()

    login = Login(user, secret, config.imap_oauth)
    if config.imap_watch:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            runs.watch(address, login, config, say)
    else:
        runs.run_once(address, login, config, say)
        say("Dry run: nothing was changed." if config.imap_dry_run else "Up to date.")
