"""Who already has which message, so that a provider's retry is not delivered twice.

Each message has a file of hashes, and no text or address. The lock on that file keeps two workers
from delivering it at once, and dies with its holder.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from spamfilter.delivery.parcel import DeliveryError
from spamfilter.store.locks import locked

KEPT_SECONDS = 4 * 24 * 3600  # SendGrid retries longest: three days
_PRUNE_EVERY_SECONDS = 3600
_FORMAT_VERSION = "1"


def fingerprint(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()


class Entry:
    """A durable set of strings."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(0)
        self._hashes = set(file.read().decode(errors="replace").split())

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def __contains__(self, item: str) -> bool:
        return fingerprint(item.encode()) in self._hashes

    def add(self, items: Iterable[str]) -> None:
        hashes = {fingerprint(item.encode()) for item in items} - self._hashes
        self._file.write("".join(f"\n{value}" for value in hashes).encode())
        os.fsync(self._file.fileno())
        self._hashes |= hashes


class DeliveryRecord:
    def __init__(self, folder: str) -> None:
        self._folder = os.path.join(folder, f"v{_FORMAT_VERSION}")
        self._pruned_at: dict[str, float] = {}
        os.makedirs(self._folder, mode=0o700, exist_ok=True)

    @contextlib.contextmanager
    def hold(self, key: str) -> Iterator[Entry]:
        """The entry for a fingerprint, which nobody else can hold meanwhile."""
        shelf = os.path.join(self._folder, key[:2])
        os.makedirs(shelf, mode=0o700, exist_ok=True)
        self._prune(shelf)
        path = os.path.join(shelf, key[2:])
        with open(path, "a+b", buffering=0) as file, locked(path, wait=False) as is_ours:
            if not is_ours:
                raise DeliveryError("an earlier post of this message is still being delivered")
            yield Entry(file)

    def _prune(self, shelf: str) -> None:
        now = time.time()
        if now - self._pruned_at.get(shelf, 0) < _PRUNE_EVERY_SECONDS:
            return
        self._pruned_at[shelf] = now
        with os.scandir(shelf) as files:
            for file in files:
                with contextlib.suppress(FileNotFoundError):
                    if now - file.stat().st_mtime > KEPT_SECONDS:
                        os.unlink(file)
