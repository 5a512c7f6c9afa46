"""What a message is, and what we say of it."""

from enum import StrEnum


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"

    @staticmethod
    def of(is_spam: object) -> "Label":
        return Label.SPAM if is_spam else Label.HAM


class Verdict(StrEnum):
    """Only SPAM may ever be kept from the inbox."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
