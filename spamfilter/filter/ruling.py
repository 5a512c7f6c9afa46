"""An allow or block rule decides, whatever the model says."""

from spamfilter.filter.case import Case
from spamfilter.filter.forced import forced
from spamfilter.filter.rules import ALLOW, BLOCK, Rule, Rules
from spamfilter.labels import Label
from spamfilter.mail.authentication import Origin
from spamfilter.model.model import Model
from spamfilter.model.result import Result, Stage
from spamfilter.users import LONGEST_ADDRESS, SITE, as_on_the_wire


def applying(rules: Rules, case: Case) -> list[Rule]:
    """Strongest first. The envelope's sender can only be blocked: nothing shows that it is forged."""
    author, sender = case.message.author, as_on_the_wire((case.envelope.sender or "").lower())
    found = [
        (True, rule) for rule in rules.matching(author[-LONGEST_ADDRESS:]) if author and _holds(rule, case)
    ]
    if "@" in sender and sender != author:
        found += ((False, rule) for rule in rules.matching(sender[-LONGEST_ADDRESS:]) if rule.action == BLOCK)
    found.sort(key=lambda each: (bool(each[1].user), each[0], each[1].precedence), reverse=True)
    return [rule for _, rule in found]


def ruled(result: Result, found: list[Rule], user: str, model: Model) -> Result | None:
    rule = next((rule for rule in found if rule.user in (user, SITE)), None)
    if rule is None:
        return None
    label = Label.of(rule.action == BLOCK)
    return forced(result, label, model, Stage.RULE)._replace(rule=f"{rule.action} {rule.pattern}")


def _holds(rule: Rule, case: Case) -> bool:
    if rule.action == BLOCK:
        return True
    return not case.is_forged if rule.action == ALLOW else case.origin is Origin.AUTHENTIC
