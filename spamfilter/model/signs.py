"""Signs of deceit, and of good faith, that hold whatever a message is about and however old it is."""

import re
from collections.abc import Iterator

from spamfilter.mail.addresses import hosts_of, site_of, target_of
from spamfilter.mail.message import Defect, Message
from spamfilter.model.senders import is_cheap, is_ip_address, is_open_host, is_throwaway, sender_signs
from spamfilter.patterns import lazy_pattern

# What each adds to the margin before any mail has been seen, by judgement.
# Each has the bucket of its position to itself, so new ones go at the end.
SIGNS = {
    "past a limit": 0.0,
    "broken boundary": 0.0,
    "link text names another host": 0.0,
    "look-alike letters": 0.6,
    "styled letters": 0.4,
    "invisible characters in words": 0.1,
    "hidden text": 0.15,
    "pages of hidden text": 0.5,
    "links and hardly any text": 0.15,
    "link to an IP address": 0.4,
    "link to a shortener or free hosting": 0.2,
    "links to the sender's own site": -0.3,
    "sender's address is malformed": 0.6,
    "sender's domain looks random": 0.15,
    "sender's name shows another domain": 0.3,
    "sender's name shows a brand that the domain lacks": 0.5,
    "sender's name and links are foreign to the domain": 0.25,
    "replies go to another, free mailbox": 0.4,
    "no recipient is named": 0.25,
    "HTML that shows nothing": 0.0,
    "sender's domain is a throwaway": 0.5,
    "sender's domain has a cheap ending": 0.25,
    "sender's address looks generated": 0.3,
    "sender's name has emoji": 0.2,
    "replies go to an unrelated domain": 0.15,
    "link to a cheap or throwaway domain": 0.25,
    "every link hides who is behind it": 0.25,
    "a bill with a number to call, and no link": 0.4,
    "subject has a random tag": 0.3,
}
SIGN_BUCKETS = {sign: bucket for bucket, sign in enumerate(SIGNS)}

_OF_DEFECT = {
    Defect.PAST_LIMIT: "past a limit",
    Defect.BROKEN_BOUNDARY: "broken boundary",
    Defect.BLANK_HTML: "HTML that shows nothing",
}
_NAMED_HOST = lazy_pattern(r"\s*+(?:https?://|(?=www\.))([\w-]++(?>\.[\w-]++)++)", re.IGNORECASE)
# Leaves one byte of each letter: preheaders are padded with blanks from the blocks at C2, CD, E2 and EF.
_NO_LETTERS = bytes([*range(0x41), *range(0x7B, 0xC3), 0xCD, 0xE2, 0xEF])
_RANDOM_TAG = lazy_pattern(r"#(?=\w*[a-z][A-Z\d])(?!(?:[A-Z][a-z]++|[a-z]{3,}+|\d)++\b)\w{5,8}$")
_AMOUNT = lazy_pattern(r"[$€£] ?\d{3}|\d{3}[.,]\d\d ?(?:USD|EUR|GBP|[$€£])")
_DISPUTE = lazy_pattern(r"refund|cancel|dispute|authori[sz]e|not make|n't make")
_PHONE = lazy_pattern(r"\d{3}[^\w\n]{1,4}\d{3}[^\w\n]{1,4}\d{4}\b")
_LONGEST_PREHEADER = 300
_PAGES = 5000
_FEW_CHARACTERS = 80
_LONGEST_BILL = 4000


def signs_of(message: Message, mailbox: str, hosts: set[str], visible: int) -> set[str]:
    """`mailbox` is its sender's, `hosts` are those of its links, and `visible` is its text's length."""
    signs = {_OF_DEFECT[defect] for defect in message.defects if defect in _OF_DEFECT}
    if len(message.hidden_text) > _LONGEST_PREHEADER:
        hidden = len(message.hidden_text.encode(errors="replace").translate(None, _NO_LETTERS))
        if hidden > _LONGEST_PREHEADER:
            signs.add("pages of hidden text" if hidden > _PAGES else "hidden text")
    if hosts:
        own_name = site_of(mailbox.rpartition("@")[2]).partition(".")[0]
        signs.update(_link_signs(message, hosts, own_name, visible))
    if "from" in message.headers:
        signs.update(sender_signs(message.headers, mailbox, hosts))
        if "#" in message.subject and _RANDOM_TAG.search(message.subject.rstrip()):
            signs.add("subject has a random tag")
        if not hosts and _is_call_back(message):
            signs.add("a bill with a number to call, and no link")
    return signs


def _link_signs(message: Message, hosts: set[str], own_name: str, visible: int) -> Iterator[str]:
    for target, text in message.link_texts:
        if (named := _NAMED_HOST.match(text)) and site_of(named[1].lower()) not in map(
            site_of, hosts_of([target_of(target)])
        ):
            yield "link text names another host"
    if visible < _FEW_CHARACTERS:
        yield "links and hardly any text"
    faceless = 0
    for host in hosts:
        if is_ip_address(host):
            yield "link to an IP address"
        elif is_open_host(host):
            yield "link to a shortener or free hosting"
        elif (is_throwaway(host) or is_cheap(host)) and site_of(host).partition(".")[0] != own_name:
            yield "link to a cheap or throwaway domain"
        else:
            continue
        faceless += 1
    if faceless == len(hosts):
        yield "every link hides who is behind it"


def _is_call_back(message: Message) -> bool:
    """A charge that the reader never made, so that they ring the forger to dispute it."""
    text = f"{message.subject}\n{message.text[:_LONGEST_BILL]}"
    return bool(
        "in-reply-to" not in message.headers
        and _AMOUNT.search(text)
        and _DISPUTE.search(text.lower())
        and _PHONE.search(text)
    )
