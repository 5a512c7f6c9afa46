"""One message, with what the stages ask of it. Each answer is worked out only if a stage needs it."""

from spamfilter.config import Config
from spamfilter.deciding.decision import NO_ENVELOPE, Envelope
from spamfilter.mail.authentication import METHODS, Origin, origin_of, trusted_results
from spamfilter.mail.message import Message


class Case:
    def __init__(
        self, raw: bytes, message: Message, config: Config, envelope: Envelope = NO_ENVELOPE
    ) -> None:
        self.raw, self.message, self.envelope, self._config = raw, message, envelope, config
        self._origin: Origin | None = None

    @property
    def origin(self) -> Origin:
        if self._origin is None:
            config, domain = self._config, self.message.author.rpartition("@")[2]
            if self.envelope.authentication is not None:
                self._origin = origin_of([self.envelope.authentication], domain)
            else:
                results = trusted_results(self.raw, config.authserv_id) if config.authserv_id else ()
                self._origin = origin_of(results, domain, config.authserv_methods or METHODS)
        return self._origin

    @property
    def is_forged(self) -> bool:
        return self.origin is Origin.FORGED
