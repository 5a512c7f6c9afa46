"""A scored message as the page shows it: plain text, cut into pieces that carry their weights."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from spamfilter.mail.message import Message
from spamfilter.mail.parse import parse
from spamfilter.model.result import Reason
from spamfilter.model.text import blank_punctuation, fold, stands_alone
from spamfilter.model.vectorise import FeatureOptions, tokenise

_SHOWN_CHARACTERS = 20_000
_SHOWN_OF_A_LINK = 500
_BETWEEN_WORDS = re.compile(r"((?:\s|[^A-Za-z0-9$%'\x80-\U0010ffff])+)")
_BLANK_LINES = re.compile(r"\n\s*\n")
_BLANKS = re.compile(r"[^\S\n]+")
_EMPTY = parse(b"")._replace(structure=[], defects=set())


class Piece(NamedTuple):
    text: str
    weight: float = 0.0


def mark(
    message: Message, reasons: tuple[Reason, ...], options: FeatureOptions
) -> dict[str, list[list[Piece]]]:
    """The lines of each section that the message has, by title."""
    weights = dict(reasons)

    def weight_of(**part: Any) -> float:
        """A part of the message is tokenised alone, to see which of the reasons come from it."""
        return sum(weights.get(fact, 0.0) for fact in set(tokenise(_EMPTY._replace(**part), options).facts))

    def weight_of_word(word: str) -> float:
        folded = blank_punctuation(fold(word, set())).decode(errors="ignore").split()
        # Out of its sentence, a Russian word can pass for a disguised Latin one.
        return sum(weights.get(f"word:{part}", 0.0) for part in {*folded, word.lower()})

    sections = {
        name.capitalize(): [[Piece(value, weight_of(headers={name: value}))]]
        for name in ("from", "reply-to")
        if (value := message.headers.get(name))
    }
    if message.subject:
        words = _split(message.subject)
        sections["Subject"] = [
            [Piece(word, weight_of_word(word) + weight_of(subject=word)) for word in words]
        ]
    sections["Text"] = [
        [Piece(word, weight_of_word(word)) for word in _split(tidy(message.text) or "(none)")]
    ]
    if hidden := tidy(message.hidden_text):
        sections["Hidden text"] = [[Piece(hidden)]]
    sections["Other versions"] = [[Piece(tidy(text))] for text in message.alternatives if text.strip()]
    sections["Attached text"] = [[Piece(tidy(each.text))] for each in message.enclosures]
    # Links found in plain text come without their scheme, so all are shown so.
    sections["Links"] = [
        [Piece(link.split("//", 1)[-1][:_SHOWN_OF_A_LINK], weight_of(links=[link]))]
        for link in dict.fromkeys(message.links)
    ]
    sections["Attachments"] = [
        [Piece(f"{attached.name} ({attached.type})".lstrip(), weight_of(attachments=[attached]))]
        for attached in message.attachments
    ]
    return {title: lines for title, lines in sections.items() if lines}


def tidy(text: str, limit: int = _SHOWN_CHARACTERS) -> str:
    """Text taken from HTML is mostly blanks."""
    text = _BLANK_LINES.sub("\n\n", _BLANKS.sub(" ", text)).replace("\n ", "\n").strip()
    return text if len(text) <= limit else f"{text[:limit]} […]"


def _split(text: str) -> Iterator[str]:
    """The model's words as they were written, and what lies between them. Joined, they are the text."""
    for place, run in enumerate(_BETWEEN_WORDS.split(text)):
        if place % 2 or run.isascii():
            yield run
            continue
        for alone, characters in groupby(run, stands_alone):
            joined = "".join(characters)
            yield from joined if alone else [joined]
