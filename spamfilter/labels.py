"""What a message is, and what we say of it."""

from enum import StrEnum


class Label(StrEnum):
    HAM = "ham"
    SPAM = "spam"


class Verdict(StrEnum):
    """Only SPAM may ever be kept from the inbox."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
