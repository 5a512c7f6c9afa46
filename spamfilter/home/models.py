"""The models that have been active: keeping them, going back to one, and saying how they differ."""

import time
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from spamfilter.errors import ModelError
from spamfilter.home import labels, people, teaching
from spamfilter.home.database import Database, features_version, read_state, save_notes, set_state
from spamfilter.home.schema import models, new_epoch
from spamfilter.labels import Label
from spamfilter.model.model import STARTER_PATH, HeldOut, Model
from spamfilter.model.recipe import RECIPE
from spamfilter.training.forecast import Forecast, short_percent

STARTER, REFIT = "starter", "refit"
# Each reason is counted apart, so that refits, tunings and rollbacks do not push out what the admin trained.
KEPT_OF_EACH_KIND = 5

_BASELINE = np.dtype([("margins", "<f8"), ("is_spam", "?"), ("ids", "<u8")])


class ModelVersion(NamedTuple):
    """`ham` and `spam` count the mail it was fitted on. `replaced` is the model active before it."""

    id: str
    created: float
    reason: str
    classifier: str
    ham: int
    spam: int
    replaced: str | None
    active: bool


def listing(connection: sa.Connection) -> list[ModelVersion]:
    """Newest first."""
    columns = [models.c[name] for name in ModelVersion._fields[:-1]]
    query = sa.select(*columns).order_by(models.c.created.desc())
    active = read_state(connection).active
    return [ModelVersion._make((*row, row.id == active)) for row in connection.execute(query)]


def load(connection: sa.Connection, model_id: str | None) -> Model | None:
    data = connection.scalar(sa.select(models.c.data).filter_by(id=model_id))
    return Model.from_bytes(data) if data else None


def baseline(connection: sa.Connection, model: Model) -> HeldOut:
    """Out-of-fold margins of the model's training mail. Tuning on other mail drops them from its file."""
    stored = kept_baseline(connection, model.id)
    return stored if len(stored.ids) else model.held_out


def kept_baseline(connection: sa.Connection, model_id: str | None) -> HeldOut:
    """Empty for a model that is not kept."""
    stored = connection.scalar(sa.select(models.c.baseline).where(models.c.id == model_id))
    rows = np.frombuffer(stored or b"", _BASELINE)
    return HeldOut(rows["margins"], rows["is_spam"], rows["ids"])


def activate(connection: sa.Connection, model: Model, reason: str, held_out: HeldOut) -> None:
    """A model that is kept already keeps its reason, since that decides how long it is kept."""
    active = read_state(connection).active
    if model.id == active:
        return
    row = {"created": time.time(), "replaced": active}
    if not connection.execute(models.update().filter_by(id=model.id), row).rowcount:
        ham, spam = np.bincount(held_out.is_spam, minlength=2).tolist()
        row |= {
            "id": model.id,
            "reason": reason,
            "classifier": model.settings.classifier,
            "ham": ham,
            "spam": spam,
        }
        stored = np.rec.fromarrays(list(held_out), dtype=_BASELINE).tobytes()
        connection.execute(models.insert(), row | {"baseline": stored, "data": model.to_bytes()})
    set_state(connection, active=model.id)
    kept = listing(connection)
    for each in {version.reason for version in kept}:
        surplus = [version.id for version in kept if version.reason == each][KEPT_OF_EACH_KIND:]
        delete(connection, set(surplus) - {model.id, active})


def activate_starter(connection: sa.Connection) -> None:
    starter = Model.load(STARTER_PATH)
    activate(connection, starter, STARTER, starter.held_out)


def activate_tuned(database: Database, untuned: Model, tuned: Model) -> None:
    with database.writing() as connection:
        activate(connection, tuned, "tune", baseline(connection, untuned))
    sync(database)


def delete(connection: sa.Connection, ids: Collection[str]) -> int:
    return connection.execute(models.delete().where(models.c.id.in_(ids))).rowcount


def rollback(database: Database, model_id: str | None = None) -> ModelVersion:
    """Activate a kept model or the starter; by default the one that the active model replaced."""
    kept = database.read(listing)
    active = next((version for version in kept if version.active), None)
    if active is None or (model_id is None and active.reason == STARTER):
        raise ModelError("there is no earlier model to roll back to; see `spamfilter models list`")
    wanted = model_id or active.replaced or STARTER
    with database.writing() as connection:
        _set_aside(connection, read_state(connection).active, wanted)
        if wanted == STARTER:
            activate_starter(connection)
        elif load(connection, wanted):  # only one that loads may be active
            set_state(connection, active=wanted)
        else:
            raise ModelError(
                f"model {wanted} is not kept; name one from `spamfilter models list`, or {STARTER}"
            )
        # Unless the corrections count as settled, a background refit would replace the model at once.
        set_state(
            connection, settled_revision=read_state(connection).revision, refusal=None, epoch=new_epoch()
        )
        chosen = next(version for version in listing(connection) if version.active)
    sync(database)
    return chosen


