"""What is noted of each decision. It waits in a spool file, so that no verdict waits for the database.

Writers append lines under a shared lock. A reader renames the file, and takes the lock to wait for them.
"""

import base64
import contextlib
import fcntl
import glob
import json
import os
import secrets
import time
from collections.abc import Iterator
from typing import IO, Any

from spamfilter.filter.correspondents import entries_for, message_ids
from spamfilter.filter.decision import Case, Decision, Envelope
from spamfilter.filter.files import Home, HomeError
from spamfilter.filter.filter import Filter
from spamfilter.filter.sampling import pending_verdict
from spamfilter.mail.sent import as_sent
from spamfilter.users import LONGEST_ADDRESS, key_of

MAX_BYTES = 256 << 20
MAX_TEXT_BYTES = 10 << 20
_LONGEST = LONGEST_ADDRESS  # of any text
_OVERDUE_SECONDS = 30
_ATTEMPTS = 100


def note(raw: bytes, envelope: Envelope, decision: Decision, via: str | None, active: Filter) -> None:
    """Without `via` it is no server's verdict, and stays out of the history."""
    config, line = active.config, dict[str, Any]()
    if envelope.login and (sent := as_sent(raw, envelope.sender, envelope.recipients)):
        line["correspondents"] = entries_for(sent, config)
        line["answered"] = [sent.user, list(map(key_of, message_ids(sent.in_reply_to)[:1]))]
    if config.traffic_days and envelope.whole and not envelope.login:
        case = Case(raw, decision.message, config, envelope)
        if pending := pending_verdict(case, decision, active):
            line["pending"] = pending
    if config.history_days and via:
        result, message = decision.result, decision.message
        line["history"] = {
            "time": time.time(),
            "via": via,
            "sender": message.author[:_LONGEST],
            "envelope_sender": (envelope.sender or "")[:_LONGEST].lower(),
            "recipients": envelope.users,
            "subject": message.subject[:_LONGEST],
            "queue_id": (envelope.queue_id or "")[:_LONGEST],
            "message_id": message.headers.get("message-id", "")[:_LONGEST].strip("<> "),
            "verdict": result.verdict,
            "points": result.points,
            "rejected": decision.reject,
            "decided_by": result.decided_by,
            "why": result.why,
            "model": result.model,
        }
        if config.history_text and envelope.whole and len(raw) <= MAX_TEXT_BYTES and not envelope.login:
            line["raw"] = base64.b64encode(raw).decode()
    if line:
        if via:  # only the server is sure to know these settings
            line["days"] = {"history_days": config.history_days, "traffic_days": config.traffic_days}
        append(active.home, json.dumps(line).encode())


def append(home: Home, line: bytes) -> None:
    if not any(_appended(home, line) for _ in range(_ATTEMPTS)):
        raise HomeError(f"cannot open {home.spool}")


def problem(home: Home) -> str | None:
    """Why lines are not reaching the database, if they are not."""
    try:
        append(home, b"")
        if any(time.time() - os.stat(path).st_ctime > _OVERDUE_SECONDS for path in _taken(home)):
            return "it waits in the home for the database"
    except FileNotFoundError:
        pass  # it has just been stored
    except (OSError, HomeError) as error:
        return str(error)
    return None


def has_lines(home: Home) -> bool:
    with contextlib.suppress(FileNotFoundError):
        if os.path.getsize(home.spool):
            return True
    return bool(_taken(home))


def take(home: Home) -> Iterator[tuple[str, IO[bytes]]]:
    """Files of lines, each with a name of its own. One is deleted when the next is asked for."""
    with home.lock("spool", wait=True):
        yield from _emptied(home)  # left by a crash or an outage
        with contextlib.suppress(FileNotFoundError):
            os.rename(home.spool, f"{home.spool}.{secrets.token_hex(8)}")
        yield from _emptied(home)


def _appended(home: Home, line: bytes) -> bool:
    """False if a reader took the file meanwhile."""
    try:
        descriptor = os.open(home.spool, os.O_WRONLY | os.O_APPEND)
    except FileNotFoundError:
        home.create()
        with contextlib.suppress(FileNotFoundError):  # a reader has taken the new one already
            home.touch(home.spool)
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        found = os.fstat(descriptor)
        if found.st_size + len(line) > MAX_BYTES:
            raise HomeError(f"{home.spool} is full, since the database does not take it")
        # A line starts anew, so one that a full disk cut short spoils no other.
        if found.st_nlink and line and os.write(descriptor, b"\n" + line) <= len(line):
            raise HomeError(f"there is no room for {home.spool}")
        return bool(found.st_nlink)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)


def _emptied(home: Home) -> Iterator[tuple[str, IO[bytes]]]:
    for path in _taken(home):
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield os.path.basename(path), file
            os.unlink(path)


def _taken(home: Home) -> list[str]:
    return glob.glob(f"{glob.escape(home.spool)}.{'[0-9a-f]' * 16}")
