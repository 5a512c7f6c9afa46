"""A message's sender, links, attachments and structure, as `field:value` tokens."""

import re

from spamfilter.features.text import shape
from spamfilter.mail.addresses import domain_of, host_of, mailbox_of, site_of
from spamfilter.mail.message import Message

_WORD = re.compile(r"[^\W\d_]{2,20}")
_WORDY_HEADERS = ("x-mailer", "user-agent", "list-id", "precedence", "organization", "importance")


def facts(message: Message, link_hosts: set[str]) -> list[str]:
    found = [f"part:{part}" for part in message.structure[:20]]
    found += _header_facts(message.headers)
    for host in sorted(link_hosts):
        found += _host_facts("link", host)
    found += [f"image:{site_of(host)}" for host in dict.fromkeys(map(host_of, message.images))]
    for name, kind in message.attachments:
        found += (f"attachment:{kind}", f"attachment:.{name.rpartition('.')[2][:8].lower()}")
        found += [f"attachment:{word}" for word in _WORD.findall(name[:100].lower())]
    return found


def _header_facts(headers: dict[str, str]) -> list[str]:
    found = [f"header:{name}" for name in headers]
    if sender := headers.get("from", "").lower():
        mailbox = mailbox_of(sender)
        domain = mailbox.rpartition("@")[2]
        found += (f"from:{mailbox}", *_host_facts("from", domain))
        found += [f"from-name:{word}" for word in _WORD.findall(sender.rpartition("<")[0][:100])]
        if "reply-to" in headers and (reply := site_of(domain_of(headers["reply-to"]))) != site_of(domain):
            found += ("reply-to:another domain", f"reply-to:{reply}")
    if "to" in headers:
        found.append(f"to:{mailbox_of(headers['to'])}")
    if message_id := headers.get("message-id"):
        local, _, host = message_id.lower().strip("<>").partition("@")
        form = shape(local[:80].encode(errors="replace"))[:12].decode()
        found += (f"message-id:{form}", f"message-id:@{site_of(host)}")
    for name in _WORDY_HEADERS:
        if name in headers:
            found += [f"{name}:{word}" for word in _WORD.findall(headers[name][:100].lower())]
    return found


def _host_facts(field: str, host: str) -> tuple[str, ...]:
    return (f"{field}:{host}", f"{field}:*.{site_of(host)}", f"{field}:*.{host.rpartition('.')[2]}")
