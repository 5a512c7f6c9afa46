"""`spamfilter score`: a verdict for each message."""

import json
import sys
from collections.abc import Iterable
from itertools import chain

import click

from spamfilter.cli.options import home_option, jobs_option, json_option, model_option
from spamfilter.cli.output import EXIT_SPAM, printable, warn
from spamfilter.cli.reading import exit_if_unread, reading_options
from spamfilter.errors import SourceError
from spamfilter.labels import Verdict
from spamfilter.mail.compose import compose
from spamfilter.parallel import batches, map_in_order
from spamfilter.scoring.result import Restraint, Result
from spamfilter.service.active import ActiveFilter
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader

STARTER_NOTE = (
    "this is the starter model, which is cautious and has not seen your mail. "
    "Train your own: spamfilter train --ham FOLDER --spam FOLDER"
)


@click.command("score")
@click.argument("sources", nargs=-1, metavar="[SOURCE...]")
@click.option("--text", "texts", multiple=True, help="Score this text.")
@click.option("--explain", is_flag=True, help="Show the words, links and headers that weighed most.")
@click.option("--check", is_flag=True, help="Exit with 1 if any message is spam.")
@json_option
@jobs_option
@model_option
@home_option
@reading_options
def command(
    sources: tuple[str, ...],
    texts: tuple[str, ...],
    explain: bool,
    check: bool,
    as_json: bool,
    jobs: int | None,
    model_path: str | None,
    home: str | None,
    reader: Reader,
) -> None:
    """Give each message a verdict: ham, unsure or spam.

    A SOURCE is a message, folder, mailbox, archive or table. Without one, standard input is read.

    \b
    Example:
      spamfilter score ~/Maildir
      spamfilter score --explain --text "You have won a prize"
    """
    if not sources and not texts and sys.stdin.isatty():
        raise click.UsageError("name some mail, give --text, or pipe a message to standard input")
    active = ActiveFilter(home, model_path)
    mails: Iterable[Mail] = [Mail("text", compose(text)) for text in texts]
    if sources or not texts:
        mails = chain(mails, reader.read(sources or ["-"]))
    write = _as_json if as_json else _for_people

    def score_batch(batch: list[Mail]) -> tuple[bytes, bool]:
        results = active.score_all([mail.raw for mail in batch], explain)
        lines = "".join(map(write, [mail.source for mail in batch], results))
        return lines.encode(), any(result.verdict is Verdict.SPAM for result in results)

    found_mail = found_spam = False
    for lines, has_spam in map_in_order(score_batch, batches(mails, lambda mail: len(mail.raw)), jobs):
        sys.stdout.buffer.write(lines)
        sys.stdout.buffer.flush()
        found_mail, found_spam = True, found_spam or has_spam
    if found_mail and active.model.is_starter and not as_json:
        warn(STARTER_NOTE)
    exit_if_unread(reader)
    if not found_mail:
        raise SourceError(f"no mail in {', '.join(sources)}")
    if check and found_spam:
        sys.exit(EXIT_SPAM)


def _as_json(source: str, result: Result) -> str:
    return json.dumps(result.to_json(source)) + "\n"


def _for_people(source: str, result: Result) -> str:
    note = result.restraint or "as you taught it" * result.learned or Restraint.UNREAD * result.truncated
    notes = f" ({note})" if note else ""
    lines = (
        f"{result.verdict:<6} {result.points:4.1f} {result.probability:6.1%}  {printable(source)}{notes}\n"
    )
    for feature, weight in result.reasons or ():
        lines += f"{weight:+18.3f}  {printable(feature)}\n"
    return lines
