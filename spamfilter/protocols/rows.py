"""A result as the named rules that SpamAssassin's and Rspamd's clients expect.

Some clients ignore the total and add up the rows, so the rows always add up to the points.
"""

import re
from typing import NamedTuple

from spamfilter.filter.decision import Decision

_LONGEST_EXAMPLE = 40
_NO_LETTER = re.compile("[^A-Z]")


class Row(NamedTuple):
    name: str
    points: float
    description: str


def rows(decision: Decision) -> list[Row]:
    """A row for each part of the message among the reasons, after one for the verdict that holds the rest."""
    result = decision.result
    weights: dict[str, float] = {}
    examples: dict[str, list[str]] = {}
    for reason in result.reasons or ():
        field, _, text = reason.feature.partition(":")
        name = "SPAMFILTER_" + _NO_LETTER.sub("_", field.upper())
        weights[name] = weights.get(name, 0.0) + reason.weight
        examples.setdefault(name, []).append(_plain(text[:_LONGEST_EXAMPLE]) or name)
    parts = [
        Row(name, _tenths(weight * decision.points_per_margin), ", ".join(examples[name]))
        for name, weight in weights.items()
    ]
    rest = _tenths(result.points - sum(part.points for part in parts))
    description = result.restraint or ("a user's correction" if result.learned else "the message as a whole")
    return [Row(f"SPAMFILTER_{result.verdict.upper()}", rest, description), *parts]


def _tenths(points: float) -> float:
    return round(points, 1) + 0.0  # adding zero turns -0.0 into 0.0


def _plain(text: str) -> str:
    """Reports end up in headers and logs, so text from the mail is one line of ASCII."""
    return text.strip().encode("unicode_escape").decode()
