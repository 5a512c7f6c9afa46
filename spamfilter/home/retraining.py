"""Fitting a model on the labels in force, and activating it if it passes vetting."""

import itertools
import marshal
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple, NoReturn

import numpy as np
import sqlalchemy as sa

from spamfilter.errors import ModelError, TrainingError
from spamfilter.filter.files import HomeError
from spamfilter.home import labels, models, schema
from spamfilter.home.database import Database, read_state, set_state
from spamfilter.home.history import catch_up
from spamfilter.home.labels import Known
from spamfilter.home.teaching import active_model, as_kept
from spamfilter.labels import Basis, Label
from spamfilter.model.example import is_current
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.model.recipe import HAM_TO_REJECT, SPAM_PER_HAM
from spamfilter.model.settings import Settings
from spamfilter.parallel import batches, map_in_order
from spamfilter.sources.item import Mail
from spamfilter.training import vetting
from spamfilter.training.corpus import Corpus, Progress
from spamfilter.training.fit import fit, gather
from spamfilter.training.threshold import lacking

_VECTORS_AT_ONCE = 2000  # corrections wait for each transaction


class MailKept(TrainingError):
    """There is no new model, but nothing is wrong with the mail, and it is stored."""


class Trained(NamedTuple):
    model: Model
    corpus: Corpus
    notes: list[str]


def train_home(
    database: Database,
    mails: Iterable[Mail] | None = None,
    amend: Callable[[Settings], Settings] = lambda same: same,
    *,
    force: bool = False,
    reason: str = "train",
    jobs: int | None = None,
    progress: Progress | None = None,
    before_fit: Callable[[Corpus], None] | None = None,
) -> Trained:
    """Add `mails`, fit and activate. `amend` maps the active model's settings to the new ones.

    The mail is stored together with its model, so a refusal or a crash leaves the home as it was. Only when
    it is too little to give a better model is it stored alone.
    """
    folder = database.home.folder
    if mails is None and not any(database.read(labels.in_force)):
        raise TrainingError(
            f"{folder} holds no mail yet (a training that failed or was stopped stores none); "
            "name some with --ham and --spam"
        )
    if os.path.exists(folder) and not database.home.is_writable:
        raise HomeError(f"the home {folder} is not a folder that this user can write to")
    database.home.create()
    with tempfile.TemporaryFile(dir=folder) as spool:
        batch = _Batch(spool, mails or (), jobs)
        with database.refitting(wait=True):
            attempt = _Attempt(database, force)
            notes = [] if mails is None else [attempt.lay_over(batch)]
            if mails is None and lacking(*attempt.labels.counts):
                attempt.take_back(list(attempt.labels.set_aside))
            settings = amend(attempt.settings)
            corpus = attempt.gather(settings, jobs, progress)
            if before_fit:  # before any refusal, as what was read and skipped is often its cause
                before_fit(corpus)
            model = attempt.vetted_model(corpus, settings, jobs, progress)
            attempt.commit(model, corpus, reason)
    notes += describe_set_aside(len(attempt.labels.set_aside)) + vetting.warn_of_lower_catch(
        attempt.active, model
    )
    return Trained(model, corpus, notes)


def refit(database: Database, wait: bool = False) -> str | None:
    """Refit if new labels are waiting, and say what happened. Without `wait`, not if another is at it."""
    if not database.revision():
        return None
    models.sync(database)
    with database.refitting(wait) as ours:
        state = database.read(read_state)
        if not ours or state.revision == state.settled_revision:
            return None
        attempt = _Attempt(database, force=False)
        try:
            # A model that was copied from elsewhere, or whose mail has expired, knows more than the home.
            if (ham := attempt.labels.counts[0]) < min(attempt.active.own_ham / 2, HAM_TO_REJECT):
                known = attempt.active.own_ham
                raise TrainingError(f"the active model rests on {known:,} ham, and the home has only {ham:,}")
            corpus = attempt.gather(attempt.settings, jobs=1)
            model = attempt.vetted_model(corpus, attempt.settings, jobs=1)
        except TrainingError as error:
            with database.writing() as connection:
                set_state(connection, settled_revision=attempt.state.revision, refusal=str(error))
            return f"no refit: {error}"
        if not attempt.commit(model, corpus, models.REFIT):
            return "the refit was dropped, as the active model was changed meanwhile"
    outcome = f"refitted on {len(corpus):,} messages; model {model.id} is active"
    return ". ".join([outcome, *vetting.warn_of_lower_catch(attempt.active, model)])


def describe_set_aside(count: int) -> list[str]:
    line = f"{count:,} messages stay out of every fit since a rollback; give any again to take it back"
    return [line] if count else []


class _Batch:
    """Mail on its way into the home. It waits in a nameless file until its model is accepted."""

    def __init__(self, spool: IO[bytes], mails: Iterable[Mail], jobs: int | None) -> None:
        self.labels: dict[int, Known] = {}
        self._spool, conflicts = spool, set()
        groups = batches(mails, lambda mail: len(mail.raw))
        for mail in itertools.chain.from_iterable(
            map_in_order(lambda some: list(map(as_kept, some)), groups, jobs)
        ):
            if mail.label is None:
                raise TrainingError(f"{mail.source} is labelled neither ham nor spam")
            if self.labels.setdefault(mail.id, Known(mail.label, mail.basis)).label is not mail.label:
                conflicts.add(mail.id)
            data = marshal.dumps(tuple(mail._replace(label=str(mail.label), basis=str(mail.basis))))  # type: ignore[arg-type]
            spool.write(len(data).to_bytes(8) + data)
        spool.flush()
        for id in conflicts:
            del self.labels[id]

    def __iter__(self) -> Iterator[Mail]:
        """Every message as it came, repeats and conflicts included."""
        self._spool.seek(0)
        while size := self._spool.read(8):
            mail = Mail(*marshal.loads(self._spool.read(int.from_bytes(size))))
            yield mail._replace(label=Label(mail.label or ""), basis=Basis(mail.basis))


