"""`spamfilter compare`: the classifiers ranked on one split of labelled mail."""

import csv
import json
import sys
from collections.abc import Iterator

import click

from spamfilter.cli.options import jobs_option, json_option
from spamfilter.cli.output import say, say_table, show_progress, warn
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.cli.settings import Amend, feature_and_target_options
from spamfilter.labels import Label
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.classifiers import CLASSIFIERS, MAIN_CLASSIFIERS
from spamfilter.training.comparison import Comparison, compare
from spamfilter.training.measures import decimal, percent


@click.command("compare", cls=LabelledCommand)
@labelled_sources
@click.option(
    "--classifier",
    "chosen",
    type=click.Choice(list(CLASSIFIERS)),
    metavar="NAME",
    multiple=True,
    help=f"A classifier to run; repeat for more.  [default: {', '.join(MAIN_CLASSIFIERS)}]",
)
@click.option("--all", "run_all", is_flag=True, help=f"Run every classifier: {', '.join(CLASSIFIERS)}.")
@feature_and_target_options
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@jobs_option
def command(
    reader: Reader,
    mails: Iterator[Mail] | None,
    chosen: tuple[str, ...],
    run_all: bool,
    settings: Amend,
    as_csv: bool,
    as_json: bool,
    jobs: int | None,
) -> None:
    """Rank the classifiers on your labelled mail.

    Each is trained on the older 70% of the ham and of the spam, and measured on the newer 30%.
    Nothing is stored.

    \b
    Example:
      spamfilter compare --ham ~/mail/inbox --spam ~/mail/junk
      spamfilter compare --all --csv messages.csv > ranking.csv
    """
    if mails is None:
        raise click.UsageError("name the mail to compare on: SOURCE, or --ham SOURCE and --spam SOURCE")
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    classifiers = list(CLASSIFIERS if run_all else dict.fromkeys(chosen or MAIN_CLASSIFIERS))
    try:
        comparison = compare(mails, classifiers, settings(Settings()), jobs, show_progress)
    finally:
        show_progress()
    for classifier, why in comparison.failures.items():
        warn(f"{classifier} is left out: {why}")
    if as_json:
        click.echo(json.dumps(comparison.to_json()))
    elif as_csv:
        _write_csv(comparison)
    else:
        _say_comparison(comparison, reader.summary())
    exit_if_unread(reader)


def _write_csv(comparison: Comparison) -> None:
    """Cells hold our own names and numbers, never text from mail, so none can be a formula."""
    rows = [entry.to_json() for entry in comparison.entries]
    columns = [name for name in rows[0] if name != "confusion"]
    writer = csv.DictWriter(sys.stdout, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)


def _say_comparison(comparison: Comparison, reading: list[str]) -> None:
    train, test = (f"{part[Label.HAM]:,} ham and {part[Label.SPAM]:,} spam" for part in comparison[:2])
    for line in reading:
        say(line)
    say(f"Trained on the older {train}; measured on the newer {test}")
    say()
    rows = [
        ["", "", "Ham", "Spam", "", "Missed", "Missed", "Training", "Messages"],
        ["Classifier", "1-AUC", "lost", "missed", "F1", "at 0.1%", "at 1%", "seconds", "a second"],
    ]
    for classifier, measures, seconds, speed in comparison.entries:
        own_threshold = [f"{measures.ham_lost:,}", percent(1 - measures.recall, 1), decimal(measures.f1, 3)]
        best_cuts = [percent(measures.missed_at_1_in_1000, 1), percent(measures.missed_at_1_in_100, 1)]
        timings = [f"{seconds:.1f}", f"{speed:,.0f}"]
        rows.append([classifier, percent(1 - measures.roc_auc, 3), *own_threshold, *best_cuts, *timings])
    say_table(rows, "<>>>>>>>>")
    say()
    say('Ham lost, spam missed and F1 are at each model\'s own threshold. "Missed at" is the spam missed')
    say("at the best cut for that ham loss. This is one split, so a gap of a few messages is chance.")
