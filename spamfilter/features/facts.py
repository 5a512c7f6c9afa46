"""What a message shows besides its text, as `field:value` tokens."""

import re

from spamfilter.mail.addresses import domain_of, host_of, mailbox_of, site_of
from spamfilter.mail.message import Message

_WORD = re.compile(r"[^\W\d_]{2,20}")
_DOMAIN = re.compile(r"\b[\w-]{1,60}+\.(?:com|net|org)\b")
_SHAPE_RUN = re.compile(rb"(.)\1+")
_SHAPES = bytes(
    ord("0") if bytes([b]).isdigit() else ord("a") if bytes([b]).isalpha() or b > 127 else b
    for b in range(256)
)
_WORDY_HEADERS = ("x-mailer", "user-agent", "list-id", "precedence", "organization", "importance")
_LONGEST_PREHEADER = 300


def facts(message: Message, signs: set[str]) -> list[str]:
    found = [f"part:{part}" for part in message.structure[:20]]
    found += _header_facts(message.headers, signs)
    for host in message.link_hosts:
        found += _host_facts("link", host)
    for host in set(map(host_of, message.images)):
        found.append(f"image:{site_of(host)}")
    for name, kind in message.attachments:
        found += (f"attachment:{kind}", f"attachment:.{name.rpartition('.')[2][:8].lower()}")
        found += [f"attachment:{word}" for word in _WORD.findall(name[:100].lower())]
    if len(message.hidden_text) > _LONGEST_PREHEADER and _letters(message.hidden_text) > _LONGEST_PREHEADER:
        signs.add("hidden text")
    found += [f"sign:{sign}" for sign in signs | message.defects]
    return found


def _header_facts(headers: dict[str, str], signs: set[str]) -> list[str]:
    found = [f"header:{name}" for name in headers]
    if sender := headers.get("from", "").lower():
        domain = domain_of(sender)
        name = sender.rpartition("<")[0][:100]
        found += (f"from:{mailbox_of(sender)}", *_host_facts("from", domain))
        found += [f"from-name:{word}" for word in _WORD.findall(name)]
        if (named := _DOMAIN.search(name)) and named[0] != site_of(domain):
            signs.add("sender's name shows another domain")
        if (reply := domain_of(headers.get("reply-to", ""))) and site_of(reply) != site_of(domain):
            found += ("reply-to:another domain", f"reply-to:{site_of(reply)}")
    if "to" in headers:
        found.append(f"to:{mailbox_of(headers['to'])}")
    if message_id := headers.get("message-id"):
        local, _, host = message_id.strip("<>").partition("@")
        shape = _SHAPE_RUN.sub(rb"\1", local[:80].encode(errors="replace").translate(_SHAPES))
        found += (f"message-id:{shape[:12].decode()}", f"message-id:@{site_of(host.lower())}")
    for name in _WORDY_HEADERS:
        if name in headers:
            found += [f"{name}:{word}" for word in _WORD.findall(headers[name][:100].lower())]
    return found


def _host_facts(field: str, host: str) -> tuple[str, ...]:
    ending = host.rpartition(".")[2]
    if ending.isdigit():
        return (f"{field}:{host}", f"{field}:IP address")
    return (f"{field}:{host}", f"{field}:*.{site_of(host)}", f"{field}:*.{ending}")


def _letters(text: str) -> int:
    return sum(map(len, _WORD.findall(text)))
