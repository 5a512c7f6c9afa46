"""Messages that the server will not hand over."""

import time
from collections.abc import Callable

from spamfilter.accounts.memory import Memory
from spamfilter.sources.imap import Folder

RETRY_AFTER_SECONDS = 24 * 3600  # the server may have been repaired


class Unfetchable:
    def __init__(self, memory: Memory, report: Callable[[str], None]) -> None:
        self._memory, self._report = memory, report

    def uids(self, folder: Folder) -> set[int]:
        failures = self._memory.failed_fetches(folder)
        return {uid for uid, when in failures.items() if time.time() - when < RETRY_AFTER_SECONDS}

    def add(self, folder: Folder, uid: int, reason: str) -> None:
        self._memory.note_failed_fetch(folder, uid)
        self._report(f"Skipping UID {uid} in {folder.name} for a day ({reason}).")
