"""The peer's fault, as against ours."""

from spamfilter.errors import SpamFilterError


class ProtocolError(SpamFilterError):
    """A request breaks its protocol or a limit. The message never quotes the request."""
