"""The labels that a rollback keeps out of later fits, so that no refit brings the harm back.

Each is kept with its label, so a message that is relabelled is no longer set aside.
"""

from collections.abc import Iterable

import sqlalchemy as sa

from spamfilter.home import notes
from spamfilter.labels import Label
from spamfilter.model.tuning import HeldOut

_SCOPE = "set aside"


def read(connection: sa.Connection) -> dict[int, Label]:
    return {int(key): Label(label) for key, label in notes.read(connection, _SCOPE).items()}


def after_rollback(connection: sa.Connection, abandoned: HeldOut, restored: HeldOut) -> None:
    """Set aside what only the abandoned model learned, and take back what the restored one did."""
    before = read(connection)
    aside = dict((before | _labels(abandoned)).items() - _labels(restored).items())
    notes.save(connection, _SCOPE, {str(short_id): aside.get(short_id) for short_id in before | aside})


def take_back(connection: sa.Connection, ids: Iterable[int]) -> None:
    notes.save(connection, _SCOPE, dict.fromkeys(map(str, ids)))


def holds(connection: sa.Connection, short_id: int) -> bool:
    return bool(notes.read(connection, _SCOPE, str(short_id)))


def _labels(mail: HeldOut) -> dict[int, Label]:
    labels = (Label.of(is_spam) for is_spam in mail.is_spam.tolist())
    return dict(zip(mail.ids.tolist(), labels, strict=True))
