"""Lines on their way from a server to the database, so that no verdict waits for it.

Writers append to one file under a shared lock. A reader renames it, and takes the lock to wait for them.
"""

import contextlib
import fcntl
import glob
import os
import secrets
import time
from collections.abc import Iterator
from typing import IO

from spamfilter.filter.files import Home, HomeError

MAX_BYTES = 256 << 20
_OVERDUE_SECONDS = 30
_ATTEMPTS = 100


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
