"""spamfilter learn"""

import sys
from collections.abc import Iterable, Iterator

import click

from spamfilter.cli.options import config_options
from spamfilter.cli.output import say
from spamfilter.cli.reading import exit_if_unread, reading_options
from spamfilter.config import Config
from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.learning.teaching import learn
from spamfilter.mail.identity import attached_messages
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.store.database import Database


@click.command("learn")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--spam", is_flag=True, help="The mail is spam.")
@click.option("--ham", is_flag=True, help="The mail is legitimate.")
@click.option("--forget", is_flag=True, help="Delete the mail from the home, whatever its label.")
@click.option(
    "--attached", is_flag=True, help="Take the messages attached to each one, and not the covering note."
)
@config_options()
@reading_options
def command(
    sources: tuple[str, ...],
    spam: bool,
    ham: bool,
    forget: bool,
    attached: bool,
    config: Config,
    reader: Reader,
) -> None:
    """Correct the filter, with effect at once.

    The label holds for the message, sways its near copies, and goes into the next model. With no SOURCE,
    reads standard input. To teach whole folders, use `train`.

    \b
    Example:
      spamfilter learn --spam missed.eml
      spamfilter learn --ham < rescued.eml
    """
    if spam + ham + forget != 1:
        raise click.UsageError("give exactly one of --spam, --ham and --forget")
    if not sources and sys.stdin.isatty():
        raise click.UsageError("name a message, or pipe one to standard input")
    label = None if forget else Label.SPAM if spam else Label.HAM
    paths = sources or ["-"]
    # Read under its label, an account's Junk folder is not taken for ham.
    mails = (
        reader.read_labelled((), paths if ham else (), paths if spam else ()) if label else reader.read(paths)
    )
    given = 0

    def lessons() -> Iterator[Mail]:
        nonlocal given
        for mail in _attachments(mails, reader) if attached else mails:
            given += 1
            yield mail._replace(label=label)

    changed = learn(Database(config), lessons())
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
        found = [raw for raw in attached_messages(mail.raw) if raw.strip()]
        if not found:
            reader.failures.append(f"{mail.source}: no message is attached to it")
        for number, raw in enumerate(found, 1):
            yield Mail(f"{mail.source}, attachment {number}", raw)
