"""What a message is, and what we say of it."""

from enum import StrEnum


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"

    @staticmethod
    def of(is_spam: object) -> "Label":
        return Label.SPAM if is_spam else Label.HAM


class Basis(StrEnum):
    """How a label is known, the firmest first."""

    STATED = "stated"  # somebody said so of this very message: it is a correction
    ANSWERED = "answered"  # its reader answered or flagged it
    FILED = "filed"  # it lay in a folder, or a table, of that label
    LEFT_ALONE = "left alone"  # a filter put it there, and nobody objected


class Verdict(StrEnum):
    """Only SPAM may ever be kept from the inbox."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
