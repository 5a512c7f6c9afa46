"""Handing over webhook mail at least once, and as a rule only once."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from spamfilter.config import Config
from spamfilter.errors import ConfigError
from spamfilter.files import locked
from spamfilter.filter.files import Home
from spamfilter.mail.stamp import stamp
from spamfilter.model.result import Result, verdict_headers
from spamfilter.protocols.webhooks.destinations import DeliveryError, Destination, Parcel, open_destination

KEPT_SECONDS = 4 * 24 * 3600  # SendGrid retries longest: three days
_PRUNE_EVERY_SECONDS = 3600
_FORMAT_VERSION = "1"

_UNNAMED_RECIPIENT = ""
_SCORE_ONLY = "score-only"


def fingerprint(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(piece).digest() for piece in pieces)).hexdigest()


class DurableSet:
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
    def hold(self, key: str) -> Iterator[DurableSet]:
        """The entry for a fingerprint, which nobody else can hold meanwhile."""
        shelf = os.path.join(self._folder, key[:2])
        os.makedirs(shelf, mode=0o700, exist_ok=True)
        self._prune(shelf)
        path = os.path.join(shelf, key[2:])
        with open(path, "a+b", buffering=0) as file, locked(path, wait=False) as is_ours:
            if not is_ours:
                raise DeliveryError("an earlier post of this message is still being delivered")
            yield DurableSet(file)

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


class Courier:
    def __init__(self, destination: Destination, record: DeliveryRecord) -> None:
        self._destination = destination
        self.record = record

    def deliver(self, key: str, parcel: Parcel, score: Callable[[bytes], Result]) -> Result | None:
        """Score, stamp and deliver to those who lack the message that `key` names. None if nobody does.

        A recipient is recorded after delivery, so a crash in between gives a second copy, never none.
        """
        with self.record.hold(key) as served:
            waiting = tuple(address for address in parcel.recipients if address not in served)
            if served and not waiting:
                return None
            result = score(parcel.raw)
            stamped = Parcel(stamp(parcel.raw, verdict_headers(result)), parcel.sender, waiting)
            self._destination.deliver(
                stamped, result.verdict, lambda done: served.add(done or [_UNNAMED_RECIPIENT])
            )
            return result


def courier_for(config: Config) -> Courier | None:
    """None if mail is only scored. Half a set-up is refused, because SendGrid drops mail on a 404."""
    destination, has_credential = (
        config.secret("deliver"),
        config.secret("webhook_secret") or config.secret("mailgun_key") or config.ses_topic,
    )
    if has_credential and not destination:
        raise ConfigError(
            f"the webhooks have a credential but need --deliver TARGET or --deliver {_SCORE_ONLY}"
        )
    if destination and not has_credential:
        raise ConfigError(
            "--deliver needs a credential: set SPAMFILTER_WEBHOOK_SECRET, SPAMFILTER_MAILGUN_KEY "
            "or --ses-topic"
        )
    if not destination or destination == _SCORE_ONLY:
        return None
    opened = open_destination(destination)
    Home(config.home).create()
    return Courier(opened, DeliveryRecord(os.path.join(config.home, "deliveries")))
