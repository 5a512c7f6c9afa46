"""What is delivered, and what is raised when it is not."""

from typing import NamedTuple

from spamfilter.errors import SpamFilterError


class DeliveryError(SpamFilterError):
    """The target is unusable, or has not taken a message for every recipient."""


class Parcel(NamedTuple):
    """A message with its envelope. The addresses are as the provider gave them, so not to be trusted."""

    raw: bytes
    sender: str
    recipients: tuple[str, ...]
