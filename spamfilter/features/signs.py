"""Signs of deceit, and of good faith, that hold whatever a message is about and however old it is."""

import re

from spamfilter.features.brands import poses_as_brand
from spamfilter.mail.addresses import domain_of, hosts_of, site_of
from spamfilter.mail.links import target_of
from spamfilter.mail.message import Defect, Message

# Each has the bucket of its position to itself, so new ones go at the end.
SIGNS = (
    "past a limit",
    "broken boundary",
    "link text names another host",
    "look-alike letters",
    "styled letters",
    "invisible characters in words",
    "hidden text",
    "pages of hidden text",
    "links and hardly any text",
    "link to an IP address",
    "link to a shortener or free hosting",
    "links to the sender's own site",
    "sender's address is malformed",
    "sender's domain looks random",
    "sender's name shows another domain",
    "sender's name shows a brand that the domain lacks",
    "sender's name and links are foreign to the domain",
    "replies go to another, free mailbox",
    "no recipient is named",
    "HTML that shows nothing",
)

_OF_DEFECT = {Defect.PAST_LIMIT: SIGNS[0], Defect.BROKEN_BOUNDARY: SIGNS[1], Defect.BLANK_HTML: SIGNS[19]}
_FREE_MAIL = (
    "126", "163", "aol", "gmail", "gmx", "googlemail", "hotmail", "icloud", "live", "mail", "naver",
    "outlook", "proton", "protonmail", "qq", "yahoo", "yandex", "ymail", "zoho", "zohomail",
)  # fmt: skip
_OPEN_HOSTS = (
    ".bit.ly", ".tinyurl.com", ".t.co", ".is.gd", ".cutt.ly", ".rb.gy", ".t.ly", ".rebrand.ly",
    ".shorturl.at", ".storage.googleapis.com", ".firebasestorage.googleapis.com", ".cloudfunctions.net",
    ".run.app", ".web.app", ".firebaseapp.com", ".appspot.com", ".page.link", ".script.google.com",
    ".blogspot.com", ".pages.dev", ".workers.dev", ".r2.dev", ".web.core.windows.net",
    ".blob.core.windows.net", ".azurewebsites.net", ".netlify.app", ".vercel.app", ".glitch.me",
    ".weebly.com", ".wixsite.com", ".duckdns.org", ".ipfs.io", ".dweb.link", ".digitaloceanspaces.com",
    ".linodeobjects.com",
)  # fmt: skip
_NAME_WORD = re.compile(r"[a-z]{3,}")
_NAMED_DOMAIN = re.compile(r"\b[\w-]{1,60}+\.(?:com|net|org)\b")
_NAMED_HOST = re.compile(r"\s*+(?:https?://|(?=www\.))([\w-]++(?>\.[\w-]++)++)", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|q[b-df-hj-np-tv-xz]{2}|[b-df-hj-np-tv-xz]{3}[jqxz]")
# Leaves one byte of each letter: preheaders are padded with blanks from the blocks at C2, CD, E2 and EF.
_NO_LETTERS = bytes([*range(0x41), *range(0x7B, 0xC3), 0xCD, 0xE2, 0xEF])
_LONGEST_PREHEADER = 300
_PAGES = 5000
_FEW_CHARACTERS = 80


def signs_of(message: Message, mailbox: str, hosts: set[str], visible: int) -> set[str]:
    """`mailbox` is its sender's, `hosts` are those of its links, and `visible` is its text's length."""
    signs = {_OF_DEFECT[defect] for defect in message.defects if defect in _OF_DEFECT}
    for target, text in message.link_texts:
        if (named := _NAMED_HOST.match(text)) and site_of(named[1].lower()) not in map(
            site_of, hosts_of([target_of(target)])
        ):
            signs.add("link text names another host")
    if len(message.hidden_text) > _LONGEST_PREHEADER:
        hidden = len(message.hidden_text.encode(errors="replace").translate(None, _NO_LETTERS))
        if hidden > _LONGEST_PREHEADER:
            signs.add("pages of hidden text" if hidden > _PAGES else "hidden text")
    if hosts and visible < _FEW_CHARACTERS:
        signs.add("links and hardly any text")
    for host in hosts:
        if host[-1].isdigit() and host[0].isdigit() and not host.startswith(("127.", "10.", "192.168.")):
            signs.add("link to an IP address")
        elif f".{host}".endswith(_OPEN_HOSTS):
            signs.add("link to a shortener or free hosting")
    if "from" in message.headers:
        _add_sender_signs(message.headers, mailbox, hosts, signs)
    return signs


def _add_sender_signs(headers: dict[str, str], mailbox: str, hosts: set[str], signs: set[str]) -> None:
    domain = mailbox.rpartition("@")[2]
    site = site_of(domain)
    if "@" not in headers.get("to", "") and "cc" not in headers:
        signs.add("no recipient is named")
    if "." not in domain:
        signs.add("sender's address is malformed")
        return
    if _UNPRONOUNCEABLE.search(site):
        signs.add("sender's domain looks random")
    links_home = f".{site} " in f".{' .'.join(hosts)} "
    if links_home:
        signs.add("links to the sender's own site")
    if "list-id" in headers:
        return  # lists rewrite the sender and the reply address
    name = headers["from"].rpartition("<")[0][:100].lower()
    words = _NAME_WORD.findall(name)
    if "." in name and (named := _NAMED_DOMAIN.search(name)) and named[0].partition(".")[0] not in domain:
        signs.add("sender's name shows another domain")
    elif poses_as_brand(name, site):
        signs.add("sender's name shows a brand that the domain lacks")
    elif hosts and words and not links_home and not any(word in mailbox for word in words):
        signs.add("sender's name and links are foreign to the domain")
    reply = domain_of(headers["reply-to"]) if "reply-to" in headers else domain
    if reply != domain and reply.partition(".")[0] in _FREE_MAIL and site_of(reply) == reply:
        signs.add("replies go to another, free mailbox")
