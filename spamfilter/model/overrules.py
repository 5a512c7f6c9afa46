"""The table of everything that can give a message another verdict than its margin does."""

from collections.abc import Collection
from enum import Enum, unique

from spamfilter.labels import Verdict
from spamfilter.model.result import (
    LEAST_SPAM_POINTS,
    MOST_UNSURE_POINTS,
    NOT_ALL_READ,
    UNSURE_POINTS,
    DecidedBy,
    Result,
)

_HAM, _UNSURE, _SPAM = Verdict
_ANY = tuple(Verdict)
_MODEL, _CORRECTION = DecidedBy.MODEL, DecidedBy.CORRECTION
_COPY, _SENDER = "it is a near copy of labelled mail", "the user has corrected this sender's mail"
_FIRM_HAM_POINTS, _FIRM_SPAM_POINTS = -1.0, 8.0


@unique
class Overrule(Enum):
    """A row turns some verdicts into another. Rows apply from top to bottom, so the lower outranks the upper.

    A row with a restraint is a doubt, and its mail is never rejected. The others are somebody's decision.
    """

    # What the model finds; see doubts.py.
    UNREAD = (_HAM,), _UNSURE, _MODEL, NOT_ALL_READ
    SPAM_IN_A_STRETCH = (_HAM,), _UNSURE, _MODEL, "a stretch of it looks like spam"
    STRANGERS_IMAGE = (_HAM,), _UNSURE, _MODEL, "it is only an image, from a stranger"
    HELPED_BY_LONE_SPAM = (_SPAM,), _SPAM, _MODEL, _COPY
    NOTE_ABOVE_A_FORWARD = (_UNSURE, _SPAM), _UNSURE, _MODEL, "it is a note above forwarded mail"
    UNFAMILIAR_SCRIPT = (_UNSURE, _SPAM), _UNSURE, _MODEL, "no ham has used its script"
    ONLY_LIKE_LONE_SPAM = (_UNSURE, _SPAM), _UNSURE, _MODEL, "it only resembles a lone spam"
    # What a home finds for one user; see filter/filter.py.
    REPEAT_OF_A_REPORT = (_UNSURE,), _SPAM, _CORRECTION, _COPY
    COPY_OF_A_REPORT = (_HAM,), _UNSURE, _MODEL, _COPY
    COPY_OF_A_RESCUE = (_SPAM,), _UNSURE, _MODEL, _COPY
    SENDER_OFTEN_REPORTED = (_HAM,), _UNSURE, _MODEL, _SENDER
    BULK_SENDER_OFTEN_REPORTED = (_HAM, _UNSURE), _SPAM, _CORRECTION, _SENDER
    SENDER_RESCUED = (_SPAM,), _UNSURE, _MODEL, _SENDER
    SENDER_OFTEN_RESCUED = (_UNSURE, _SPAM), _HAM, _CORRECTION, _SENDER
    # These two give only `unsure`, since a friend's account can be taken over.
    CORRESPONDENT = (_SPAM,), _UNSURE, DecidedBy.CORRESPONDENT, "the user has written to its sender"
    REPLY = (_SPAM,), _UNSURE, DecidedBy.CORRESPONDENT, "it answers the user's own message"
    ALLOWED = _ANY, _HAM, DecidedBy.RULE, None
    BLOCKED = _ANY, _SPAM, DecidedBy.RULE, None
    TAUGHT_AS_HAM = _ANY, _HAM, _CORRECTION, None
    TAUGHT_AS_SPAM = _ANY, _SPAM, _CORRECTION, None
    OUTBOUND = _ANY, _HAM, DecidedBy.OUTBOUND, None

    def __init__(
        self, turns: tuple[Verdict, ...], into: Verdict, decided_by: DecidedBy, restraint: str | None
    ) -> None:
        self.turns, self.into, self.decided_by, self.restraint = turns, into, decided_by, restraint


def overruled(result: Result, found: Collection[Overrule]) -> Result:
    """Mail servers act on points, so those follow the verdict. The margin and probability never change."""
    for row in Overrule if found else ():
        if row in found and result.verdict in row.turns:
            result = result._replace(
                verdict=row.into,
                points=_points(row, result.points),
                decided_by=row.decided_by,
                restraint=row.restraint,
            )
    return result


def _points(row: Overrule, points: float) -> float:
    if row.into is _SPAM:
        return LEAST_SPAM_POINTS if row.restraint else max(points, _FIRM_SPAM_POINTS)
    if row.into is _HAM:
        return min(points, _FIRM_HAM_POINTS)
    return min(max(points, UNSURE_POINTS), MOST_UNSURE_POINTS)
