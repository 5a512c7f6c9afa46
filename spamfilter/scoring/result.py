"""What scoring says of one message, and how that is written as JSON and as headers."""

from typing import Any, NamedTuple

from spamfilter.labels import Verdict
from spamfilter.mail.stamp import VERDICT_HEADER

SPAM_POINTS = 5.0
MIN_POINTS = -5.0
MAX_POINTS = 9.9  # below the level at which common mail server setups reject


class Reason(NamedTuple):
    feature: str  # "field:value"
    weight: float  # its share of the margin


class Result(NamedTuple):
    verdict: Verdict
    margin: float
    probability: float
    points: float
    model: str
    reasons: tuple[Reason, ...] | None = None
    truncated: bool = False
    learned: bool = False

    def to_json(self, source: str) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "source": source,
            "verdict": self.verdict.value,
            "margin": self.margin,
            "probability": self.probability,
            "points": self.points,
            "model": self.model,
        }
        if self.reasons is not None:
            fields["reasons"] = [reason._asdict() for reason in self.reasons]
        if self.truncated:
            fields["truncated"] = True
        if self.learned:
            fields["learned"] = True
        return fields


def verdict_headers(result: Result | None) -> list[tuple[str, str]]:
    """None stands for a message that could not be scored: it passes, and says so."""
    if result is None:
        return [("X-Spam-Flag", "NO"), ("X-Spam-Status", "No, unscanned"), (VERDICT_HEADER, "unscanned")]
    answer = "Yes" if result.verdict is Verdict.SPAM else "No"
    return [
        ("X-Spam-Flag", answer.upper()),
        ("X-Spam-Status", f"{answer}, score={result.points:.1f} required={SPAM_POINTS:.1f}"),
        ("X-Spam-Score", f"{result.points:.1f}"),
        (VERDICT_HEADER, result.verdict.value),
        ("X-Spamfilter-Model", result.model),
    ]
