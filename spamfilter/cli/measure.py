"""`spamfilter evaluate` and `spamfilter compare`: measuring models on labelled mail."""

import csv
import json
import sys
from collections.abc import Iterator

import click

from spamfilter.cli.options import (
    config_options,
    jobs_option,
    json_option,
    require_writable_folder,
)
from spamfilter.cli.output import say, say_table, show_progress, warn
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.cli.settings import Amend, feature_and_target_options
from spamfilter.config import Config
from spamfilter.files import write_atomically
from spamfilter.filter.filter import Filter
from spamfilter.labels import Label, Verdict
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.classifiers import CLASSIFIERS, MAIN_CLASSIFIERS
from spamfilter.training.comparison import Comparison, compare
from spamfilter.training.evaluation import Evaluation, Mistake, evaluate
from spamfilter.training.measures import decimal, percent
from spamfilter.training.report import render_report

_MOST_LISTED = 20
_SUBJECT_WIDTH = 60


def _check_report_path(_context: click.Context, _parameter: click.Parameter, path: str | None) -> str | None:
    if path is None:
        return None
    # Otherwise `--report inbox.mbox`, with the report's own name forgotten, would overwrite mail.
    if not path.lower().endswith((".html", ".htm")):
        raise click.BadParameter(f"{path} does not end in .html")
    require_writable_folder(path)
    return path


@click.command("evaluate", cls=LabelledCommand)
@labelled_sources
@click.option(
    "--report",
    type=click.Path(dir_okay=False),
    metavar="FILE.html",
    callback=_check_report_path,
    help="Also write a page with plots, every error, and the worst ones' reasons.",
)
@json_option
@config_options("model")
@jobs_option
def evaluate_command(
    reader: Reader,
    mails: Iterator[Mail] | None,
    report: str | None,
    as_json: bool,
    config: Config,
    jobs: int | None,
) -> None:
    """Measure a model on labelled mail.

    Use mail that arrived after the model's training mail. The model is measured alone, without
    the corrections made with `learn`, and nothing is learned or stored.

    \b
    Example:
      spamfilter evaluate --ham later/ham --spam later/spam --report report.html
    """
    if mails is None:
        raise click.UsageError("name the mail to measure on: SOURCE, --ham SOURCE or --spam SOURCE")
    evaluation = evaluate(Filter(config).model, mails, jobs)
    evaluation = evaluation._replace(skipped=reader.skipped, unreadable=reader.failures)
    if report:
        # It quotes private mail.
        write_atomically(report, render_report(evaluation).encode(), new_mode=0o600)
    if as_json:
        click.echo(json.dumps(evaluation.to_json()))
    else:
        _say_evaluation(evaluation, reader.summary())
        if report:
            say()
            say(f"Wrote {report}")
    exit_if_unread(reader)


def _say_evaluation(evaluation: Evaluation, reading: list[str]) -> None:
    model, measures = evaluation.model, evaluation.measures
    kind = "the starter" if model.is_starter else model.settings.classifier
    for line in reading:
        say(line)
    say(f"Model {model.id} ({kind}) on {measures.ham:,} ham and {measures.spam:,} spam")
    for caution in evaluation.cautions():
        say(f"Note: {caution}")
    say()
    confusion = [
        [f"Labelled {label}", *(f"{count:,}" for count in counts.values())]
        for label, counts in measures.confusion.items()
    ]
    say_table([["Verdict:", *Verdict], *confusion], "<>>>")
    say()
    say_table(measures.in_words(), "<><")
    if measures.ham:
        _say_mistakes("Lost ham", evaluation.lost_ham)
    _say_mistakes("Likely mislabelled", evaluation.likely_mislabelled)
    if evaluation.likely_mislabelled:
        say("Read each before you relabel it: the model may be the one that is wrong.")


def _say_mistakes(title: str, mistakes: list[Mistake]) -> None:
    say()
    say(f"{title}: {len(mistakes):,}")
    rows = [
        [
            f"  labelled {mistake.label}",
            f"{mistake.result.margin:+.2f}",
            f"{mistake.source}  {mistake.subject[:_SUBJECT_WIDTH]}",
        ]
        for mistake in mistakes[:_MOST_LISTED]
    ]
    say_table(rows, "<><")
    if len(mistakes) > _MOST_LISTED:
        say(f"  and {len(mistakes) - _MOST_LISTED:,} more; --json lists them all")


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
def compare_command(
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
