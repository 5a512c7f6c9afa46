"""What every front end shares: the one scorer and policy, the learner, the log and the counters."""

import contextlib
import threading
import time
import traceback
from typing import TYPE_CHECKING

from flask import current_app

from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.labels import Label, Verdict
from spamfilter.protocols.errors import ProtocolError
from spamfilter.scoring.result import Restraint
from spamfilter.servers import metrics
from spamfilter.servers.config import ConfigError, ServerConfig
from spamfilter.servers.log import log
from spamfilter.service.active import ActiveFilter
from spamfilter.service.policy import Judgement, Policy

if TYPE_CHECKING:
    from spamfilter.service.learning import Learner

UNEXPLAINED_FAULT = "The service failed; its log says where."


class Context:
    """One for each worker process. Safe to use from several threads."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.policy = Policy(config.reject_at)
        self._active = ActiveFilter(config.home, config.model_path, config.spare_model)
        self._state = (self._active.model.id, self._active.problem)
        self._learner: Learner | None = None
        self._learner_lock = threading.Lock()

    @property
    def active(self) -> ActiveFilter:
        """The filter, with the newest model and corrections."""
        active = self._active
        active.refresh()
        state = (active.model.id, active.problem)
        if state != self._state:
            self._state = state
            log("model", model=active.model.id, path=active.path, problem=active.problem)
            if self.config.spare_model and not active.problem:
                with contextlib.suppress(ModelError):  # an older spare is no reason to fail a request
                    active.model.save(self.config.spare_model)
        return active

    @property
    def learner(self) -> "Learner":
        if self.config.model_path and not self.config.home:
            raise ConfigError("this service has a model file and no --home, so it cannot learn")
        with self._learner_lock:
            if self._learner is None:
                # The database layer is large, and a worker that only scores never needs it.
                from spamfilter.service.learning import Learner

                self._learner = Learner(self.config.home)
            return self._learner

    def judge(
        self, raw: bytes, via: str, *, explain: bool = False, queue_id: str | None = None, whole: bool = True
    ) -> Judgement:
        """Score, count and log a message. `whole` is false if only the start of it was kept."""
        started = time.perf_counter()
        active = self.active
        model = active.model
        result = active.score(raw, explain)
        if not whole:
            result = result._replace(truncated=True)
            if result.verdict is Verdict.HAM:
                result = result.restrained(Verdict.UNSURE, Restraint.UNREAD)
        judgement = self.policy.judge(result, model)
        seconds = time.perf_counter() - started
        metrics.count_verdict(via, result.verdict, seconds)
        log(
            "scored",
            via=via,
            verdict=result.verdict,
            points=result.points,
            reject=judgement.reject or None,
            model=result.model,
            bytes=len(raw),
            ms=round(seconds * 1000, 1),
            queue_id=queue_id,
        )
        return judgement

    def try_to_judge(
        self, raw: bytes, via: str, *, explain: bool = False, queue_id: str | None = None, whole: bool = True
    ) -> Judgement | None:
        """None after a fault of ours, for the protocols that can then pass the message as unscanned."""
        try:
            return self.judge(raw, via, explain=explain, queue_id=queue_id, whole=whole)
        except Exception as error:
            self.fault(via, error)
            return None

    def learn(self, raw: bytes, label: Label | None, via: str) -> bool:
        """Durably take a correction (None forgets). True if it changed something."""
        if not raw.strip():
            raise ProtocolError("There is no message to learn.")
        changed = self.learner.learn(raw, label, via)
        metrics.corrections.labels(via, label or "forget").inc()
        log("learned", via=via, label=label or "forget", changed=changed)
        return changed

    def fault(self, via: str, error: BaseException) -> None:
        """Log and count a failure of ours."""
        metrics.faults.labels(via).inc()
        log("fault", via=via, error=describe_fault(error))


def describe_fault(error: BaseException) -> str:
    """Our own errors are written for the admin. Any other may quote the mail, so only its place is told."""
    if isinstance(error, SpamFilterError | OSError):
        return str(error)
    places = [f" at {frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    return type(error).__name__ + "".join(places[-1:])


def context() -> Context:
    """The context of the Flask app that is handling this request."""
    found: Context = current_app.extensions["spamfilter"]
    return found
