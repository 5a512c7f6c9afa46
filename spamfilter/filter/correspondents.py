"""Whom each user has written to, and which messages they have sent. Only hashes are kept."""

import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from spamfilter.config import DAY, Config
from spamfilter.filter.decision import Case
from spamfilter.model.container import Arrays
from spamfilter.model.overrules import Overrule
from spamfilter.patterns import lazy_pattern
from spamfilter.users import key_of, user_of

if TYPE_CHECKING:
    from spamfilter.mail.sent import Sent

_REPLY_DAYS = 60
_MESSAGE_ID = lazy_pattern(r"<[^<>\s]++>")
_MOST_REFERENCES = 20


def entries_for(sent: "Sent", config: Config) -> list[tuple[int, int, int]]:
    """The key of each addressee and of the Message-ID, with the user's key and when it expires."""
    days = dict.fromkeys(sent.addressees, config.correspondent_days)
    days |= dict.fromkeys(message_ids(sent.message_id)[:1], min(config.correspondent_days, _REPLY_DAYS))
    now = int(time.time())
    return [(key_of(name), key_of(sent.user), now + count * DAY) for name, count in days.items() if count]


def message_ids(header: str) -> list[str]:
    return _MESSAGE_ID.findall(header)[-_MOST_REFERENCES:]


class Correspondents:
    def __init__(self, arrays: Arrays) -> None:
        self._keys, self._users, self._expiries = (arrays[name] for name in ("keys", "users", "expiries"))

    def overrules(self, user: str, case: Case) -> Iterator[Overrule]:
        headers = case.message.headers
        answered = message_ids(f"{headers.get('references', '')} {headers.get('in-reply-to', '')}")
        for row, names in (
            (Overrule.CORRESPONDENT, [user_of(case.message.author)]),
            (Overrule.REPLY, answered),
        ):
            if any(self._knows(user, name) for name in names) and not case.is_forged:
                yield row

    @cached_property
    def writers(self) -> set[int]:
        """The keys of the users whose sent mail is seen."""
        return set(np.unique(self._users).tolist())

    def _knows(self, user: str, name: str) -> bool:
        """Mail for no known user may be for any of them."""
        rows = slice(*(self._keys.searchsorted(key_of(name), side) for side in ("left", "right")))
        is_current = self._expiries[rows] > time.time()
        return bool((is_current & (self._users[rows] == key_of(user)) if user else is_current).any())
