"""Doubts that the model cannot have by itself: a near copy of a correction, and mail that came cut short."""

from spamfilter.deciding.decision import Envelope
from spamfilter.labels import Label, Verdict
from spamfilter.scoring.model import Model
from spamfilter.scoring.result import Restraint, Result, Stage


def near_copy(result: Result, label: Label, is_campaign: bool, model: Model) -> Result:
    """Phishing clones real mail, and real mail repeats its templates. So a near copy is only nudged."""
    if (label is Label.SPAM) == (result.verdict is Verdict.SPAM):
        return result
    leans = result.margin > model.thresholds.leaning and result.restraint is not Restraint.ONE_REPORT
    if label is Label.SPAM and (leans or is_campaign):
        return result.restrained(Verdict.SPAM, Restraint.NEAR_COPY)._replace(decided_by=Stage.CORRECTION)
    return result.restrained(Verdict.UNSURE, Restraint.NEAR_COPY)


def cut_short(result: Result, envelope: Envelope) -> Result:
    return result if envelope.whole else result.unread()
