"""The verdicts that a server gave: storing its journal, searching and counting it, and letting it expire."""

import base64
import contextlib
import itertools
import json
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from spamfilter.config import DAY, Config
from spamfilter.errors import SourceError
from spamfilter.filter import journal
from spamfilter.home import labels, people, schema, traffic
from spamfilter.home.database import Database, read_notes, save_notes
from spamfilter.home.schema import history, storable
from spamfilter.home.teaching import active_model
from spamfilter.labels import Verdict
from spamfilter.mail.identity import slim
from spamfilter.model.model import Model
from spamfilter.model.result import DecidedBy
from spamfilter.training.forecast import Forecast

_LINES_AT_ONCE = 100
_RETENTION = "retention"  # the scope of those notes
_COLUMNS = (*Verdict, "rescued", "reported")
_TEXT = history.c.raw.is_not(None).label("has_text")
_IS_INBOUND = history.c.decided_by != DecidedBy.OUTBOUND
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


def store_journal(database: Database) -> None:
    """Commands that only read call this too, so it waits until something else has upgraded the database."""
    home = database.home
    if not (home.is_writable and journal.has_lines(home)) or database.revision() not in (
        None,
        schema.REVISION,
    ):
        return
    reader, has_correspondents = storable(f"{socket.gethostname()} {home.folder}"), False
    for name, file in journal.take(home):
        with database.writing() as connection:
            if read_notes(connection, "spool").get(reader) == name:
                continue  # it was stored just before a crash
            entries = _entries(file)
            while some := list(itertools.islice(entries, _LINES_AT_ONCE)):
                if rows := [_row(each) for each in some if "history" in each]:
                    connection.execute(history.insert(), rows)
                written_to = [row for each in some for row in each.get("correspondents", ())]
                people.add_correspondents(connection, written_to)
                has_correspondents |= bool(written_to)
                traffic.add_pending(connection, [each["pending"] for each in some if "pending" in each])
                for each in some:
                    traffic.note_answers(connection, *each.get("answered", ("", ())))
                if days := some[-1].get("days"):
                    save_notes(connection, _RETENTION, {name: str(count) for name, count in days.items()})
            _expire_history(connection, database.config)
            save_notes(connection, "spool", {reader: name})
    if has_correspondents:
        people.publish(database)


def search(
    connection: sa.Connection, wanted: Search, limit: int | None, skip: int = 0
) -> list[dict[str, Any]]:
    """Newest first."""
    query = sa.select(*_SHOWN, _TEXT).where(*_conditions(wanted))
    query = query.order_by(history.c.time.desc(), history.c.id.desc())
    rows = connection.execute(query.limit(limit).offset(skip))
    return [row._asdict() | {"recipients": row.recipients.split()} for row in rows]


def text_of(connection: sa.Connection, entry_id: int) -> bytes:
    found: bytes | None = connection.scalar(sa.select(history.c.raw).where(history.c.id == entry_id))
    if found is None:
        raise SourceError(f"the history has no text under the id {entry_id}; `serve --history-text` keeps it")
    return found


def by_day(connection: sa.Connection, model: Model) -> dict[str, Any] | None:
    """Counts by day, if there are any. `rescued` is ham that we called spam, and `reported` the reverse."""
    quarter = (history.c.time // sa.literal_column(str(_QUARTER_HOUR), sa.Integer)).label("quarter")
    query = sa.select(quarter, history.c.verdict, sa.func.count()).where(_IS_INBOUND)
    if not (counts := connection.execute(query.group_by(quarter, history.c.verdict)).all()):
        return None
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for start, verdict, count in counts:
        days[_day(float(start) * _QUARTER_HOUR)][verdict] += count
    made = labels.latest(labels.corrections(connection, since=float(min(counts)[0]) * _QUARTER_HOUR))
    for each in {(each.message, each.is_spam): each for each in made}.values():
        if each.is_spam != (each.was == Verdict.SPAM):
            days[_day(each.time)]["reported" if each.is_spam else "rescued"] += 1
    total = sum(days.values(), Counter[str]())
    ham = max(total[Verdict.HAM] + total[Verdict.UNSURE] - total["reported"], 0) + total["rescued"]
    return {
        "days": [{"day": day, **{name: days[day][name] for name in _COLUMNS}} for day in sorted(days)],
        "ham_lost": total["rescued"] / (ham or 1),
        "ham_lost_bound": Forecast(model).ham_loss_bound,
    }


def by_recipients(connection: sa.Connection, since: float) -> Sequence[sa.Row[str, str, int]]:
    """How often each verdict was given for each list of recipients."""
    groups = (history.c.recipients, history.c.verdict)
    query = sa.select(*groups, sa.func.count()).where(history.c.time >= since, _IS_INBOUND)
    return connection.execute(query.group_by(*groups)).all()


def catch_up(database: Database) -> None:
    """Store the journal, take in the verdicts that have settled, and delete what is past its time."""
    store_journal(database)
    if not database.revision():
        return
    config, features = database.config, active_model(database.home).next_settings.features
    with database.writing() as connection:
        _expire_history(connection, config)
        people.delete_correspondents(connection, schema.correspondents.c.expires < time.time())
        if config.keep_mail_days:
            labels.expire(connection, time.time() - config.keep_mail_days * DAY)
        if days := _retention(connection, config).get("traffic_days", config.traffic_days):
            traffic.settle(connection)
        traffic.expire(connection, days, features)


def _expire_history(connection: sa.Connection, config: Config) -> None:
    if (days := _retention(connection, config).get("history_days")) is not None:
        connection.execute(history.delete().where(history.c.time < time.time() - days * DAY))


def _retention(connection: sa.Connection, config: Config) -> dict[str, int]:
    """A command that is not told these settings follows the server, which may have them as flags."""
    noted = {name: int(days) for name, days in read_notes(connection, _RETENTION).items()}
    return noted | {name: getattr(config, name) for name in config.origins if name.endswith("_days")}


def _entries(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with contextlib.suppress(ValueError):  # a full disk cut it short
            yield json.loads(line)


def _row(entry: dict[str, Any]) -> dict[str, Any]:
    row = entry["history"] | {"recipients": f" {' '.join(entry['history']['recipients'])} "}
    row["raw"] = slim(base64.b64decode(entry["raw"])) if "raw" in entry else None
    return {name: storable(value) if isinstance(value, str) else value for name, value in row.items()}


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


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
