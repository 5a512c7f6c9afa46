"""`spamfilter train` and `spamfilter tune`: make a model or move its thresholds, and say what to expect."""

import os
import sys
from collections.abc import Iterator

import click
import numpy as np

from spamfilter.cli.options import config_options, jobs_option, require_writable_folder
from spamfilter.cli.output import say, show_progress
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.cli.settings import Amend, settings_options, target_options
from spamfilter.config import Config
from spamfilter.errors import SourceError, TrainingError
from spamfilter.filter.filter import Filter
from spamfilter.home import models
from spamfilter.home.database import Database
from spamfilter.home.people import add_addressees
from spamfilter.home.retraining import train_home
from spamfilter.mail.sent import Sent, count_addressees, sent_by
from spamfilter.model.container import MAGIC
from spamfilter.model.model import Model
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import Corpus, collect
from spamfilter.training.fit import fit, gather
from spamfilter.training.forecast import describe, holding_up
from spamfilter.training.measures import doubted_rows
from spamfilter.training.threshold import retune
from spamfilter.training.vetting import check_labels, giveaways

_NAMED_CONFLICTS = 10


def _check_model_path(_context: click.Context, _parameter: click.Parameter, path: str | None) -> str | None:
    if path is None:
        return None
    require_writable_folder(path)
    # Otherwise `--model inbox.mbox`, with the model's own name forgotten, would overwrite mail.
    target = os.path.realpath(path)
    if os.path.exists(target) and not _holds_nothing_but_a_model(target):
        raise click.BadParameter(f"{path} exists and is not a model; choose another name")
    return path