def sync(database: Database) -> None:
    """Upgrade the database if it is from an earlier release, and make all the home's files match it."""
    if not database.revision():
        return
    database.prepare()
    if database.read(features_version) < RECIPE.version:
        with database.writing() as connection:
            _upgrade_features(connection)
    teaching.publish(database)
    people.publish(database)
    home = database.home
    with database.reading() as connection, home.publishing(home.model):
        active = read_state(connection).active
        # A host with a later release may have written it. It then fails to load, and the old file stays.
        if active != _id_in(home.model) and (model := load(connection, active)):
            home.write(home.model, model.to_bytes())


@lru_cache(100)  # a model's file can have tens of megabytes
def summary_of(database: Database, version: ModelVersion) -> tuple[Forecast, list[str]]:
    """What it promises, and how it differs from the model that it replaced."""
    with database.reading() as connection:
        new, old = (load(connection, each) for each in (version.id, version.replaced))
        mail, old_mail = (kept_baseline(connection, each) for each in (version.id, version.replaced))
    if new is None:
        raise ModelError(f"model {version.id} is no longer kept")
    if version.reason == STARTER:
        changes = ["not fitted on your mail"]
    elif not version.replaced or version.replaced.startswith(STARTER):
        changes = ["it replaced the starter"]
    elif old is None:
        changes = ["the model that it replaced is no longer kept"]
    else:
        changes = [*_of_mail(old_mail, mail), *_of_settings(old, new)] or ["the same mail and settings"]
    return Forecast(new), changes


def _upgrade_features(connection: sa.Connection) -> None:
    """Mail is read otherwise than before, so fingerprints are taken again and a refit becomes due."""
    if fitted := [kept.id for kept in listing(connection) if kept.reason != STARTER]:
        # If the newest is not the active one it was rolled back, and that must hold.
        _set_aside(connection, fitted[0], read_state(connection).active)
        set_state(connection, settled_revision=-1)
    teaching.take_fingerprints_again(connection)
    save_notes(connection, "home", {"features": str(RECIPE.version)})
    set_state(connection, epoch=new_epoch())


def _set_aside(connection: sa.Connection, abandoned: str | None, restored: str | None) -> None:
    """Set aside what only the abandoned model learned, and take back what the restored one did."""

    def labels_in(model_id: str | None) -> dict[int, Label]:
        _, is_spam, ids = kept_baseline(connection, model_id)
        return dict(zip(ids.tolist(), map(Label.of, is_spam), strict=True))

    before = labels.set_aside(connection)
    aside = dict((before | labels_in(abandoned)).items() - labels_in(restored).items())
    labels.change_set_aside(connection, {id: aside.get(id) for id in before | aside})


def _id_in(path: str) -> str | None:
    try:
        return Model.load(path).id
    except ModelError:
        return None


def _of_mail(old: HeldOut, new: HeldOut) -> Iterator[str]:
    for one, other, how in ((new, old, "added"), (old, new, "dropped")):
        ham, spam = np.bincount(one.is_spam[~np.isin(one.ids, other.ids)], minlength=2)
        if amounts := [f"{count:,} {label}" for count, label in ((ham, "ham"), (spam, "spam")) if count]:
            yield f"{' and '.join(amounts)} {how}"
    _, old_rows, rows = np.intersect1d(old.ids, new.ids, return_indices=True)
    if relabelled := (old.is_spam[old_rows] != new.is_spam[rows]).sum():
        yield f"{relabelled:,} relabelled"


def _of_settings(old: Model, new: Model) -> Iterator[str]:
    before, after = _in_words(old), _in_words(new)
    return (f"{name} from {before[name]} to {after[name]}" for name in after if before[name] != after[name])


def _in_words(model: Model) -> dict[str, Any]:
    classifier, params, features, target = model.settings
    shares = zip(("target", "least precision", "spam share"), target, strict=True)
    return {
        "classifier": classifier,
        "parameters": dict(params) or "the defaults",
        "tokens": features.tokens,
        "weighting": features.weighting,
        "stemming": features.stem or "none",
        "features": f"version {features.recipe.version}",
        **{name: short_percent(share) if share else "none" for name, share in shares},
        "spam threshold": f"{model.thresholds.spam:.2f}",
    }
