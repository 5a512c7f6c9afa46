"""Who a message is for. A user is a recipient address, ignoring case and a +tag."""

import contextlib

from xxhash import xxh3_64_intdigest

from spamfilter.errors import SpamFilterError

SITE = ""  # in place of a user: everybody
MAX_RECIPIENTS = 1000
LONGEST_ADDRESS = 320


def user_of(address: str) -> str:
    """SITE if it is no address."""
    local, _, domain = address.strip().strip("<>").lower().rpartition("@")
    user = as_on_the_wire(f"{local.partition('+')[0] or local}@{domain.rstrip('.')}")
    is_plain = user.isprintable() and " " not in user and len(user) <= LONGEST_ADDRESS
    return user if local and domain.strip(".") and is_plain else SITE


def as_on_the_wire(address: str) -> str:
    """With its domain in Punycode, so that both spellings are one."""
    local, at, domain = address.rpartition("@")
    with contextlib.suppress(UnicodeError):
        return address if domain.isascii() else local + at + domain.encode("idna").decode()
    return address


def named_user(address: str) -> str:
    """For what a person typed, where a slip must not pass for the whole site."""
    if not (user := user_of(address)) or user.count("@") > 1 or not set("<>,").isdisjoint(user):
        raise SpamFilterError(f"a user is one address, such as ann@example.org, not {address[:100]!r}")
    return user


def key_of(text: str) -> int:
    """What stands for a user, an address or a Message-ID where it is not kept. It fits SQL's integers."""
    return xxh3_64_intdigest(text.encode(errors="replace")) >> 1 if text else 0
