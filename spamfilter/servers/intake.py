"""The limits on a worker's unfinished requests in one protocol: their number, bytes and time.

When there is no room, the oldest or the largest request that is still arriving is dropped, not the
newest. So clients that stall cannot shut out those that do not.
"""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator

import stringzilla as sz

MAX_REQUESTS = 1000
STOP_SECONDS = 20  # for those under way when the service stops
_SMALL_BYTES = 256 * 1024
_DOCUMENT_STARTS = (b"\nJVBERi0", b"\nUEsDB")  # of PDF and Office files, in base64


def is_quick(raw: bytes) -> bool:
    """Whether it takes less time than a thread is worth. A document would hold up all other mail."""
    return len(raw) <= _SMALL_BYTES and not any(sz.contains(raw, start) for start in _DOCUMENT_STARTS)


class Slot:
    """One request's share. `drop` is None while the request is being worked on, and cannot be dropped."""

    __slots__ = ("deadline", "drop", "held")

    def __init__(self, drop: Callable[[], object], deadline: float) -> None:
        self.drop: Callable[[], object] | None = drop
        self.deadline = deadline
        self.held = 0


class Intake:
    """For use from the event loop only."""

    def __init__(self, max_bytes: int, timeout: float, max_requests: int = MAX_REQUESTS) -> None:
        self._max_bytes = max_bytes
        self._timeout = timeout
        self._max_requests = max_requests
        self._slots: OrderedDict[Slot, None] = OrderedDict()  # oldest first
        self._held = 0

    def enter(self, drop: Callable[[], object]) -> Slot:
        if len(self._slots) >= self._max_requests and (oldest := next(self._droppable(), None)):
            self._drop(oldest)
        slot = Slot(drop, time.monotonic() + self._timeout)
        self._slots[slot] = None
        return slot

    def renew(self, slot: Slot, seconds: float | None = None) -> None:
        """Start the clock again, for the next step on the same connection."""
        if slot in self._slots:
            slot.deadline = time.monotonic() + (seconds or self._timeout)
            self._slots.move_to_end(slot)

    def hold(self, slot: Slot, size: int) -> bool:
        """Record how much a request now holds. False if it has been dropped."""
        if slot in self._slots:
            self._held += size - slot.held
            slot.held = size
            while self._held > self._max_bytes and slot in self._slots and slot.drop:
                self._drop(max(self._droppable(), key=lambda other: other.held))
        return slot in self._slots

    def leave(self, slot: Slot) -> None:
        if slot in self._slots:
            del self._slots[slot]
            self._held -= slot.held

    def drop_overdue(self) -> None:
        now = time.monotonic()
        for slot in [slot for slot in self._droppable() if slot.deadline < now]:
            self._drop(slot)

    def _droppable(self) -> Iterator[Slot]:
        return (slot for slot in self._slots if slot.drop)

    def _drop(self, slot: Slot) -> None:
        self.leave(slot)
        if slot.drop:
            slot.drop()
