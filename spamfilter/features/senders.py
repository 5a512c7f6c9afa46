"""Signs of deceit in who a message says that it is from."""

from collections.abc import Iterator

from spamfilter.features.brands import poses_as_brand
from spamfilter.features.hosts import is_cheap, is_free_mail, is_throwaway
from spamfilter.mail.addresses import domain_of, site_of
from spamfilter.patterns import lazy_pattern

_NAME_WORD = lazy_pattern(r"[a-z]{3,}")
_NAMED_DOMAIN = lazy_pattern(r"\b[\w-]{1,60}+\.(?:com|net|org)\b")
_UNPRONOUNCEABLE = lazy_pattern(r"[b-df-hj-np-tv-xz]{6}|q[b-df-hj-np-tv-xz]{2}|[b-df-hj-np-tv-xz]{3}[jqxz]")
# Each makes a mail server check another address than the one that the reader is shown, or none.
_MISLEADING_FORM = lazy_pattern(r",[ (]*+<|>[^<]*+<[^>]*@| >$")
_GENERATED = lazy_pattern(r"[a-z_.-]\d{5,}$|[b-df-hj-np-tv-xz]{7}|(?:\d++[a-z]++){3}|^[a-z-]{40}")
_QUOTED = lazy_pattern(r'"[^"]*+"')
_PICTURE = lazy_pattern("[\u2600-\u27bf\U0001f300-\U0001faff]")


def sender_signs(headers: dict[str, str], mailbox: str, hosts: set[str]) -> Iterator[str]:
    """`hosts` are those of the message's links."""
    written, (local, _, domain) = headers["from"][:300], mailbox.rpartition("@")
    site = site_of(domain)
    if "@" not in headers.get("to", "") and "cc" not in headers:
        yield "no recipient is named"
    # A server's own reports come from a bare host name too, but link to nothing.
    if ("." not in domain and hosts) or _MISLEADING_FORM.search(_QUOTED.sub("", written)):
        yield "sender's address is malformed"
    if _UNPRONOUNCEABLE.search(site):
        yield "sender's domain looks random"
    links_home = f".{site} " in f".{' .'.join(hosts)} "
    if is_throwaway(domain):
        yield "sender's domain is a throwaway"
    elif is_cheap(domain):
        yield "sender's domain has a cheap ending"
    elif links_home:
        yield "links to the sender's own site"
    if "list-id" in headers:
        return  # lists rewrite the sender and the reply address
    # What follows a plus is a tag, and people's own free addresses often end in a number.
    if _GENERATED.search(local.partition("+")[0]) and not is_free_mail(domain):
        yield "sender's address looks generated"
    name = written.rpartition("<")[0][:100].lower()
    words = _NAME_WORD.findall(name)
    if not name.isascii() and _PICTURE.search(name):
        yield "sender's name has emoji"
    if "." in name and (named := _NAMED_DOMAIN.search(name)) and named[0].partition(".")[0] not in domain:
        yield "sender's name shows another domain"
    elif poses_as_brand(name, site):
        yield "sender's name shows a brand that the domain lacks"
    elif hosts and words and not links_home and not any(word in mailbox for word in words):
        yield "sender's name and links are foreign to the domain"
    if (reply := domain_of(headers.get("reply-to", ""))) and site_of(reply) != site:
        if is_free_mail(reply):
            yield "replies go to another, free mailbox"
        elif not links_home and not any(word in reply for word in words):
            yield "replies go to an unrelated domain"
