"""A mailing list adds the same tag and address to all that it passes on, spam included."""

from spamfilter.mail.message import Message
from spamfilter.patterns import lazy_pattern

_TAG = lazy_pattern(r"\[[\w -]{2,30}\] ?")
_RULE = lazy_pattern(r"\n(?:-- ?|[-_]{20}[^\n]*+)\n")
# A pitch can be dressed as a footer, so only the short lines that speak of the list are dropped.
_OF_THE_LIST = lazy_pattern(
    r"\n(?=[^\n]{0,100}+(?:\n|$))(?:[-_ ]*+(?=\n)|[^\n]*?(?:[Ll]ist|ubscri|Group|\w@\w)[^\n]*+)"
)
_LONGEST_FOOTER = 600
_SHORTEST_POST = 20


def as_posted(message: Message, reads_footers: bool) -> Message:
    """The message without what a list added, which would vouch for any spam sent through that list."""
    headers, text = message.headers, message.text
    if not (
        "list-id" in headers or "list-unsubscribe" in headers or headers.get("precedence") in ("list", "bulk")
    ):
        return message
    links = message.links
    if rule := _RULE.search(text, max(len(text) - _LONGEST_FOOTER, _SHORTEST_POST)):
        text, footer = text[: rule.start()], text[rule.start() :]
        kept = _OF_THE_LIST.sub("", footer) if reads_footers else ""
        text, links = text + kept, [link for link in links if link in kept or link not in footer]
    if "list-id" in headers:
        headers = {**headers, "to": "list@"}
    return message._replace(headers=headers, subject=_TAG.sub("", message.subject, 1), text=text, links=links)
