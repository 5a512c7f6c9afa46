"""`spamfilter tune`: new thresholds for the same weights."""

from collections.abc import Iterator

import click
import numpy as np

from spamfilter.cli.options import config_options, jobs_option
from spamfilter.cli.output import say, show_progress
from spamfilter.cli.reading import LabelledCommand, exit_if_unread, labelled_sources
from spamfilter.cli.settings import Amend, target_options
from spamfilter.cli.summary import say_forecast, say_what_was_read
from spamfilter.config import Config
from spamfilter.errors import TrainingError
from spamfilter.filter.filter import Filter
from spamfilter.home.activation import activate_tuned, sync
from spamfilter.home.database import Database
from spamfilter.model.tuning import HeldOut
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import collect, margins
from spamfilter.training.folds import ham_breadth
from spamfilter.training.threshold import retune


@click.command("tune", cls=LabelledCommand)
@labelled_sources
@target_options
@jobs_option
@config_options("model")
def command(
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
        sync(database)
    model = untuned = Filter(config).model
    target, corpus = settings(model.settings).target, None
    if mails is not None:
        corpus = collect(mails, model.features, jobs, show_progress)
        say_what_was_read(reader, corpus)
        seen = np.isin(corpus.ids, model.fitted_on)
        if seen.any():
            say(f"The model was fitted on {seen.sum():,} of these. They would flatter it, and are left out.")
        corpus = corpus.subset(~seen)
        held_out = HeldOut(margins(model, corpus), corpus.is_spam, corpus.ids)
        model = retune(model, target, held_out, ham_breadth(corpus))
    elif model.is_starter:
        raise TrainingError("the starter model can be tuned only on your own mail: give --ham and --spam")
    else:
        model = retune(model, target)
    if config.model:
        model.save(config.model)
    else:
        activate_tuned(database, untuned, model)
    say_forecast(model, config.model or database.home.model, corpus)
    exit_if_unread(reader)
