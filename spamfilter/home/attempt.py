"""One attempt at a new model: the mail that it is fitted on, its vetting, and its commit."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
from sqlalchemy import Connection

from spamfilter.errors import ModelError
from spamfilter.home import messages, set_aside, versions
from spamfilter.home.activation import sync
from spamfilter.home.batch import Batch
from spamfilter.home.database import Database, read_state, set_state
from spamfilter.home.kept import Kept
from spamfilter.home.publishing import publish_model
from spamfilter.home.recording import expire_mail
from spamfilter.labels import Label
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.model.recipe import RECIPE
from spamfilter.model.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.training import vetting
from spamfilter.training.corpus import Corpus, Progress
from spamfilter.training.example import is_current
from spamfilter.training.fit import gather

_VECTORS_AT_ONCE = 2000  # corrections wait for each transaction


class Attempt:
    """The home as it stood when a fit began, with the batch laid over it. Corrections go on meanwhile."""

    def __init__(self, database: Database, batch: Batch | None, force: bool = False) -> None:
        self._database, self._batch = database, batch
        self.state = Kept(database).state()
        try:
            sync(database)
            self.active = Kept(database).active_model()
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

    def gather(self, settings: Settings, jobs: int | None, progress: Progress | None = None) -> Corpus:
        """Keeps the vectors that the home's mail lacked."""
        unhashed = set()

        def mails() -> Iterator[Mail]:
            for mail in messages.stream(self._database):
                if mail.id in self.kept and mail.id not in self.aside:
                    if not is_current(mail.vector, settings.features):
                        unhashed.add(mail.id)
                    yield Mail(mail.source, mail.raw, self.labels[mail.id], mail.id, mail.vector)
            for mail in self._batch or ():
                if mail.id not in self.kept:
                    yield Mail(mail.source, mail.raw, mail.label, mail.id)

        corpus = gather(mails(), settings, jobs, progress)
        fresh = ((each.id, each.to_bytes(corpus.features)) for each in corpus.examples if each.id in unhashed)
        while some := list(islice(fresh, _VECTORS_AT_ONCE)):
            with self._database.writing() as connection:
                messages.keep_vectors(connection, some)
        return corpus

    def store_batch(self, connection: Connection, corpus: Corpus) -> None:
        if self._batch:
            new = {each.id: each for each in corpus.examples if each.id not in self.kept}
            mails = (
                mail._replace(vector=new[mail.id].to_bytes(corpus.features)) if mail.id in new else mail
                for mail in self._batch.distinct()
            )
            messages.add_training_mail(connection, mails, self._batch.owner)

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

    def commit(self, model: Model, corpus: Corpus, reason: str) -> bool:
        with self._database.writing() as connection:
            now = read_state(connection)
            # A rollback or new thresholds outrank a refit that nobody asked for.
            chosen_meanwhile = (now.active, now.settled_revision) != (
                self.state.active,
                self.state.settled_revision,
            )
            if reason == versions.REFIT and chosen_meanwhile:
                return False
            self.store_batch(connection, corpus)
            set_aside.take_back(connection, self.taken_back)
            versions.activate(connection, model, reason, model.held_out)
            revision = self.state.revision
            set_state(connection, fitted_revision=revision, settled_revision=revision, refusal=None)
        publish_model(self._database)
        return True
