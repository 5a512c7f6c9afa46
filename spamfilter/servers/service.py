"""What every front end shares: the one filter, the database, the log and the counters."""

import contextlib
import json
import os
import time
import traceback
from functools import cached_property
from typing import TYPE_CHECKING

from flask import current_app

from spamfilter.config import Config
from spamfilter.errors import ConfigError, ModelError, ProtocolError, SpamFilterError
from spamfilter.files import locked
from spamfilter.filter import journal
from spamfilter.filter.decision import NO_ENVELOPE, Decision, Envelope
from spamfilter.filter.filter import Filter
from spamfilter.labels import Label
from spamfilter.model.model import Model
from spamfilter.model.result import DecidedBy
from spamfilter.servers.monitoring import Metrics, log
from spamfilter.sources.formats import HEAD_BYTES, UNSUPPORTED, Kind, kind_of
from spamfilter.sources.item import Mail
from spamfilter.users import SITE

if TYPE_CHECKING:
    from spamfilter.home.database import Database

UNEXPLAINED_FAULT = "The service failed; its log says where."
# It takes every path that imports something on first use, which would otherwise stall a real request.
_PROBE = b"From: a@b.co.uk\nSubject: =?utf-8?q?a?=\nContent-Type: text/html\n\n<p>Gr\xfc\xdfe aus K\xf6ln</p>"


class Spare:
    """Lies in the memory of the process that makes it. Workers get a copy of this object, and write there."""

    def __init__(self, first: Model) -> None:
        self._first, self._path = first.to_bytes(), f"/proc/{os.getpid()}/fd/{os.memfd_create('spare model')}"

    def keep(self, model: Model) -> None:
        # An older spare is no reason to fail a request.
        with contextlib.suppress(OSError), locked(self._path, wait=True), open(self._path, "wb") as file:
            file.write(model.to_bytes())

    def load(self) -> Model:
        with contextlib.suppress(OSError, ModelError), locked(self._path, wait=True):
            return Model.load(self._path)
        return Model.from_bytes(self._first)


class Service:
    """One for each worker process. Safe to use from several threads."""

    def __init__(self, config: Config, spare: Spare | None = None, metrics: Metrics | None = None) -> None:
        self.config, self.token, self.metrics = config, config.secret("token"), metrics or Metrics()
        self.spare, self._filter = spare, Filter(config, spare.load() if spare else None)
        self._state = (self._filter.model.id, self._filter.problem)
        self._is_noting = True

    @property
    def filter(self) -> Filter:
        """With the newest model and corrections."""
        active = self._filter
        active.refresh()
        if (state := (active.model.id, active.problem)) != self._state:
            self._state = state
            log("model", model=active.model.id, path=active.path, problem=active.problem)
            if self.spare and not active.problem:
                self.spare.keep(active.model)
        return active

    @cached_property
    def database(self) -> "Database":
        # The database layer is large, and a worker that only scores never needs it.
        from spamfilter.home.database import Database

        if not self.config.uses_home:
            raise ConfigError("this service has a model file and no --home, so it cannot learn")
        return Database(self.config)

    def decide(
        self, raw: bytes, via: str, envelope: Envelope = NO_ENVELOPE, explain: bool = False
    ) -> Decision:
        """Decide, count, log and note."""
        started = time.perf_counter()
        decision = self.filter.decide(raw, envelope, explain)
        result, seconds = decision.result, time.perf_counter() - started
        self.metrics.verdict(via, result.verdict, seconds)
        said = {
            "verdict": result.verdict,
            "points": result.points,
            "reject": decision.reject or None,
            "decided_by": None if result.decided_by is DecidedBy.MODEL else result.decided_by,
            "model": result.model,
        }
        log(
            "scored", via=via, **said, bytes=len(raw), ms=round(seconds * 1000, 1), queue_id=envelope.queue_id
        )
        if self.config.uses_home:
            self._note(raw, envelope, decision, via)
        return decision

    def check(self) -> Filter:
        """Score a message that is neither counted nor noted."""
        (active := self.filter).decide(_PROBE, Envelope(("postmaster@localhost",)), explain=True)
        return active

    @property
    def problem(self) -> str | None:
        """What health has to say, as of the last message."""
        problems = [self._filter.problem]
        if self.config.uses_home and self.config.history_days and (why := journal.problem(self._filter.home)):
            problems.append(f"the history is not being stored: {why}")
        return "; ".join(filter(None, problems)) or None

    @property
    def summary(self) -> tuple[str, bool]:
        """How the filter is doing as of the last round of upkeep, and whether it catches too little."""
        from spamfilter.training.forecast import Summary

        model = self._filter.model
        with contextlib.suppress(OSError, ValueError, KeyError), open(self._filter.home.summary) as file:
            return Summary(*json.load(file)[model.id])
        return Summary.of(model)

    def _note(self, raw: bytes, envelope: Envelope, decision: Decision, via: str) -> None:
        try:
            journal.note(raw, envelope, decision, via, self._filter)
            self._is_noting = True
        except Exception as error:  # mail flows whether or not it is noted
            if self._is_noting:
                self.fault("history", error)
            self._is_noting = False

    def try_to_decide(
        self, raw: bytes, via: str, envelope: Envelope, explain: bool = False
    ) -> Decision | None:
        """None after a fault of ours, for the protocols that can then pass the message as unscanned."""
        try:
            return self.decide(raw, via, envelope, explain)
        except Exception as error:
            self.fault(via, error)
            return None

    def learn(self, raw: bytes, label: Label | None, via: str, user: str = SITE) -> bool:
        """Durably take a correction (None forgets). True if it changed something."""
        if not raw.strip() or (label and kind_of(raw[:HEAD_BYTES], "") in (Kind.BINARY, *UNSUPPORTED)):
            raise ProtocolError("There is no message to learn.")
        from spamfilter.home.teaching import learn

        changed = learn(self.database, [Mail(via, raw, label)], user, via, self.filter.model) > 0
        self.metrics.correction(via, label or "forget")
        log("learned", via=via, label=label or "forget", changed=changed)
        return changed

    def fault(self, via: str, error: BaseException) -> None:
        """Log and count a failure of ours."""
        self.metrics.fault(via)
        log("fault", via=via, error=describe_fault(error))


def describe_fault(error: BaseException) -> str:
    """Our own errors are written for the admin. Any other may quote the mail, so only its place is told."""
    if isinstance(error, SpamFilterError | OSError):
        return str(error)
    places = [f" at {frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return type(error).__name__ + "".join(places[-1:])


def current_service() -> Service:
    """The service of the Flask app that is handling this request."""
    found: Service = current_app.extensions["spamfilter"]
    return found
