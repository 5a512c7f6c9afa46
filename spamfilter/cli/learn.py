"""`spamfilter learn`, `corrections` and `doubts`: making, listing and undoing corrections."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain

import click

from spamfilter.cli.options import AUTHENTICATION, config_options, json_option, user_option
from spamfilter.cli.output import iso_time, local_time, say, say_outcome, say_table, since_option
from spamfilter.cli.reading import exit_if_unread, reading_options
from spamfilter.config import Config
from spamfilter.errors import SourceError, SpamFilterError
from spamfilter.home import history, labels, teaching
from spamfilter.home.database import Database
from spamfilter.home.labels import Correction
from spamfilter.home.retraining import refit
from spamfilter.labels import Label
from spamfilter.mail.identity import attached_messages
from spamfilter.mail.mime import heading_of
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader

_ids = click.argument("ids", metavar="[ID]...", nargs=-1, type=int)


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
def learn_command(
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
    judged = [Mail(f"history {entry}", database.read(history.text_of, entry)) for entry in entries]
    mails, given = chain(judged, mails), 0

    def lessons() -> Iterator[Mail]:
        nonlocal given
        for mail in _attachments(mails, reader) if attached else mails:
            given += 1
            yield mail._replace(label=label)

    changed = teaching.learn(database, lessons(), user)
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


@click.group("corrections")
def corrections_command() -> None:
    """See who corrected what, or take corrections back.

    \b
    Example:
      spamfilter corrections list --since 2h
      spamfilter corrections undo --user ann@example.org --since 2h
    """


@corrections_command.command("list")
@_ids
@user_option
@since_option
@json_option
@config_options()
def list_corrections(
    ids: tuple[int, ...], user: str, since: float | None, as_json: bool, config: Config
) -> None:
    """List everybody's corrections, or one user's, oldest first.

    \b
    Example:
      spamfilter corrections list --user ann@example.org
    """
    database = Database(config)
    rows = [database.read(teaching.described, each) for each in _chosen(database, ids, user or None, since)]
    if as_json:
        for row in rows:
            click.echo(json.dumps(row | {"time": iso_time(row["time"]) if row["time"] else None}))
    elif rows:
        table = [("id", "time", "user", "via", "label", "sender", "subject")]
        for row in rows:
            when = local_time(row["time"]) if row["time"] else "unknown"
            about = (row["user"] or "(site)", row["via"], row["label"], row["sender"], row["subject"][:60])
            table.append((str(row["id"]), when, *about))
        say_table(table, "><<<<<<")
    else:
        say("There are no such corrections.")


@corrections_command.command()
@_ids
@user_option
@since_option
@config_options()
def undo(ids: tuple[int, ...], user: str, since: float | None, config: Config) -> None:
    """Take back these corrections, or a user's, or the site's since a time; and refit.

    What held before each of them holds again.

    \b
    Example:
      spamfilter corrections undo --user ann@example.org --since 10:15
      spamfilter corrections undo 17 18
    """
    if not (ids or user or since is not None):
        raise click.UsageError("say which: give ids, --user or --since")
    database = Database(config)
    if not (chosen := _chosen(database, ids, user if user or not ids else None, since)):
        raise SpamFilterError(
            f"{user or 'the site'} has no such corrections; see `spamfilter corrections list`"
        )
    teaching.undo(database, chosen)
    say(f"Undid {len(chosen):,} correction{'s' * (len(chosen) > 1)}")
    say_outcome(refit(database, wait=True))


@click.group("doubts")
def doubts_command() -> None:
    """See the labels that the active model took for wrong, and settle them.

    \b
    Example:
      spamfilter doubts list
      spamfilter doubts settle --ham 3fa85f64 --rest
    """


@doubts_command.command("list")
@json_option
@config_options()
def list_doubts(as_json: bool, config: Config) -> None:
    """List the doubted messages that nobody has settled, the most doubtful first.

    \b
    Example:
      spamfilter doubts list --json
    """
    rows = [
        {"id": name, "label": mail.label, "points": points, "source": mail.source}
        | dict(zip(("sender", "subject"), heading_of(mail.raw), strict=True))
        for name, (mail, points) in teaching.doubts(Database(config)).items()
    ]
    if as_json:
        click.echo("".join(json.dumps(row) + "\n" for row in rows), nl=False)
    elif rows:
        say_table([list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)], "<<><<<")
    else:
        say("The active model doubts no label that is left to settle.")


@doubts_command.command()
@click.option("--ham", metavar="ID", multiple=True, help="This message is legitimate. May be repeated.")
@click.option("--spam", metavar="ID", multiple=True, help="This message is spam. May be repeated.")
@click.option("--rest", is_flag=True, help="The model is right about all the others on the list.")
@config_options(*AUTHENTICATION)
def settle(ham: tuple[str, ...], spam: tuple[str, ...], rest: bool, config: Config) -> None:
    """Say what doubted messages are, and refit. Each becomes a correction, which is never doubted.

    \b
    Example:
      spamfilter doubts settle --ham 3fa85f64 --rest
    """
    if not (ham or spam or rest) or set(ham) & set(spam):
        raise click.UsageError("give each id after either --ham or --spam, or give --rest")
    doubts = teaching.doubts(database := Database(config))
    if unknown := sorted({*ham, *spam} - doubts.keys()):
        raise SpamFilterError(f"{unknown[0]} is not on the list; see `spamfilter doubts list`")
    chosen = {name: Label.of(mail.label is Label.HAM) for name, (mail, _) in doubts.items() if rest}
    chosen |= dict.fromkeys(ham, Label.HAM) | dict.fromkeys(spam, Label.SPAM)
    teaching.learn(database, (doubts[name][0]._replace(label=label) for name, label in chosen.items()))
    say(f"Settled {len(chosen):,} of {len(doubts):,}")
    say_outcome(refit(database, wait=True))


def _chosen(
    database: Database, ids: tuple[int, ...], user: str | None, since: float | None
) -> list[Correction]:
    found = database.read(labels.corrections, user, since=since)
    if missing := set(ids) - {each.id for each in found}:
        raise SpamFilterError(f"there is no such correction with the id {min(missing)}")
    return [each for each in found if not ids or each.id in ids]
