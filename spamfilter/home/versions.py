"""The models that have been active, kept so that they can be brought back."""

import time
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from spamfilter.home.database import read_state, set_state
from spamfilter.home.schema import models
from spamfilter.model.model import Model
from spamfilter.model.tuning import HeldOut

REFIT = "refit"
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


def data(connection: sa.Connection, model_id: str) -> bytes | None:
    found: bytes | None = connection.scalar(sa.select(models.c.data).where(models.c.id == model_id))
    return found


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
    active = read_state(connection).active
    if model.id == active:
        return
    spam = int(held_out.is_spam.sum())
    connection.execute(models.delete().where(models.c.id == model.id))
    connection.execute(
        models.insert(),
        {
            "id": model.id,
            "created": time.time(),
            "reason": reason,
            "classifier": model.settings.classifier,
            "ham": len(held_out.is_spam) - spam,
            "spam": spam,
            "replaced": active,
            "baseline": np.rec.fromarrays(list(held_out), dtype=_BASELINE).tobytes(),
            "data": model.to_bytes(),
        },
    )
    set_state(connection, active=model.id)
    _prune(connection, spared=(model.id, active))


def delete(connection: sa.Connection, ids: Collection[str]) -> int:
    return connection.execute(models.delete().where(models.c.id.in_(ids))).rowcount


def _prune(connection: sa.Connection, spared: tuple[str | None, ...]) -> None:
    versions = listing(connection)
    for reason in {version.reason for version in versions}:
        kind = [version.id for version in versions if version.reason == reason]
        delete(connection, set(kind[KEPT_OF_EACH_KIND:]).difference(spared))