class _Attempt:
    """One try at a new model, on the home as it stood when the try began. Corrections go on meanwhile."""

    def __init__(self, database: Database, force: bool) -> None:
        self._database, self._force = database, force
        try:
            models.sync(database)
            self.active = active_model(database.home)
            catch_up(database)
        except ModelError as error:
            if not force:
                raise ModelError(f"{error}; `spamfilter train --force` replaces it") from error
            self.active = Model.load(STARTER_PATH)
        self.settings, self.state = self.active.next_settings, database.read(read_state)
        self.labels = database.read(labels.in_force)
        self._stored = self.labels.learned.keys() | self.labels.set_aside.keys()
        self._batch: _Batch | None = None
        self._taken_back: list[int] = []

    def lay_over(self, batch: _Batch) -> str:
        """Says what storing it does to the home."""
        self._batch, learned, tally = batch, self.labels.learned, Counter({"added": 0})
        self.take_back([id for id in batch.labels if id in self.labels.set_aside])
        for id, known in batch.labels.items():
            if (before := learned.get(id)) and before.label is known.label:
                tally["already there"] += 1
                learned[id] = before if before.covers(known) else known
            elif before and before.basis is Basis.STATED:
                tally["left as `learn` had labelled them"] += 1
            else:
                tally["relabelled" if before else "added"] += 1
                learned[id] = known
        return "Messages for the home: " + ", ".join(f"{count:,} {what}" for what, count in tally.items())

    def take_back(self, ids: list[int]) -> None:
        self._taken_back = ids
        self.labels.learned.update((id, self.labels.set_aside.pop(id)) for id in ids)

    def gather(self, settings: Settings, jobs: int | None, progress: Progress | None = None) -> Corpus:
        """Keeps the vectors that the home's mail lacked, so that the next fit parses nothing."""
        unhashed = set()

        def mails() -> Iterator[Mail]:
            for mail in labels.stream(self._database, self.labels.learned):
                is_hashed = is_current(mail.vector, settings.features)
                if mail.id in self._stored and (mail.raw or is_hashed):
                    if not is_hashed:
                        unhashed.add(mail.id)
                    yield mail
            yield from (mail for mail in self._batch or () if mail.id not in self._stored)

        corpus = gather(mails(), settings, jobs, progress)
        rows = (
            {"key": each.id, "vector": each.to_bytes(corpus.features)}
            for each in corpus.examples
            if each.id in unhashed
        )
        while some := list(itertools.islice(rows, _VECTORS_AT_ONCE)):
            with self._database.writing() as connection:
                connection.execute(
                    schema.messages.update().where(schema.messages.c.id == sa.bindparam("key")), some
                )
        return corpus

    def vetted_model(
        self, corpus: Corpus, settings: Settings, jobs: int | None, progress: Progress | None = None
    ) -> Model:
        baseline = None if self.active.is_starter else self._database.read(models.baseline, self.active)
        stated = [id for id, known in self.labels.learned.items() if known.basis is Basis.STATED]
        if not self._force:
            vetting.check_labels(corpus, baseline and baseline.without(self.active.doubted), stated)
        if shortage := lacking(*self.labels.counts, math.inf if self._force else SPAM_PER_HAM):
            self._keep_only_the_mail(corpus, shortage)
        model = fit(corpus, settings, jobs, progress)
        if baseline and not self._force:
            # Doubted mail is no sign of swapped folders unless it has only now been given.
            given = np.fromiter(self._batch.labels if self._batch else (), np.uint64)
            vetting.check_model(
                self.active, baseline, model, corpus, stated, np.setdiff1d(model.doubted, given)
            )
        is_asked_for = self._force or settings != self.settings
        if not is_asked_for and (why := vetting.lower_catch(self.active, baseline, model, corpus)):
            self._keep_only_the_mail(corpus, str(vetting.ModelRefused(why)))
        return model

    def _keep_only_the_mail(self, corpus: Corpus, why: str) -> NoReturn:
        with self._database.writing() as connection:
            self._store_batch(connection, corpus)
        raise MailKept(f"{why}. The home keeps what it has been given" if self._batch else why)

    def commit(self, model: Model, corpus: Corpus, reason: str) -> bool:
        with self._database.writing() as connection:
            now, then = read_state(connection), self.state
            # A rollback or new thresholds outrank a refit that nobody asked for.
            is_overtaken = (now.active, now.settled_revision) != (then.active, then.settled_revision)
            if reason == models.REFIT and is_overtaken:
                return False
            self._store_batch(connection, corpus)
            models.activate(connection, model, reason, model.held_out)
            set_state(connection, fitted_revision=then.revision, settled_revision=then.revision, refusal=None)
        models.sync(self._database)
        return True

    def _store_batch(self, connection: sa.Connection, corpus: Corpus) -> None:
        vectors = {each.id: each for each in corpus.examples}
        waiting = set(self._batch.labels if self._batch else ())

        def distinct() -> Iterator[Mail]:
            for mail in self._batch or ():
                if mail.id in waiting:
                    waiting.remove(mail.id)
                    yield mail._replace(
                        vector=vectors[mail.id].to_bytes(corpus.features) if mail.id in vectors else None
                    )

        if waiting or self._taken_back:
            labels.add_mail(connection, distinct())
            labels.take_back(connection, self._taken_back)
            # The corrections file says who the owner is and what is set aside, and both may have changed.
            set_state(connection, epoch=schema.new_epoch())
