"""`spamfilter imap`."""

import contextlib
import functools
import signal
import sys

import click

from spamfilter.cli.options import home_option
from spamfilter.cli.output import say
from spamfilter.servers.config import read_secret

_PASSWORD_VARIABLE = "SPAMFILTER_IMAP_PASSWORD"


@click.command()
@click.argument("server")
@click.option("--user", required=True, metavar="NAME", help="The login name.")
@click.option(
    "--password-file", metavar="FILE", help=f"Holds the password.  [default: ${_PASSWORD_VARIABLE}, else ask]"
)
@click.option("--oauth", is_flag=True, help="The password is an OAuth 2 access token.")
@click.option("--ca-file", metavar="FILE", help="Trust these certificates instead of the system's.")
@click.option("--inbox", default="INBOX", show_default=True, metavar="FOLDER", help="The folder of ham.")
@click.option("--junk", metavar="FOLDER", help="The folder of spam.  [default: the one marked as Junk]")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=5000,
    show_default=True,
    metavar="N",
    help="Train on no more than the newest N messages of each folder.",
)
@click.option("--sort", is_flag=True, help="Move new, unread spam to Junk.")
@click.option("--watch", is_flag=True, help="Keep running, and act on mail as it arrives.")
@click.option("--dry-run", is_flag=True, help="Say what would be learned and moved, and change nothing.")
@click.option("--learn-own-verdicts", is_flag=True, help="Also learn what this filter put where it is.")
@click.option(
    "--force", is_flag=True, help="Train on mail that was refused, and activate the model unchecked."
)
@home_option
def command(
    server: str,
    user: str,
    password_file: str | None,
    oauth: bool,
    ca_file: str | None,
    inbox: str,
    junk: str | None,
    limit: int,
    sort: bool,
    watch: bool,
    dry_run: bool,
    learn_own_verdicts: bool,
    force: bool,
    home: str | None,
) -> None:
    """Learn from an IMAP account, and sort it if asked.

    The first run learns the inbox as ham and Junk as spam. Later runs learn from your moves between them.
    Nothing is ever deleted or marked as read. SERVER is HOST[:PORT] for TLS, or imap://HOST[:PORT]
    for STARTTLS.

    \b
    Example:
      spamfilter imap imap.example.com --user ann@example.com
      spamfilter imap imap.example.com --user ann@example.com --sort --watch
    """
    from spamfilter.service.imap import runs
    from spamfilter.service.imap.mailbox import Choices
    from spamfilter.sources.imap import Login, parse_server

    if watch and (dry_run or force):
        raise click.UsageError("--dry-run and --force are for a single run, not for --watch")
    address = parse_server(server, ca_file)
    choices = Choices(home, inbox, junk, limit, sort, dry_run, learn_own_verdicts, force)

    @functools.cache
    def ask() -> str:
        if not sys.stdin.isatty():
            raise click.UsageError(f"give the password in ${_PASSWORD_VARIABLE} or --password-file")
        return str(click.prompt("Token" if oauth else "Password", hide_input=True, err=True))

    def login() -> Login:
        return Login(user, read_secret(_PASSWORD_VARIABLE, password_file) or ask(), oauth)

    if watch:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            runs.watch(address, login, choices, say)
    else:
        runs.run_once(address, login(), choices, say)
        say("Dry run: nothing was changed." if dry_run else "Up to date.")
