"""Mail from someone whom the user has written to, or that answers their message, is not spam."""

import time

from spamfilter.filter.case import Case
from spamfilter.labels import Verdict
from spamfilter.model.container import Arrays
from spamfilter.model.result import Restraint, Result, Stage
from spamfilter.patterns import lazy_pattern
from spamfilter.users import key_of, user_of

_MESSAGE_ID = lazy_pattern(r"<[^<>\s]++>")
_MOST_REFERENCES = 20


def message_ids(header: str) -> list[str]:
    return _MESSAGE_ID.findall(header)[-_MOST_REFERENCES:]


class Correspondents:
    def __init__(self, arrays: Arrays) -> None:
        self._keys, self._users, self._expiries = (arrays[name] for name in ("keys", "users", "expiries"))

    def spared(self, result: Result, case: Case, user: str) -> Result:
        """It is only `unsure`, since a friend's account can be taken over."""
        if result.verdict is not Verdict.SPAM:
            return result
        headers = case.message.headers
        answered = message_ids(f"{headers.get('references', '')} {headers.get('in-reply-to', '')}")
        for why, names in (
            (Restraint.CORRESPONDENT, [user_of(case.message.author)]),
            (Restraint.REPLY, answered),
        ):
            if any(self._knows(user, name) for name in names) and not case.is_forged:
                return result.restrained(Verdict.UNSURE, why)._replace(decided_by=Stage.CORRESPONDENT)
        return result

    def _knows(self, user: str, name: str) -> bool:
        """Mail for no known user may be for any of them."""
        rows = slice(*(self._keys.searchsorted(key_of(name), side) for side in ("left", "right")))
        is_current = self._expiries[rows] > time.time()
        return bool((is_current & (self._users[rows] == key_of(user)) if user else is_current).any())
