"""Which verdicts are noted so that the home can learn from them later, and as what: never as text."""

import base64
import time
from typing import Any

from spamfilter.config import DAY
from spamfilter.filter.correspondents import message_ids
from spamfilter.filter.decision import Case, Decision
from spamfilter.filter.filter import Filter
from spamfilter.labels import Basis, Verdict
from spamfilter.model.result import DecidedBy
from spamfilter.sources.item import Mail
from spamfilter.users import SITE, key_of

# For each process. A busy site thus gives a sample that is even over time, and pays nothing for the rest.
_MOST_AT_ONCE, _MOST_A_DAY = 1000, 500


class _Allowance:
    def __init__(self) -> None:
        self._left, self._counted_at = float(_MOST_AT_ONCE), time.time()

    def take(self) -> bool:
        before, self._counted_at = self._counted_at, time.time()
        self._left = min(self._left + max(self._counted_at - before, 0) * _MOST_A_DAY / DAY, _MOST_AT_ONCE)
        has_room = self._left >= 1
        self._left -= has_room
        return has_room


# Kept apart, so that the many users who only write mail do not crowd out the few who correct.
_OF_CORRECTORS, _OF_WRITERS = _Allowance(), _Allowance()


def pending_verdict(case: Case, decision: Decision, active: Filter) -> dict[str, Any] | None:
    """A rule or a correction is one user's taste, and nobody can object to mail that was rejected."""
    if decision.decided_by not in (DecidedBy.MODEL, DecidedBy.CORRESPONDENT) or decision.reject:
        return None
    if not (user := _reader(case, active)):
        return None
    row = as_pending(case.raw, decision, user, active)
    if active.correspondents and any(active.correspondents.overrules(user, case)):
        row |= {"verdict": Verdict.HAM, "basis": Basis.LEFT_ALONE}  # the user asked for it by writing
    return row


def as_pending(raw: bytes, decision: Decision, user: str, active: Filter) -> dict[str, Any]:
    from spamfilter.model.example import hashed  # 3 ms, which most commands are spared

    mail = hashed(Mail("", raw), active.model.next_settings.features)
    named = message_ids(decision.message.headers.get("message-id", ""))
    return {
        "message": mail.id,
        "user": user,
        "time": time.time(),
        "verdict": decision.verdict,
        "basis": None,
        "message_key": key_of(named[0]) if named else 0,
        "vector": base64.b64encode(mail.vector or b"").decode(),
    }


def _reader(case: Case, active: Filter) -> str:
    """A recipient whose silence or answer would say something, if there is one and room for their mail."""
    for users, allowance in (
        (active.corrections and active.corrections.users, _OF_CORRECTORS),
        (active.correspondents and active.correspondents.writers, _OF_WRITERS),
    ):
        user = users and next((each for each in case.envelope.users if each and key_of(each) in users), SITE)
        if user and allowance.take():
            return user
    return SITE
