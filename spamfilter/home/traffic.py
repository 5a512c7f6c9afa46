"""Learning from traffic: verdicts wait as hashed features, and become labels if their users let them stand.

Silence says something only from a user who was looking. Learning from everybody's, or from our own verdicts
alone, made the catch swing and sink.
"""

import base64
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from spamfilter.config import DAY
from spamfilter.home import labels, schema
from spamfilter.home.database import set_state
from spamfilter.home.labels import TRAFFIC, is_from_traffic
from spamfilter.home.schema import messages, pending
from spamfilter.labels import Basis, Label, Verdict
from spamfilter.model import recipe
from spamfilter.model.example import examples_of, stamp_of
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.sources.item import Mail
from spamfilter.users import key_of

_WAITING = sa.select(*(column for column in pending.c if column is not pending.c.vector))


def add_pending(connection: sa.Connection, noted: list[dict[str, Any]]) -> None:
    """When there is no room, the verdicts go that have waited longest for a sign that they were seen."""
    if not noted:
        return
    connection.execute(pending.insert(), [row | {"vector": base64.b64decode(row["vector"])} for row in noted])
    if connection.execute(sa.select(sa.func.count()).select_from(pending)).scalar_one() > recipe.MOST_PENDING:
        ranked = sa.select(pending.c.position).order_by(pending.c.basis.is_(None), pending.c.position.desc())
        surplus = ranked.offset(recipe.MOST_PENDING * 9 // 10).correlate(None)
        connection.execute(pending.delete().where(pending.c.position.in_(surplus)))


def note_answers(connection: sa.Connection, user: str, message_keys: Sequence[int]) -> None:
    if message_keys:
        answered = pending.update().where(pending.c.message_key.in_(message_keys), pending.c.user == user)
        connection.execute(answered.values(basis=Basis.ANSWERED, verdict=Verdict.HAM))


def settle(connection: sa.Connection) -> None:
    """Whole days at a time, so that traffic causes at most one refit a day."""
    _note_who_looked(connection)
    ripe_before, mails = (time.time() // DAY - recipe.SETTLE_DAYS) * DAY, {}
    is_ripe = pending.c.basis.is_not(None) & (pending.c.time < ripe_before)
    is_new = pending.c.message.not_in(sa.select(messages.c.id))
    for row in connection.execute(pending.select().where(is_ripe, is_new)):
        label = Label.of(row.verdict == Verdict.SPAM)
        mails[row.message] = Mail(TRAFFIC, b"", label, row.message, row.vector, Basis(row.basis), row.user)
    if mails:
        labels.add_mail(connection, mails.values())
        set_state(connection, settled_revision=-1)  # a refit is due
    connection.execute(pending.delete().where(is_ripe))


def _note_who_looked(connection: sa.Connection) -> None:
    """A correction settles whether its user saw the verdicts before it. The unseen ones are dropped."""
    silent: dict[str, list[Any]] = defaultdict(list)
    for row in connection.execute(_WAITING.filter_by(basis=None).order_by(pending.c.time.desc())):
        silent[row.user].append(row)
    for user, waiting in silent.items():
        made = labels.careful(labels.corrections(connection, user, since=waiting[-1].time))
        corrected = {each.message for each in made}
        rows = [row for row in waiting if row.message not in corrected]
        for position, was_seen in _were_seen(rows, sorted(each.time for each in made)):
            change = pending.update().values(basis=Basis.LEFT_ALONE) if was_seen else pending.delete()
            connection.execute(change.where(pending.c.position == position))


def _were_seen(newest_first: list[Any], corrected_at: list[float]) -> Iterator[tuple[int, bool]]:
    """Each correction vouches for only a few verdicts, so someone who seldom bothers vouches for little."""
    moments, room, unsure = corrected_at.copy(), 0, 0
    for row in newest_first:
        while moments and moments[-1] >= row.time:
            moments.pop()
            room, unsure = max(room, 0) + recipe.VOUCHED, max(unsure, 0) + recipe.VOUCHED_UNSURE
        if len(moments) < len(corrected_at):
            room, unsure = room - 1, unsure - (row.verdict == Verdict.UNSURE)
            yield row.position, min(room, unsure) >= 0


def expire(connection: sa.Connection, days: int, features: FeatureOptions) -> None:
    """What is too old or too much goes, and so do hashes that a fit with these features cannot use."""
    oldest = time.time() - min(days, recipe.PENDING_DAYS) * DAY
    connection.execute(pending.delete().where((pending.c.time < oldest) | _is_stale(pending, features)))
    columns, hashed_only = schema.labels.c, sa.select(messages.c.id).where(labels.has_no_text)
    labels.remove(connection, columns.message.in_(hashed_only.where(_is_stale(messages, features))))
    labels.remove(connection, is_from_traffic, columns.time < time.time() - days * DAY)
    for is_spam in (False, True):
        members = sa.select(columns.position).filter_by(is_spam=is_spam).where(is_from_traffic)
        surplus = members.order_by(columns.position.desc()).offset(recipe.MOST_SETTLED).correlate(None)
        labels.remove(connection, columns.position.in_(surplus))


def erase(connection: sa.Connection, user: str) -> set[int]:
    """Forget pending verdicts on mail to or from this user. Gives the settled mail that they wrote."""

    def written(query: sa.Select[Any, Any]) -> set[int]:
        mails = [Mail(TRAFFIC, b"", None, key, vector) for key, vector in connection.execute(query)]
        return {each.id for each in examples_of(mails) if each.sender == key_of(user)}

    connection.execute(pending.delete().filter_by(user=user))
    for position in written(sa.select(pending.c.position, pending.c.vector)):
        connection.execute(pending.delete().filter_by(position=position))
    return written(sa.select(messages.c.id, messages.c.vector).where(labels.has_no_text))


def _is_stale(table: sa.Table, features: FeatureOptions) -> sa.ColumnElement[bool]:
    stamp = stamp_of(features)
    return sa.func.substr(table.c.vector, 1, len(stamp)) != sa.literal(stamp, sa.LargeBinary)
