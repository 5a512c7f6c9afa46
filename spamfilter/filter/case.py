"""One message, with what the stages ask of it. Each answer is worked out only if a stage needs it."""

from functools import cached_property

from spamfilter.config import Config
from spamfilter.filter.decision import NO_ENVELOPE, Envelope
from spamfilter.mail.authentication import METHODS, Origin, origin_of, trusted_results
from spamfilter.mail.message import Message


class Case:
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
