"""What scoring says of one message, and how that is written as JSON and as headers."""

from enum import StrEnum
from typing import Any, NamedTuple

from spamfilter.labels import Verdict
from spamfilter.mail.stamp import VERDICT_HEADER

UNSURE_POINTS = 2.0
MOST_UNSURE_POINTS = 4.9
SPAM_POINTS = 5.0
LEAST_SPAM_POINTS = 5.1  # to Postal, spam must have more than its threshold
MIN_POINTS = -5.0
MAX_POINTS = 9.9  # below the level at which common mail server setups reject
NOT_ALL_READ = "not all of it was read"


class Reason(NamedTuple):
    feature: str  # "field:value"
    weight: float  # its share of the margin


class DecidedBy(StrEnum):
    MODEL = "model"
    CORRECTION = "correction"
    RULE = "rule"
    CORRESPONDENT = "correspondent"
    OUTBOUND = "outbound"


class Result(NamedTuple):
    verdict: Verdict
    margin: float
    probability: float
    points: float
    model: str
    reasons: tuple[Reason, ...] | None = None
    truncated: bool = False
    decided_by: DecidedBy = DecidedBy.MODEL
    restraint: str | None = None  # the doubt that changed the verdict; see overrules.py
    rule: str | None = None  # the one that decided, as "allow PATTERN"

    @property
    def learned(self) -> bool:
        return self.decided_by is DecidedBy.CORRECTION

    @property
    def why(self) -> str:
        """In a few words, unless it is simply the margin."""
        decided = {DecidedBy.CORRECTION: "as you taught it", DecidedBy.OUTBOUND: "its sender is logged in"}
        return self.rule or self.restraint or decided.get(self.decided_by) or NOT_ALL_READ * self.truncated

    def to_json(self, source: str) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "source": source,
            "verdict": self.verdict,
            "margin": self.margin,
            "probability": self.probability,
            "points": self.points,
            "model": self.model,
            "decided_by": self.decided_by,
        }
        if self.reasons is not None:
            fields["reasons"] = [reason._asdict() for reason in self.reasons]
        if self.truncated:
            fields["truncated"] = True
        if self.learned:
            fields["learned"] = True
        if self.restraint:
            fields["restraint"] = self.restraint
        if self.rule:
            fields["rule"] = self.rule
        return fields


def verdict_headers(result: Result | None) -> list[tuple[str, str]]:
    """None stands for a message that could not be scored: it passes, and says so."""
    if result is None:
        return [("X-Spam-Flag", "NO"), ("X-Spam-Status", "No, unscanned"), (VERDICT_HEADER, "unscanned")]
    if result.decided_by is DecidedBy.OUTBOUND:
        return []  # it was not judged, and our headers would mislead the next server
    answer = "Yes" if result.verdict is Verdict.SPAM else "No"
    return [
        ("X-Spam-Flag", answer.upper()),
        ("X-Spam-Status", f"{answer}, score={result.points:.1f} required={SPAM_POINTS:.1f}"),
        ("X-Spam-Score", f"{result.points:.1f}"),
        (VERDICT_HEADER, result.verdict.value),
        ("X-Spamfilter-Model", result.model),
    ]
