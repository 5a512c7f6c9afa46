"""spamfilter learn"""

import sys
from collections.abc import Iterable, Iterator
from itertools import chain

import click

from spamfilter.cli.options import AUTHENTICATION, config_options, user_option
from spamfilter.cli.output import say
from spamfilter.cli.reading import exit_if_unread, reading_options
from spamfilter.config import Config
from spamfilter.errors import SourceError
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.teaching import learn
from spamfilter.labels import Label
from spamfilter.mail.identity import attached_messages
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader


@click.command("learn")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--spam", is_flag=True, help="The mail is spam.")
@click.option("--ham", is_flag=True, help="The mail is legitimate.")
@click.option("--forget", is_flag=True, help="Delete the mail from the home, whatever its label.")
@click.option(
    "--attached", is_flag=True, help="Take the messages attached to each one, and not the covering note."
)
@click.option(
    "--from-history",
    "entries",
    metavar="ID",
    type=click.IntRange(1, 2**62),
    multiple=True,
    help="Take the message that `history` shows under this id.",
)
@user_option
@config_options(*AUTHENTICATION)
@reading_options
def command(
    sources: tuple[str, ...],
    spam: bool,
    ham: bool,
    forget: bool,
    attached: bool,
    entries: tuple[int, ...],
    user: str,
    config: Config,
    reader: Reader,
) -> None:
    """Correct the filter, with effect at once.

    The label holds for the message, sways its near copies, and goes into the next model. With --user,
    it holds for that user alone. With no SOURCE, reads standard input.
    To teach whole folders, use `train`.

    \b
    Example:
      spamfilter learn --spam missed.eml
      spamfilter learn --ham < rescued.eml
    """
    if spam + ham + forget != 1:
        raise click.UsageError("give exactly one of --spam, --ham and --forget")
    if not (sources or entries) and sys.stdin.isatty():
        raise click.UsageError("name a message, or pipe one to standard input")
    label = None if forget else Label.of(spam)
    paths, database = sources or ["-"] * (not entries), Database(config)
    # Read under its label, an account's Junk folder is not taken for ham.
    mails = (
        reader.read_labelled((), paths if ham else (), paths if spam else ()) if label else reader.read(paths)
    )
    judged = [Mail(f"history {entry}", Kept(database).judged_text(entry)) for entry in entries]
    mails, given = chain(judged, mails), 0

    def lessons() -> Iterator[Mail]:
        nonlocal given
        for mail in _attachments(mails, reader) if attached else mails:
            given += 1
            yield mail._replace(label=label)

    changed = learn(database, lessons(), user)
    if not given and not reader.failures:
        raise SourceError("found no mail to learn")
    messages = f"{changed:,} message{'' if changed == 1 else 's'}"
    rest = (
        f"; {given - changed:,} {'not in the home' if forget else 'already learned'}"
        if given > changed
        else ""
    )
    for line in reader.summary():
        if line.startswith("Skipped"):
            say(line)
    say(f"Forgot {messages}{rest}" if forget else f"Learned {messages} as {label}{rest}")
    exit_if_unread(reader)


def _attachments(mails: Iterable[Mail], reader: Reader) -> Iterator[Mail]:
    for mail in mails:
        if not (found := attached_messages(mail.raw)):
            reader.failures.append(f"{mail.source}: no message is attached to it")
        for number, raw in enumerate(found, 1):
            yield Mail(f"{mail.source}, attachment {number}", raw)
