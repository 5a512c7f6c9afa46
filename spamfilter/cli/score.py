"""`spamfilter score`: a verdict for each message."""

import csv
import io
import json
import re
import sys
from collections.abc import Iterable
from itertools import chain

import click

from spamfilter.cli.options import AUTHENTICATION, config_options, jobs_option, json_option, user_option
from spamfilter.cli.output import EXIT_SPAM, printable, warn
from spamfilter.cli.reading import exit_if_unread, reading_options
from spamfilter.config import Config
from spamfilter.errors import SourceError
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.labels import Verdict
from spamfilter.mail.message import compose
from spamfilter.model.result import Result
from spamfilter.parallel import batches, map_in_order
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader

_COLUMNS = ("source", "verdict", "points", "probability", "margin", "model", "decided_by", "restraint")
STARTER_NOTE = (
    "this is the starter model, which is cautious and has not seen your mail. "
    "Train your own: spamfilter train --ham FOLDER --spam FOLDER"
)


@click.command("score")
@click.argument("sources", nargs=-1, metavar="[SOURCE...]")
@click.option("--text", "texts", multiple=True, help="Score this text.")
@click.option("--explain", is_flag=True, help="Show the words, links and headers that weighed most.")
@click.option("--check", is_flag=True, help="Exit with 1 if any message is spam.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, whose cells stay text in a spreadsheet.")
@json_option
@jobs_option
@user_option
@config_options("model", *AUTHENTICATION)
@reading_options
def score_command(
    sources: tuple[str, ...],
    texts: tuple[str, ...],
    explain: bool,
    check: bool,
    as_csv: bool,
    as_json: bool,
    jobs: int | None,
    user: str,
    config: Config,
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
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    active = Filter(config)
    mails: Iterable[Mail] = [Mail("text", compose(text)) for text in texts]
    if sources or not texts:
        mails = chain(mails, reader.read(sources or ["-"]))
    write = _as_json if as_json else _as_csv if as_csv else _for_people
    header = (",".join((*_COLUMNS, *["reasons"] * explain)) + "\n").encode() if as_csv else b""

    def score_batch(batch: list[Mail]) -> tuple[bytes, bool]:
        results = [
            decision.result
            for decision in active.decide_all([mail.raw for mail in batch], Envelope((user,)), explain)
        ]
        lines = "".join(map(write, [mail.source for mail in batch], results))
        return lines.encode(), any(result.verdict is Verdict.SPAM for result in results)

    found_mail = found_spam = False
    for lines, has_spam in map_in_order(score_batch, batches(mails, lambda mail: len(mail.raw)), jobs):
        sys.stdout.buffer.write(lines if found_mail else header + lines)
        sys.stdout.buffer.flush()
        found_mail, found_spam = True, found_spam or has_spam
    if found_mail and active.model.is_starter and write is _for_people:
        warn(STARTER_NOTE)
    exit_if_unread(reader)
    if not found_mail:
        raise SourceError(f"no mail in {', '.join(sources)}")
    if check and found_spam:
        sys.exit(EXIT_SPAM)


def _as_json(source: str, result: Result) -> str:
    return json.dumps(result.to_json(source)) + "\n"


def _as_csv(source: str, result: Result) -> str:
    fields = result.to_json(source)
    cells = [fields.get(name, "") for name in _COLUMNS]
    if result.reasons is not None:
        cells.append("; ".join(f"{feature} {weight:+.3f}" for feature, weight in result.reasons))
    # A spreadsheet runs what starts with one of these, and some split cells at a semicolon.
    cells = [re.sub(r"(^|;)(?=\s*[=+@-])", r"\1'", printable(c)) if isinstance(c, str) else c for c in cells]
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    return line.getvalue()


def _for_people(source: str, result: Result) -> str:
    notes = f" ({printable(result.why)})" if result.why else ""
    lines = (
        f"{result.verdict:<6} {result.points:4.1f} {result.probability:6.1%}  {printable(source)}{notes}\n"
    )
    for feature, weight in result.reasons or ():
        lines += f"{weight:+18.3f}  {printable(feature)}\n"
    return lines
