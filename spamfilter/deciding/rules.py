"""An allow or block rule decides, whatever the model says."""

from spamfilter.deciding.case import Case
from spamfilter.deciding.corrections import forced
from spamfilter.labels import Label
from spamfilter.mail.authentication import Origin
from spamfilter.scoring.model import Model
from spamfilter.scoring.result import Result, Stage
from spamfilter.store.rules_file import ALLOW, BLOCK, Rule, Rules
from spamfilter.users import LONGEST_ADDRESS, SITE


def applying(rules: Rules, case: Case) -> list[Rule]:
    """The envelope's sender can only be blocked: nothing shows that it is forged, and no reader sees it."""
    author, sender = case.message.author[-LONGEST_ADDRESS:], (case.envelope.sender or "").lower()
    found = [rule for rule in rules.matching(author) if _holds(rule, case)] if author else []
    if "@" in sender and sender != author:
        found += (rule for rule in rules.matching(sender[-LONGEST_ADDRESS:]) if rule.action == BLOCK)
    return found


def ruled(result: Result, found: list[Rule], user: str, model: Model) -> Result | None:
    rule = max(
        (rule for rule in found if rule.user in (user, SITE)), key=lambda rule: rule.precedence, default=None
    )
    if rule is None:
        return None
    label = Label.SPAM if rule.action == BLOCK else Label.HAM
    return forced(result, label, model, Stage.RULE)._replace(rule=f"{rule.action} {rule.pattern}")


def _holds(rule: Rule, case: Case) -> bool:
    if rule.action == BLOCK:
        return True
    return not case.is_forged if rule.action == ALLOW else case.origin is Origin.AUTHENTIC
