"""The verdicts that a server gave."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from spamfilter.home.schema import history
from spamfilter.model.result import Stage

_TEXT = history.c.raw.is_not(None).label("has_text")
_SHOWN = [column for column in history.c if column is not history.c.raw]
_QUARTER_HOUR = 900  # every time zone's days are whole ones


class Search(NamedTuple):
    """All that is given must hold. `sender` and `subject` may be any part."""

    user: str | None = None
    sender: str | None = None
    subject: str | None = None
    verdict: str | None = None
    queue_id: str | None = None
    message_id: str | None = None
    since: float | None = None
    until: float | None = None


def add(connection: sa.Connection, entries: list[dict[str, Any]]) -> None:
    rows = [each | {"recipients": f" {' '.join(each['recipients'])} "} for each in entries]
    if rows:
        connection.execute(history.insert(), rows)


def search(
    connection: sa.Connection, wanted: Search, limit: int | None, skip: int = 0
) -> list[dict[str, Any]]:
    """Newest first."""
    query = sa.select(*_SHOWN, _TEXT).where(*_conditions(wanted))
    query = query.order_by(history.c.time.desc(), history.c.id.desc())
    rows = connection.execute(query.limit(limit).offset(skip))
    return [row._asdict() | {"recipients": row.recipients.split()} for row in rows]


def text_of(connection: sa.Connection, entry_id: int) -> bytes | None:
    found: bytes | None = connection.scalar(sa.select(history.c.raw).where(history.c.id == entry_id))
    return found


def counts(connection: sa.Connection) -> Counter[tuple[float, str]]:
    """Of judged mail, by the start of each quarter of an hour and the verdict."""
    quarter = (history.c.time // sa.literal_column(str(_QUARTER_HOUR), sa.Integer)).label("quarter")
    query = sa.select(quarter, history.c.verdict, sa.func.count()).where(
        history.c.decided_by != Stage.OUTBOUND
    )
    rows = connection.execute(query.group_by(quarter, history.c.verdict))
    return Counter({(float(start) * _QUARTER_HOUR, verdict): count for start, verdict, count in rows})


def expire(connection: sa.Connection, before: float) -> None:
    connection.execute(history.delete().where(history.c.time < before))


def _conditions(wanted: Search) -> Iterator[sa.ColumnElement[bool]]:
    if wanted.user:
        yield history.c.recipients.contains(f" {wanted.user} ", autoescape=True)
    if wanted.sender:
        senders = (history.c.sender, history.c.envelope_sender)
        yield sa.or_(*(each.icontains(wanted.sender, autoescape=True) for each in senders))
    if wanted.subject:
        yield history.c.subject.icontains(wanted.subject, autoescape=True)
    for name in ("verdict", "queue_id", "message_id"):
        if value := getattr(wanted, name):
            yield sa.func.lower(history.c[name]) == value.strip("<>").lower()
    if wanted.since is not None:
        yield history.c.time >= wanted.since
    if wanted.until is not None:
        yield history.c.time <= wanted.until
