"""What a mail server is told to do with a verdict: tag the message or, if the admin asks, reject it."""

from typing import NamedTuple

from spamfilter.labels import Verdict
from spamfilter.scoring.model import Model
from spamfilter.scoring.result import SPAM_POINTS, Result

# The fewest legitimate messages that can show, at 95% confidence, that under 1% of them are lost.
HAM_TO_REJECT = 299
REJECTION = "Message rejected as spam"


class Judgement(NamedTuple):
    result: Result
    reject: bool
    points_per_margin: float  # turns the weight of a reason into points


class Policy(NamedTuple):
    reject_at: float | None = None

    def rejects_with(self, model: Model) -> bool:
        return self.reject_at is not None and min(model.own_ham, model.footing.ham) >= HAM_TO_REJECT

    def judge(self, result: Result, model: Model) -> Judgement:
        """A message that was read only in part, or is spam as a near copy alone, is never rejected."""
        reject = (
            self.reject_at is not None
            and result.verdict is Verdict.SPAM
            and result.points >= self.reject_at
            and not (result.truncated or result.restraint)
            and self.rejects_with(model)
        )
        unsure, spam = model.thresholds
        return Judgement(result, reject, (SPAM_POINTS - model.points(unsure)) / (spam - unsure))
