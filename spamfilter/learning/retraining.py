"""Fitting a model on everything in the home, and activating it if it passes vetting."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spamfilter.errors import ModelError, TrainingError
from spamfilter.features.recipe import RECIPE
from spamfilter.fitting.corpus import Corpus
from spamfilter.fitting.threshold import lacking
from spamfilter.labels import Label
from spamfilter.learning import vetting
from spamfilter.learning.activation import sync
from spamfilter.learning.batch import Batch
from spamfilter.learning.kept import Kept
from spamfilter.learning.recording import expire_mail
from spamfilter.learning.status import describe_set_aside, lacking_for_first_refit
from spamfilter.learning.teaching import review_corrections
from spamfilter.scoring.model import STARTER_PATH, Model
from spamfilter.scoring.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.store import messages, set_aside, versions
from spamfilter.store.database import Database, read_state, set_state
from spamfilter.store.home import HomeError, file_version
from spamfilter.store.publishing import publish_model
from spamfilter.training.fit import fit, gather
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
            attempt = _Attempt(database, batch, force)
            notes = [] if mails is None else [batch.describe(attempt.kept)]
            if mails is None and lacking(*attempt.counts()):
                attempt.take_back()
            wanted = settings(attempt.settings)
            corpus = gather(attempt.mail(), wanted, jobs, progress)
            # Before any refusal, as what was read and skipped is often its cause.
            if before_fit:
                before_fit(corpus)
            if not force:
                attempt.vet_labels(corpus)
            if shortage := lacking(*attempt.counts()):
                with database.writing() as connection:
                    messages.add_training_mail(connection, batch.distinct(), owner)
                raise TrainingError(f"{shortage}. The home keeps what it has been given")
            model = fit(corpus, wanted, jobs, progress, previous=attempt.previous)
            if not force:
                attempt.vet(model, corpus)
            notes += describe_set_aside(len(attempt.aside)) + vetting.catch_doubts(attempt.active, model)
            attempt.commit(model, reason)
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
        attempt = _Attempt(database, None)
        try:
            model = _fit_unattended(attempt)
        except TrainingError as error:
            with database.writing() as connection:
                set_state(connection, settled_revision=attempt.state.revision, refusal=str(error))
            return f"no refit: {error}"
        if not attempt.commit(model, versions.REFIT):
            return "the refit was dropped, as the active model was changed meanwhile"
        outcome = f"refitted on {len(attempt.labels):,} messages; model {model.id} is active"
        return ". ".join([outcome, *vetting.catch_doubts(attempt.active, model)])


def _fit_unattended(attempt: "_Attempt") -> Model:
    # The starter, tuned or not, or a model copied from elsewhere: it may know far more than the home.
    is_first = attempt.active.is_starter or attempt.kept.keys().isdisjoint(attempt.active.fitted_on.tolist())
    if shortage := (lacking_for_first_refit if is_first else lacking)(*attempt.counts()):
        raise TrainingError(shortage)
    corpus = gather(attempt.mail(), attempt.settings, jobs=1)
    attempt.vet_labels(corpus)
    model = fit(corpus, attempt.settings, jobs=1, previous=attempt.previous)
    attempt.vet(model, corpus)
    return model


class _Attempt:
    """The home as it stood when a fit began, with the batch laid over it. Corrections go on meanwhile."""

    def __init__(self, database: Database, batch: Batch | None, force: bool = False) -> None:
        self._database, home = database, database.home
        self._batch = batch
        self.state = Kept(database).state()
        try:
            sync(database)
            self.active = Model.load(home.model if file_version(home.model) else STARTER_PATH)
        except ModelError as error:
            if not force:
                raise ModelError(f"{error}; `spamfilter train --force` replaces it") from error
            self.active = Model.load(STARTER_PATH)
        self.previous = None if self.active.is_starter else self.active
        settings = Settings() if self.active.is_starter else self.active.settings
        self.settings = settings._replace(features=settings.features._replace(recipe=RECIPE))
        expire_mail(database)
        self.kept = Kept(database).standings()
        with self._database.reading() as connection:
            self.baseline = None if self.active.is_starter else versions.baseline(connection, self.active)
        self.labels = {short_id: standing.label for short_id, standing in self.kept.items()}
        aside = dict(Kept(database).set_aside().items() & self.labels.items())
        self.taken_back = aside.keys() & (batch.labels if batch else ())
        self.aside = {short_id: aside[short_id] for short_id in aside.keys() - self.taken_back}
        for short_id in self.aside:
            del self.labels[short_id]
        for short_id, label in batch.labels.items() if batch else ():
            if label and not (short_id in self.kept and self.kept[short_id].is_correction):
                self.labels[short_id] = label

    def take_back(self) -> None:
        self.labels |= self.aside
        self.taken_back, self.aside = set(self.aside), {}

    def counts(self) -> tuple[int, int]:
        counts = Counter(self.labels.values())
        return counts[Label.HAM], counts[Label.SPAM]

    def mail(self) -> Iterator[Mail]:
        for mail in messages.stream(self._database):
            if mail.id in self.kept and mail.id not in self.aside:
                yield Mail(mail.source, mail.raw, self.labels[mail.id], mail.id)
        for mail in self._batch or ():
            if mail.id not in self.kept:
                yield Mail(mail.source, mail.raw, mail.label, mail.id)

    def vet(self, model: Model, corpus: Corpus) -> None:
        if self.baseline is not None:
            vetting.model(self.active, self.baseline, model, corpus, self._corrections())

    def vet_labels(self, corpus: Corpus) -> None:
        if self.baseline is None:
            vetting.not_swapped(corpus)
        else:
            vetting.labels(self.baseline, corpus)
            # Corrections are the mail that a filter gets wrong, so they look swapped to any filter.
            judged = [*self.baseline.ids.tolist(), *self._corrections()]
            vetting.not_swapped(corpus.subset(~np.isin(corpus.ids, np.array(judged, np.uint64))))

    def _corrections(self) -> list[int]:
        return [short_id for short_id, standing in self.kept.items() if standing.is_correction]

    def commit(self, model: Model, reason: str) -> bool:
        with self._database.writing() as connection:
            now = read_state(connection)
            # A rollback or new thresholds outrank a refit that nobody asked for.
            chosen_meanwhile = (now.active, now.settled_revision) != (
                self.state.active,
                self.state.settled_revision,
            )
            if reason == versions.REFIT and chosen_meanwhile:
                return False
            if self._batch:
                messages.add_training_mail(connection, self._batch.distinct(), self._batch.owner)
            set_aside.take_back(connection, self.taken_back)
            versions.activate(connection, model, reason, model.held_out)
            revision = self.state.revision
            set_state(connection, fitted_revision=revision, settled_revision=revision, refusal=None)
        publish_model(self._database)
        return True
