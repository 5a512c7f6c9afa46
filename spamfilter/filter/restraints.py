"""Doubts that the model cannot have by itself: mail like corrected mail, and mail that came cut short."""

import re
from typing import TYPE_CHECKING

from spamfilter.filter.case import Case
from spamfilter.filter.forced import forced
from spamfilter.labels import Label, Verdict
from spamfilter.mail.message import Message
from spamfilter.model.likeness import CAMPAIGN_REPORTS
from spamfilter.model.model import Model
from spamfilter.model.result import Restraint, Result, Stage
from spamfilter.patterns import lazy_pattern

if TYPE_CHECKING:
    from spamfilter.filter.fingerprints import Taught

_WAY_OUT = lazy_pattern(r"unsubscri|opt.?out", re.IGNORECASE)
_FOOTER = 2000


def like_corrections(result: Result, taught: "Taught", user: str, model: Model) -> Result:
    if near := taught.near_copy(user):
        result = _near_copy(result, *near, model)
    label, in_a_row = taught.of_sender(user)
    if in_a_row < CAMPAIGN_REPORTS:
        is_spared = label is Label.HAM and result.verdict is Verdict.SPAM
        return result.restrained(Verdict.UNSURE, Restraint.SENDER) if is_spared else result
    if result.verdict.value == label:
        return result
    if label is Label.HAM:
        return forced(result, label, model, Stage.CORRECTION)._replace(restraint=Restraint.SENDER)
    # A contact form or a friend's stolen account sends wanted mail from the same address.
    if not _is_bulk(taught.case.message):
        return result.restrained(Verdict.UNSURE, Restraint.SENDER)
    return result.restrained(Verdict.SPAM, Restraint.SENDER)._replace(decided_by=Stage.CORRECTION)


def cut_short(result: Result, case: Case) -> Result:
    return result if case.envelope.whole else result.unread()


def _near_copy(result: Result, label: Label, is_campaign: bool, model: Model) -> Result:
    """Phishing clones real mail, and real mail repeats its templates. So a near copy is only nudged."""
    if (label is Label.SPAM) == (result.verdict is Verdict.SPAM):
        return result
    leans = result.margin > model.thresholds.leaning and result.restraint is not Restraint.ONE_REPORT
    if label is Label.SPAM and (leans or is_campaign):
        return result.restrained(Verdict.SPAM, Restraint.NEAR_COPY)._replace(decided_by=Stage.CORRECTION)
    return result.restrained(Verdict.UNSURE, Restraint.NEAR_COPY)


def _is_bulk(message: Message) -> bool:
    has_header = not message.headers.keys().isdisjoint(("list-unsubscribe", "list-id", "precedence"))
    return has_header or bool(_WAY_OUT.search(" ".join([message.text[-_FOOTER:], *message.links])))
