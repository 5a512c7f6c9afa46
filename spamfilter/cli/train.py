"""`spamfilter train`: fit, tune and say what to expect."""

import os
import sys
from collections.abc import Iterator

import click

from spamfilter.cli.options import config_options, jobs_option, require_writable_folder
from spamfilter.cli.output import say, show_progress
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.cli.settings import Amend, settings_options
from spamfilter.cli.summary import say_forecast, say_what_was_read
from spamfilter.config import Config
from spamfilter.errors import SourceError
from spamfilter.model.container import MAGIC
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import Corpus
from spamfilter.training.fit import fit, gather
from spamfilter.training.giveaways import giveaways
from spamfilter.training.vetting import not_swapped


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


def _learn_correspondents(sources: tuple[str, ...], config: Config) -> None:
    from spamfilter.home.database import Database
    from spamfilter.home.people import Addressees

    reader = Reader()
    found = Addressees(Database(config), (mail.raw for mail in reader.read(sources)))
    exit_if_unread(reader)
    if not found.people:
        raise SourceError(f"no mail in {', '.join(sources)} has a sender and was written to somebody else")
    found.store()
    say(f"Correspondents in the sent mail: {len(found.people):,}")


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
def command(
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
      spamfilter train sms.csv --classifier logistic --model sms.model
    """

    def before_fit(corpus: Corpus) -> None:
        try:
            say_what_was_read(reader, corpus)
        except BrokenPipeError:
            # `train | head` is run for its model, so the work goes on unheard.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    if sent:
        if model_path:
            raise click.UsageError("correspondents are kept in a home, so --sent does not go with --model")
        _learn_correspondents(sent, config)
        if mails is None:
            return
    try:
        if model_path is None:
            from spamfilter.home.database import Database
            from spamfilter.home.retraining import train_home  # a model file needs no database layer

            model, corpus, path, notes = train_home(
                Database(config),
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
                not_swapped(corpus)
            model = fit(corpus, chosen, jobs, show_progress)
            model.save(path)
    finally:
        show_progress()
    say_forecast(model, path, corpus)
    if notes := notes + giveaways(corpus):
        say()
    for note in notes:
        say(note)
    exit_if_unread(reader)
