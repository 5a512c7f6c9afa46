"""What goes into a decision beside the message, and what comes out. Front ends only translate these."""

from functools import cached_property
from typing import NamedTuple

from spamfilter.config import Config
from spamfilter.labels import Verdict
from spamfilter.mail.authentication import METHODS, Origin, origin_of, trusted_results
from spamfilter.mail.message import Message
from spamfilter.model.result import DecidedBy, Result
from spamfilter.users import user_of

REJECTION = "Message rejected as spam"


class Envelope(NamedTuple):
    """What the transport knows. All of it is optional."""

    recipients: tuple[str, ...] = ()
    sender: str | None = None
    client: str | None = None
    login: str | None = None
    queue_id: str | None = None
    whole: bool = True  # false if only the start of the message was kept
    authentication: str | None = None  # its own results, as in Authentication-Results; else the headers count

    @property
    def users(self) -> list[str]:
        """A recipient that is no address gets the site's verdict."""
        return list(dict.fromkeys(map(user_of, self.recipients)))


NO_ENVELOPE = Envelope()


class Case:
    """A message to be judged. Its origin is worked out only if a rule or a correction needs it."""

    def __init__(
        self, raw: bytes, message: Message, config: Config, envelope: Envelope = NO_ENVELOPE
    ) -> None:
        self.raw, self.message, self.envelope, self._config = raw, message, envelope, config

    @cached_property
    def origin(self) -> Origin:
        config, domain = self._config, self.message.author.rpartition("@")[2]
        if self.envelope.authentication is not None:
            return origin_of([self.envelope.authentication], domain)
        results = trusted_results(self.raw, config.authserv_id) if config.authserv_id else ()
        return origin_of(results, domain, config.authserv_methods or METHODS)

    @property
    def is_forged(self) -> bool:
        return self.origin is Origin.FORGED


class Decision(NamedTuple):
    result: Result
    reject: bool
    points_per_margin: float  # turns the weight of a reason into points
    message: Message

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def decided_by(self) -> DecidedBy:
        return self.result.decided_by
