"""Fitting a model on everything in the home, and activating it if it passes vetting."""

import os
import tempfile
from collections.abc import Callable, Iterable
from typing import NamedTuple

from spamfilter.errors import TrainingError
from spamfilter.filter.files import HomeError
from spamfilter.home import versions
from spamfilter.home.activation import sync
from spamfilter.home.attempt import Attempt
from spamfilter.home.batch import Batch
from spamfilter.home.database import Database, set_state
from spamfilter.home.kept import Kept
from spamfilter.home.status import describe_set_aside, lacking_for_first_refit
from spamfilter.home.teaching import review_corrections
from spamfilter.model.model import Model
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.training import vetting
from spamfilter.training.corpus import Corpus
from spamfilter.training.fit import fit
from spamfilter.training.threshold import lacking
from spamfilter.users import SITE


class Trained(NamedTuple):
    model: Model
    corpus: Corpus
    path: str
    notes: list[str]


def train_home(
    database: Database,
    mails: Iterable[Mail] | None,
    settings: Callable[[Settings], Settings],
    *,
    force: bool = False,
    reason: str = "train",
    owner: str = SITE,
    jobs: int | None = None,
    progress: Callable[[str], None] | None = None,
    before_fit: Callable[[Corpus], None] | None = None,
) -> Trained:
    """Add `mails`, fit and activate. `settings` maps the active model's settings to the new ones.

    The mail is stored together with its model, so a refusal or a crash leaves the home as it was. Only when
    there is too little to fit is it stored alone.
    """
    folder = database.home.folder
    if mails is None and not any(Kept(database).counts()):
        raise TrainingError(
            f"{folder} holds no mail yet (a training that failed or was stopped stores none); "
            "name some with --ham and --spam"
        )
    if os.path.exists(folder) and not database.home.is_writable:
        raise HomeError(f"the home {folder} is not a folder that this user can write to")
    database.home.create()
    with tempfile.TemporaryFile(dir=folder) as spool:
        batch = Batch(spool, mails or (), jobs, owner)
        with database.refitting(wait=True):
            attempt = Attempt(database, batch, force)
            notes = [] if mails is None else [batch.describe(attempt.kept)]
            if mails is None and lacking(*attempt.counts()):
                attempt.take_back()
            wanted = settings(attempt.settings)
            corpus = attempt.gather(wanted, jobs, progress)
            # Before any refusal, as what was read and skipped is often its cause.
            if before_fit:
                before_fit(corpus)
            if not force:
                attempt.vet_labels(corpus)
            if shortage := lacking(*attempt.counts()):
                with database.writing() as connection:
                    attempt.store_batch(connection, corpus)
                raise TrainingError(f"{shortage}. The home keeps what it has been given")
            model = fit(corpus, wanted, jobs, progress, previous=attempt.previous)
            if not force:
                attempt.vet(model, corpus)
            notes += describe_set_aside(len(attempt.aside)) + vetting.catch_doubts(attempt.active, model)
            attempt.commit(model, corpus, reason)
        review_corrections(database, None if attempt.taken_back else batch)
    return Trained(model, corpus, database.home.model, notes)


def refit(database: Database, wait: bool = False) -> str | None:
    """Refit if corrections are waiting, and say what happened. Without `wait`, not if another is at it."""
    if not database.exists():
        return None
    sync(database)
    with database.refitting(wait) as ours:
        state = Kept(database).state()
        if not ours or state.revision == state.settled_revision:
            return None
        attempt = Attempt(database, None)
        try:
            model, corpus = _fit_unattended(attempt)
        except TrainingError as error:
            with database.writing() as connection:
                set_state(connection, settled_revision=attempt.state.revision, refusal=str(error))
            return f"no refit: {error}"
        if not attempt.commit(model, corpus, versions.REFIT):
            return "the refit was dropped, as the active model was changed meanwhile"
        outcome = f"refitted on {len(attempt.labels):,} messages; model {model.id} is active"
        return ". ".join([outcome, *vetting.catch_doubts(attempt.active, model)])


def _fit_unattended(attempt: Attempt) -> tuple[Model, Corpus]:
    # The starter, tuned or not, or a model copied from elsewhere: it may know far more than the home.
    is_first = attempt.active.is_starter or attempt.kept.keys().isdisjoint(attempt.active.fitted_on.tolist())
    if shortage := (lacking_for_first_refit if is_first else lacking)(*attempt.counts()):
        raise TrainingError(shortage)
    corpus = attempt.gather(attempt.settings, jobs=1)
    attempt.vet_labels(corpus)
    model = fit(corpus, attempt.settings, jobs=1, previous=attempt.previous)
    attempt.vet(model, corpus)
    return model, corpus
