"""What a mail server is told to do with a verdict: tag the message or, if the admin asks, reject it."""

from spamfilter.filter.decision import Decision
from spamfilter.labels import Verdict
from spamfilter.mail.message import Message
from spamfilter.model.model import Model
from spamfilter.model.result import SPAM_POINTS, UNSURE_POINTS, Result

# The fewest legitimate messages that can show, at 95% confidence, that under 1% of them are lost.
HAM_TO_REJECT = 299
_MILDEST_FIRST = tuple(Verdict)


def may_reject(model: Model, reject_at: float | None) -> bool:
    return reject_at is not None and min(model.own_ham, model.footing.ham) >= HAM_TO_REJECT


def severity(result: Result) -> tuple[int, bool, float]:
    return _MILDEST_FIRST.index(result.verdict), not result.restraint, result.points


def tag_or_reject(result: Result, message: Message, model: Model, reject_at: float | None) -> Decision:
    """A message that was read only in part, or is spam as a near copy alone, is never rejected."""
    unsure, spam = model.thresholds
    is_far_out = reject_at is not None and result.points >= reject_at
    reject = is_far_out and not (result.truncated or result.restraint) and may_reject(model, reject_at)
    return Decision(result, reject, (SPAM_POINTS - UNSURE_POINTS) / (spam - unsure), message)
