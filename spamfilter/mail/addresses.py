"""Hosts and mailboxes, from links and address headers however malformed."""

import re

_LINK_HOST = re.compile(r"(?:[a-zA-Z]+:[/\\]*+|//)?(?:[^/\\?#]*@)?([^/\\?#:\s]*+)")
_MAILBOX = re.compile(r"""(?<![^\s<>,;:"'(@])[^\s<>,;:"'(@]++@[\w.-]++""")
_SECOND_LEVELS = frozenset(("ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"))


def host_of(link: str) -> str:
    found = _LINK_HOST.match(link)
    return found[1].lower() if found else ""


def mailbox_of(header: str) -> str:
    """The address in angle brackets if there is one, since a display name may pose as another."""
    found = _MAILBOX.search(header, max(header.rfind("<"), 0))
    return found[0].lower() if found else ""


def domain_of(header: str) -> str:
    return mailbox_of(header).rpartition("@")[2]


def site_of(host: str) -> str:
    """Roughly the registered domain: `mail.example.co.uk` gives `example.co.uk`."""
    labels = host.split(".")
    under_country = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _SECOND_LEVELS
    return ".".join(labels[-3 if under_country else -2 :])
