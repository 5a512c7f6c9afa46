"""`spamfilter evaluate`: a model's figures on labelled mail."""

import json
from collections.abc import Iterator

import click

from spamfilter.cli.options import (
    config_options,
    jobs_option,
    json_option,
    require_writable_folder,
)
from spamfilter.cli.output import say, say_table
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.config import Config
from spamfilter.files import write_atomically
from spamfilter.filter.filter import Filter
from spamfilter.labels import Verdict
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.evaluation import Evaluation, Mistake, evaluate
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
def command(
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
