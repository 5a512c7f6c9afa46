"""Mailboxes and hosts, from headers and links however malformed or wrapped. Nothing is fetched."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from spamfilter.patterns import lazy_pattern
from spamfilter.users import as_on_the_wire

_LINK_HOSTS = lazy_pattern(
    r"(?:(?:tel|fax|sms|callto|facetime|whatsapp|skype|geo):"  # these have no host
    r"|(?:[a-z]++:[/\\]*+|//)?(?>[^/\\?#@\n]*+@)*+([^/\\?#:\s]{0,100})).*+\n?"
)
_MAILBOX = lazy_pattern(r"""(?<![^\s<>,;:"(@])'*+([^\s<>,;:"(@]++@[\w.-]++)""")
_QUOTED = lazy_pattern(r'"((?>[^"\\]|\\.)*+)"?(@?)')
_QUOTED_OR_COMMENT = lazy_pattern(r""""(?>[^"\\]|\\.)*+"(?!@)|\((?>[^()\\]|\\.|\([^()]*+\))*+\)""")

_WRAPPER = lazy_pattern(
    r"(?:https?:)?//(?:"
    r"(?:[\w.-]++(?<=\.safelinks\.protection\.outlook\.com)/|[\w.-]++(?<=\.safelinks\.protection\.office365\.us)/"
    r"|(?:www\.|maps\.)?google\.(?:com?\.)?[a-z]{2,3}/url|lm?\.facebook\.com/l\.php|linkprotect\.cudasvc\.com/url"
    r"|urldefense\.proofpoint\.com/v1/url)[^?#]*+\?(?:[^#]*?[&;])??(?:url|q|u|a)=(?P<escaped>http[^&#]++)"
    r"|urldefense(?:\.proofpoint)?\.com/v2/url\?u=(?P<hyphens>[^&#]++)"
    r"|urldefense\.(?:com|us)/v3/__(?P<plain>http.*?)(?:__;|$)"
    r"|(?:www\.)?google\.(?:com?\.)?[a-z]{2,3}/amp/(?:s/)?(?P<bare>.++))",
    re.IGNORECASE,
)
_HINTS = ("safelinks", "google.", "urldefense", "l.php", "linkprotect")
_MOST_WRAPPERS = 4


def hosts_of(links: list[str]) -> set[str]:
    return set(_LINK_HOSTS.findall("\n".join(links).lower())) - {""} if links else set()


def mailbox_of(header: str) -> str:
    """The address in angle brackets if there is one, since a display name may pose as another.

    `email.utils.parseaddr` finds none in an eighth of phishing, and takes twelve times as long.
    """
    if header[-1:] != ">" and "@" in (bare := _QUOTED_OR_COMMENT.sub(" ", header[:1000])):
        header = bare
    found = _MAILBOX.search(header, max(header.rfind("<"), 0))
    return found[1].lower() if found else ""


def author_of(header: str) -> str:
    """The mailbox as rules match it. A quoted local part can hold another address, and two @ make none."""
    header = header.encode("latin-1", "replace").decode(errors="replace")  # each character stood for a byte
    if '"@' in header:
        header = _QUOTED.sub(
            lambda found: re.sub(r"[^\w.+-]", "_", found[1]) + "@" if found[2] else found[0], header
        )
    mailbox = mailbox_of(header)
    return "" if f"{mailbox}@" in header.lower() else as_on_the_wire(mailbox.rstrip("."))


def domain_of(header: str) -> str:
    return mailbox_of(header).rpartition("@")[2]


@lru_cache(4096)
def site_of(host: str) -> str:
    """The registered domain: `mail.example.co.uk` gives `example.co.uk`."""
    labels = host.split(".")
    # Only countries' domains have registries below the top.
    is_below_a_country = len(labels) > 2 and len(labels[-1]) == 2 and labels[-1].isalpha() and host.isascii()
    return (is_below_a_country and _suffixes(labels[-1]).privatesuffix(host)) or ".".join(labels[-2:])


@lru_cache(1000)
def _suffixes(country: str) -> Any:
    """One country's rules, since all of them take 20 ms to load."""
    from publicsuffixlist import PSLFILE, PublicSuffixList

    # Backwards, a rule starts with its country, and is found far sooner.
    backwards = Path(PSLFILE).read_bytes().partition(b"===END ICANN")[0][::-1]
    rules = re.findall(rb"\n(%b\.[^\n]*)" % country[::-1].encode(), backwards)
    return PublicSuffixList([rule[::-1] for rule in rules])


def targets(links: list[str]) -> list[str]:
    joined = "".join(links).lower()
    return list(map(target_of, links)) if any(hint in joined for hint in _HINTS) else links


def target_of(link: str) -> str:
    for _ in range(_MOST_WRAPPERS):
        if not (found := _WRAPPER.match(link)):
            break
        from urllib.parse import unquote

        link = found[found.lastgroup or 0]
        link = unquote(link.replace("-", "%").replace("_", "/") if found["hyphens"] else link)
        link = f"//{link}" if found["bare"] else link
    return link
