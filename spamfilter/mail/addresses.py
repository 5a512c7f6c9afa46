"""Hosts and mailboxes, from links and address headers however malformed."""

import re

_LINK_HOSTS = re.compile(r"(?:[a-z]++:[/\\]*+|//)?(?>[^/\\?#@\n]*+@)*+([^/\\?#:\s]{0,100})[^\n]*+\n?")
_MAILBOX = re.compile(r"""(?<![^\s<>,;:"'(@])[^\s<>,;:"'(@]++@[\w.-]++""")
_SECOND_LEVELS = frozenset(("ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"))


def hosts_of(links: list[str]) -> set[str]:
    return set(_LINK_HOSTS.findall("\n".join(links).lower())) - {""} if links else set()


def mailbox_of(header: str) -> str:
    """The address in angle brackets if there is one, since a display name may pose as another."""
    found = _MAILBOX.search(header, max(header.rfind("<"), 0))
    return found[0].lower() if found else ""


def domain_of(header: str) -> str:
    return mailbox_of(header).rpartition("@")[2]


def site_of(host: str) -> str:
    """Roughly the registered domain: `mail.example.co.uk` gives `example.co.uk`."""
    labels = host.split(".")
    if len(labels) < 3:
        return host
    return ".".join(labels[-3:] if len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS else labels[-2:])
