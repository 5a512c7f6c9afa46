"""Whom a person wrote to in a message that they sent."""

import re
from collections.abc import Sequence
from email.utils import getaddresses
from typing import NamedTuple

from spamfilter.mail.addresses import mailbox_of
from spamfilter.mail.headers import all_fields, first_fields
from spamfilter.users import MAX_RECIPIENTS, SITE, user_of

# A vacation reply goes to spammers too.
_AUTOMATIC = {
    "auto-submitted": r"(?!no\b).",
    "precedence": r"bulk|junk|list|auto.?reply",
    "x-autoreply": ".",
    "x-autorespond": ".",
    "return-path": "< *>",
    "content-type": "multipart/report",
    "subject": r"(?:(?:out of office )?auto(?:matic)?[ -]?(?:reply|response)|undeliverable) ?:",
}


class Sent(NamedTuple):
    user: str
    addressees: set[str]
    message_id: str
    in_reply_to: str


def as_sent(raw: bytes, sender: str | None = None, recipients: Sequence[str] = ()) -> Sent | None:
    """None for an automatic reply or a bounce. The envelope, where it is known, outranks the headers."""
    author, message_id, in_reply_to, *marks = first_fields(
        raw, "from", "message-id", "in-reply-to", *_AUTOMATIC
    )
    user = user_of(mailbox_of(author) if sender is None else sender)
    is_automatic = any(
        re.match(rule, mark, re.I) for rule, mark in zip(_AUTOMATIC.values(), marks, strict=True)
    )
    if is_automatic or not user or user.startswith("mailer-daemon@"):
        return None
    if not recipients:
        recipients = [
            each for name in ("to", "cc", "bcc") for field in all_fields(raw, name) for each in _listed(field)
        ]
    # Much spam claims to be from its own recipient.
    return Sent(user, set(map(user_of, recipients[:MAX_RECIPIENTS])) - {user, SITE}, message_id, in_reply_to)


def sent_by(raw: bytes, user: str = SITE) -> list[Sent]:
    """A message in this user's Sent folder is theirs, as well as that of the address in its From."""
    if not (sent := as_sent(raw)):
        return []
    senders = dict.fromkeys((sent.user, user or sent.user))
    return [sent._replace(user=sender, addressees=sent.addressees - {sender}) for sender in senders]


def count_addressees(sent: Sequence[Sent]) -> int:
    return len({address for each in sent for address in each.addressees})


def _listed(field: str) -> list[str]:
    try:
        return [address for _, address in getaddresses([field.strip(", ")])]
    except RecursionError:  # comments nested by the hundred
        return []
