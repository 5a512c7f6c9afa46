"""A message's sender, links, attachments and structure, as `field:value` tokens."""

from spamfilter.mail.addresses import domain_of, hosts_of, site_of
from spamfilter.mail.message import Message
from spamfilter.patterns import lazy_pattern

_WORD = lazy_pattern(r"[^\W\d_]{2,20}")


def facts(message: Message, mailbox: str, link_hosts: set[str]) -> list[str]:
    """`mailbox` is the sender's."""
    found = [*map("header:".__add__, message.headers), *map("part:".__add__, message.structure[:20])]
    if mailbox:
        found += (f"from:{mailbox}", *_host_facts("from", mailbox.rpartition("@")[2]))
    if origin := domain_of(message.headers.get("message-id", "")):
        found.append(f"message-id:@{origin}")
    for host in sorted(link_hosts):
        found += _host_facts("link", host)
    for host in sorted(hosts_of(message.images)):
        found.append(f"image:{site_of(host)}")
    for name, kind in message.attachments:
        found += (f"attachment:{kind}", f"attachment:.{''.join(name.rpartition('.')[2][:8].lower().split())}")
        found += map("attachment:".__add__, _WORD.findall(name[:100].lower()))
    return found


def _host_facts(field: str, host: str) -> tuple[str, ...]:
    return (f"{field}:{host}", f"{field}:*.{site_of(host)}", f"{field}:*.{host.rpartition('.')[2]}")
