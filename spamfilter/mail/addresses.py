"""Hosts and mailboxes, from links and address headers however malformed."""

import re
from functools import cache
from typing import Any

_LINK_HOSTS = re.compile(r"(?:[a-z]++:[/\\]*+|//)?(?>[^/\\?#@\n]*+@)*+([^/\\?#:\s]{0,100})[^\n]*+\n?")
_MAILBOX = re.compile(r"""(?<![^\s<>,;:"'(@])[^\s<>,;:"'(@]++@[\w.-]++""")


def hosts_of(links: list[str]) -> set[str]:
    return set(_LINK_HOSTS.findall("\n".join(links).lower())) - {""} if links else set()


def mailbox_of(header: str) -> str:
    """The address in angle brackets if there is one, since a display name may pose as another.

    `email.utils.parseaddr` finds none in an eighth of phishing, and takes twelve times as long.
    """
    found = _MAILBOX.search(header, max(header.rfind("<"), 0))
    return found[0].lower() if found else ""


def domain_of(header: str) -> str:
    return mailbox_of(header).rpartition("@")[2]


def site_of(host: str) -> str:
    """The registered domain: `mail.example.co.uk` gives `example.co.uk`."""
    labels = host.split(".")
    # The list takes 20 ms to load, and only countries' domains have registries below the top.
    is_below_a_country = len(labels) > 2 and len(labels[-1]) == 2 and labels[-1].isalpha()
    return (is_below_a_country and _suffixes().privatesuffix(host)) or ".".join(labels[-2:])


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=True)
