"""Moving a server's journal into the database, and letting old records go."""

import base64
import contextlib
import itertools
import json
import socket
import time
from collections.abc import Iterable, Iterator
from typing import Any

from spamfilter.filter import spool
from spamfilter.filter.journal import DAY
from spamfilter.home import correspondents, history, messages, notes
from spamfilter.home.database import Database
from spamfilter.home.publishing import publish_people
from spamfilter.home.schema import storable
from spamfilter.mail.identity import slim

_LINES_AT_ONCE = 100


def store_journal(database: Database) -> None:
    home = database.home
    if not (home.is_writable and spool.has_lines(home)):
        return
    reader, has_correspondents = storable(f"{socket.gethostname()} {home.folder}"), False
    for name, file in spool.take(home):
        with database.writing() as connection:
            if name in notes.read(connection, "spool", reader).values():
                continue  # it was stored just before a crash
            entries = _entries(file)
            while some := list(itertools.islice(entries, _LINES_AT_ONCE)):
                history.add(connection, [_verdict(each) for each in some if "history" in each])
                written_to = [row for each in some for row in each.get("correspondents", ())]
                correspondents.put(connection, written_to)
                has_correspondents |= bool(written_to)
            notes.save(connection, "spool", {reader: name})
    if has_correspondents:
        publish_people(database)


def expire_history(database: Database) -> None:
    """Only for the server, which alone is sure to know the setting."""
    if database.exists():
        with database.writing() as connection:
            history.expire(connection, time.time() - database.config.history_days * DAY)


def expire_mail(database: Database) -> None:
    """And correspondents."""
    if database.exists():
        with database.writing() as connection:
            correspondents.expire(connection, time.time())
            if days := database.config.keep_mail_days:
                messages.expire(connection, time.time() - days * DAY)


def _entries(lines: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        with contextlib.suppress(ValueError):  # a full disk cut it short
            yield json.loads(line)


def _verdict(entry: dict[str, Any]) -> dict[str, Any]:
    row = {
        name: storable(value) if isinstance(value, str) else value for name, value in entry["history"].items()
    }
    return row | {"raw": slim(base64.b64decode(entry["raw"])) if "raw" in entry else None}