def _holds_nothing_but_a_model(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(len(MAGIC))
    return start in (MAGIC, b"")  # empty, as `mktemp` leaves it


def _read_sent(sources: tuple[str, ...]) -> list[Sent]:
    reader = Reader()
    sent = [each for mail in reader.read(sources) for each in sent_by(mail.raw)]
    exit_if_unread(reader)
    if not count_addressees(sent):
        raise SourceError(f"no mail in {', '.join(sources)} has a sender and was written to somebody else")
    return sent


@click.command("train", cls=LabelledCommand)
@labelled_sources
@settings_options
@click.option(
    "--model",
    "model_path",
    metavar="FILE",
    callback=_check_model_path,
    help="Fit on just these sources and write FILE; no home.",
)
@click.option(
    "--sent", metavar="SOURCE", multiple=True, help="Sent mail: mail from those written to is never spam."
)
@click.option("--force", is_flag=True, help="Take the new model even if it fails vetting.")
@jobs_option
@config_options()
def train_command(
    reader: Reader,
    mails: Iterator[Mail] | None,
    settings: Amend,
    model_path: str | None,
    sent: tuple[str, ...],
    force: bool,
    jobs: int | None,
    config: Config,
) -> None:
    """Add labelled mail to the home, fit on all of it, and activate the model.

    A SOURCE carries its own labels: ham/ and spam/ folders, a mail account or a table.
    Without any, the home's mail is fitted again. Options stay in force for later trainings.

    \b
    Example:
      spamfilter train --ham ~/mail/inbox --spam ~/mail/junk
      spamfilter train /var/vmail/*/
      spamfilter train sms.csv --classifier logistic --model sms.model
    """

    def before_fit(corpus: Corpus) -> None:
        if model_path is None:
            add_addressees(database, reader.sent)
        try:
            say_what_was_read(reader, corpus)
            if model_path is None and reader.sent:
                say(f"Correspondents in the Sent folders: {count_addressees(reader.sent):,}")
        except BrokenPipeError:
            # `train | head` is run for its model, so the work goes on unheard.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    database = Database(config)
    if sent:
        if model_path:
            raise click.UsageError("correspondents are kept in a home, so --sent does not go with --model")
        add_addressees(database, found := _read_sent(sent))
        say(f"Correspondents in the sent mail: {count_addressees(found):,}")
        if mails is None:
            return
    try:
        if model_path is None:
            path = database.home.model
            model, corpus, notes = train_home(
                database,
                mails,
                settings,
                force=force,
                jobs=jobs,
                progress=show_progress,
                before_fit=before_fit,
            )
        elif mails is None:
            raise click.UsageError(
                "--model fits on the sources that you name: give SOURCE, or --ham and --spam"
            )
        else:
            chosen, path, notes = settings(Settings()), model_path, []
            corpus = gather(mails, chosen, jobs, show_progress)
            before_fit(corpus)
            if not force:
                check_labels(corpus)
            model = fit(corpus, chosen, jobs, show_progress)
            model.save(path)
    finally:
        show_progress()
    say_forecast(model, path, corpus, is_kept=model_path is None)
    if notes := notes + giveaways(corpus):
        say()
    for note in notes:
        say(note)
    exit_if_unread(reader)


@click.command("tune", cls=LabelledCommand)
@labelled_sources
@target_options
@jobs_option
@config_options("model")
def tune_command(
    reader: Reader,
    mails: Iterator[Mail] | None,
    settings: Amend,
    jobs: int | None,
    config: Config,
) -> None:
    """Move a model's thresholds without fitting it again.

    Uses the held-out margins that the model keeps, or fresh labelled mail if you name some.

    \b
    Example:
      spamfilter tune --max-ham-loss 0.5%
      spamfilter tune --ham new/inbox --spam new/junk
    """
    database = Database(config)
    if not config.model:
        models.sync(database)
    model = untuned = Filter(config).model
    target, corpus = settings(model.settings).target, None
    if mails is not None:
        corpus = collect(mails, model.features, jobs, show_progress)
        say_what_was_read(reader, corpus)
        seen = np.isin(corpus.ids, model.fitted_on)
        if seen.any():
            say(f"The model was fitted on {seen.sum():,} of these. They would flatter it, and are left out.")
        corpus = corpus.subset(~seen)
        model = retune(model, target, corpus)
    elif model.is_starter:
        raise TrainingError("the starter model can be tuned only on your own mail: give --ham and --spam")
    else:
        model = retune(model, target)
    if config.model:
        model.save(config.model)
    else:
        models.activate_tuned(database, untuned, model)
    say_forecast(model, config.model or database.home.model, corpus)
    exit_if_unread(reader)


def say_what_was_read(reader: Reader, corpus: Corpus) -> None:
    show_progress()
    for line in reader.summary():
        say(line)
    for failure in reader.failures:
        say(f"Could not read {failure}")
    if corpus.duplicates:
        say(f"Duplicates, counted once: {corpus.duplicates:,}")
    if corpus.conflicts:
        say(f"Labelled both ham and spam, so left out: {len(corpus.conflicts):,}")
        for conflict in corpus.conflicts[:_NAMED_CONFLICTS]:
            say(f"  {conflict}")
    spam = int(corpus.is_spam.sum())
    say(f"Using {len(corpus) - spam:,} ham and {spam:,} spam.")


def say_forecast(model: Model, path: str, corpus: Corpus | None, is_kept: bool = False) -> None:
    """`corpus` is the mail behind the model's held-out margins, if it is at hand. A home may keep it too."""
    say(f"Model {model.id} ({model.settings.classifier}) is in {path}")
    if corpus and (rows := holding_up(model)):
        say("This ham scores most like spam, and holds the threshold up. Is it labelled right?")
        for row in rows:
            say(f"  {model.points(model.held_out.margins[row]):4.1f}  {corpus.sources[row]}")
    if corpus and (rows := doubted_rows(model)):
        spam = int(corpus.is_spam[rows].sum())
        say(f"Doubted {len(rows):,} labels: {len(rows) - spam:,} of ham and {spam:,} of spam.")
        if is_kept:
            say("`spamfilter doubts list` shows them, and `spamfilter doubts settle` takes your word.")
        for row in () if is_kept else rows:
            say(f"  {model.points(model.held_out.margins[row]):4.1f}  {corpus.sources[row]}")
    say()
    for line in describe(model):
        say(line)
