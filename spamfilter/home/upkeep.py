"""The round of upkeep, and the background work that repeats it, follows the database and refits."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

from spamfilter.config import Config, load_config
from spamfilter.errors import SpamFilterError
from spamfilter.filter.files import file_version
from spamfilter.home.database import Database, read_state
from spamfilter.home.history import catch_up, store_journal
from spamfilter.home.models import sync
from spamfilter.home.retraining import refit
from spamfilter.home.status import publish_summary

_NICENESS = 10
POLL_SECONDS = 1.0
# Corrections come in bursts, and hold without a refit, so there is no hurry.
QUIET_SECONDS = 10.0
LONGEST_WAIT_SECONDS = 600.0
LEAST_REST_SECONDS = 60.0
_REST_PER_SECOND_OF_WORK = 10
_ROUND_SECONDS = 3600
# Each fold then takes the memory of the last, and not fresh pages from the kernel.
_REUSE_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 31)}


def maintain(database: Database) -> str | None:
    """One whole round. Says what came of the refit, if one was due."""
    catch_up(database)
    outcome = None if database.config.model else refit(database)
    publish_summary(database)
    return outcome


@contextlib.contextmanager
def keeping_fresh(
    config: Config, report: Callable[[str], None], stop_seconds: float | None = None
) -> Iterator[None]:
    """Run `keep_fresh` in a thread during the block, then wait up to `stop_seconds` for it to end."""
    stop = threading.Event()
    thread = threading.Thread(target=keep_fresh, args=(config, stop, report), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(stop_seconds)


def keep_fresh(config: Config, stop: threading.Event, report: Callable[[str], None]) -> None:
    """Runs until `stop` is set, through any fault. `report` hears of each refit, fault and recovery."""
    follower: _Follower | None = None
    problem: Exception | None = None
    while not stop.is_set():
        try:
            follower = follower or _Follower(Database(config), report)
            follower.step()
            if problem:
                report("the home is up to date again")
            problem = None
        except Exception as error:
            if problem is None:
                report(str(error) if isinstance(error, SpamFilterError | OSError) else repr(error))
            problem = error
        stop.wait(POLL_SECONDS)
    if follower:
        follower.stop_refit()


def start_refit(folder: str) -> subprocess.Popen[str]:
    """In a process of its own, so that the server never holds scikit-learn or a corpus in memory."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "spamfilter.home.upkeep", folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env={"OPENBLAS_NUM_THREADS": "1", **os.environ, **_REUSE_MEMORY},
    )


class _Follower:
    def __init__(self, database: Database, report: Callable[[str], None]) -> None:
        self._database, self._next_round = database, 0.0
        self._report = report
        self._published: object = None
        self._revision = 0
        self._last_correction = self._last_settled = self._rest_until = self._started = time.monotonic()
        self._child: subprocess.Popen[str] | None = None

    def step(self) -> None:
        self._collect_refit()
        if not self._database.home.is_writable and os.path.exists(self._database.home.folder):
            return  # whoever can write to it keeps it fresh
        try:
            store_journal(self._database)
        finally:  # corrections matter more than the history
            self._follow()

    def _follow(self) -> None:
        state, now = self._database.read(read_state), time.monotonic()
        home = self._database.home
        seen = (state, *map(file_version, (home.model, home.corrections, home.rules, home.correspondents)))
        if seen != self._published:
            sync(self._database)
            self._published = seen
        if now >= self._next_round:
            self._next_round = now + _ROUND_SECONDS
            catch_up(self._database)
            publish_summary(self._database)
        if state.revision != self._revision:
            self._revision, self._last_correction = state.revision, now
        if state.revision == state.settled_revision:
            self._last_settled = now
        elif self._child is None and not self._database.config.model and now >= self._due():
            self._start_refit()

    def stop_refit(self) -> None:
        if self._child:
            self._child.terminate()
            self._child.communicate()

    def _due(self) -> float:
        wanted = min(self._last_correction + QUIET_SECONDS, self._last_settled + LONGEST_WAIT_SECONDS)
        return max(wanted, self._rest_until)

    def _start_refit(self) -> None:
        self._started, self._child = time.monotonic(), start_refit(self._database.home.folder)

    def _collect_refit(self) -> None:
        if self._child is None:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            output, _ = self._child.communicate(timeout=0.01)
            status, self._child = self._child.returncode, None
            now = self._last_settled = time.monotonic()
            self._rest_until = now + max(LEAST_REST_SECONDS, (now - self._started) * _REST_PER_SECOND_OF_WORK)
            if output or status:
                self._report(output.strip() or f"the refit ended with status {status}")


if __name__ == "__main__":  # the child process that refits
    os.nice(_NICENESS)
    try:
        print(maintain(Database(load_config(home=sys.argv[1]))) or "", end="")
    except (SpamFilterError, OSError) as error:
        print(f"the refit failed: {error}")
        sys.exit(1)
