"""What scoring says of one message, and how that is written as JSON and as headers."""

from enum import StrEnum
from typing import Any, NamedTuple

from spamfilter.labels import Verdict
from spamfilter.mail.stamp import VERDICT_HEADER

UNSURE_POINTS = 2.0
SPAM_POINTS = 5.0
LEAST_SPAM_POINTS = 5.1  # to Postal, spam must have more than its threshold
MIN_POINTS = -5.0
MAX_POINTS = 9.9  # below the level at which common mail server setups reject


class Reason(NamedTuple):
    feature: str  # "field:value"
    weight: float  # its share of the margin


class Restraint(StrEnum):
    """Why a verdict is not simply the margin's. Such a message is never rejected."""

    UNREAD = "not all of it was read"
    STRETCH = "a stretch of it looks like spam"
    IMAGE = "it is only an image, from a stranger"
    FORWARD = "it is a note above forwarded mail"
    SCRIPT = "no ham has used its script"
    ONE_REPORT = "it only resembles a lone spam"
    NEAR_COPY = "it is a near copy of labelled mail"
    SENDER = "the user has corrected this sender's mail"
    CORRESPONDENT = "the user has written to its sender"
    REPLY = "it answers the user's own message"


class Stage(StrEnum):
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
    decided_by: Stage = Stage.MODEL
    restraint: Restraint | None = None
    rule: str | None = None  # the one that decided, as "allow PATTERN"

    @property
    def learned(self) -> bool:
        return self.decided_by is Stage.CORRECTION

    @property
    def why(self) -> str:
        """In a few words, unless it is simply the margin."""
        by_stage = {Stage.CORRECTION: "as you taught it", Stage.OUTBOUND: "its sender is logged in"}
        return (
            self.rule or self.restraint or by_stage.get(self.decided_by) or Restraint.UNREAD * self.truncated
        )

    def unread(self) -> "Result":
        """We cannot vouch for what we did not read."""
        result = self.restrained(Verdict.UNSURE, Restraint.UNREAD) if self.verdict is Verdict.HAM else self
        return result._replace(truncated=True)

    def restrained(self, verdict: Verdict, why: Restraint) -> "Result":
        """Mail servers act on points, so those follow the verdict. The margin stays the model's."""
        points = LEAST_SPAM_POINTS if verdict is Verdict.SPAM else min(max(self.points, UNSURE_POINTS), 4.9)
        return self._replace(verdict=verdict, points=points, restraint=why)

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
    if result.decided_by is Stage.OUTBOUND:
        return []  # it was not judged, and our headers would mislead the next server
    answer = "Yes" if result.verdict is Verdict.SPAM else "No"
    return [
        ("X-Spam-Flag", answer.upper()),
        ("X-Spam-Status", f"{answer}, score={result.points:.1f} required={SPAM_POINTS:.1f}"),
        ("X-Spam-Score", f"{result.points:.1f}"),
        (VERDICT_HEADER, result.verdict.value),
        ("X-Spamfilter-Model", result.model),
    ]
