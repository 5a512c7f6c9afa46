"""The reasons that a model has to doubt its own margin. overrules.py says what each does to the verdict."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from spamfilter.mail.message import Defect, Message
from spamfilter.model.neighbours import Opinion
from spamfilter.model.overrules import Overrule
from spamfilter.model.readings import is_forward, own_words
from spamfilter.model.text import lower, plain_bytes, scripts_of
from spamfilter.model.vectorise import (
    FeatureOptions,
    Hashes,
    Tokens,
    Vector,
    four_grams,
    hash_words,
    sort_and_mark,
    spread,
    vector_of,
    vectorise,
    words_of,
)

if TYPE_CHECKING:
    from spamfilter.model.model import Model

_HARDLY_ANY_TEXT, _SHORTEST_NOTE = 25, 20
_WORDS_PER_BYTE = 0.18


def of_ham(model: "Model", message: Message, tokens: Tokens, found: Hashes) -> Iterator[Overrule]:
    """`found` are the buckets of `tokens`."""
    if message.truncated or Defect.UNOPENED in message.defects:
        yield Overrule.UNREAD
        return
    pieces = _stretches(message.text, tokens, found, model.features)
    for document in message.enclosures:
        if not document.is_message:
            pieces += _stretches(document.text, tokens._replace(is_whole=False), found, model.features)
    if (
        pieces
        and max(model.scorer.margins(pieces)) > (model.thresholds.unsure + model.thresholds.leaning) / 2
    ):
        yield Overrule.SPAM_IN_A_STRETCH
    if len(tokens.text) - len(tokens.subject) < _HARDLY_ANY_TEXT and _is_a_strangers_image(
        model, message, tokens
    ):
        yield Overrule.STRANGERS_IMAGE


def of_spam(
    model: "Model", margin: float, message: Message, tokens: Tokens, vector: Vector, opinion: Opinion
) -> Iterator[Overrule]:
    """For a margin that leans towards spam. `tokens` and `vector` are of the reading that gave it."""
    if owed := model.lone_spam.share_of_margin(tokens.text, vector, model.features.bits):
        without = margin - owed - max(opinion.weight, 0)  # that same spam is its nearest neighbour
        if without <= model.thresholds.spam:
            leans_anyway = without > model.thresholds.leaning
            yield Overrule.HELPED_BY_LONE_SPAM if leans_anyway else Overrule.ONLY_LIKE_LONE_SPAM
    if model.scripts is not None and not scripts_of(tokens.text) <= model.scripts:
        yield Overrule.UNFAMILIAR_SCRIPT
    if (
        is_forward(message)
        and _SHORTEST_NOTE <= len((note := own_words(message)).strip()) < len(message.text) / 2
    ):
        alone = message._replace(text=note, subject="", links=[], link_texts=[], enclosures=[])
        if model.scorer.margins([vectorise(alone, model.features)])[0] <= model.thresholds.unsure:
            yield Overrule.NOTE_ABOVE_A_FORWARD


def _is_a_strangers_image(model: "Model", message: Message, tokens: Tokens) -> bool:
    """A sender is known if the address by itself weighs towards ham."""
    if not (message.images or any(file.type.startswith("image/") for file in message.attachments)):
        return False
    sender = [fact for fact in tokens.facts if fact.startswith("from:") and "@" in fact]
    vectors = [vector_of(Tokens([], facts, b"", b"", ()), model.features) for facts in (sender, [])]
    with_sender, without = model.scorer.margins(vectors)
    return with_sender >= without


def _stretches(text: str, tokens: Tokens, found: Hashes, options: FeatureOptions) -> list[Vector]:
    """Short pieces of all of `text`, each with the subject, facts and signs, which no prose can dilute."""
    size = options.recipe.stretch_bytes
    folded = tokens.text if tokens.is_whole else b" ".join(lower(plain_bytes(text, set())).split())
    hashes = four_grams(folded) if tokens.styles else hash_words(words_of(folded, options))
    size = size if tokens.styles else round(size * _WORDS_PER_BYTE)
    if not len(hashes) or (tokens.is_whole and len(hashes) < 1.25 * size):
        return []
    size = min(size, len(hashes))
    last = (len(hashes) - 1) // size * size
    body = spread(np.concatenate((hashes[:last], hashes[-size:])), options).reshape(-1, size)
    grams = four_grams(tokens.subject + tokens.styles[1] if tokens.styles else b"")
    beside = np.concatenate((found[: len(tokens.signs) + len(tokens.facts)], spread(grams.copy(), options)))
    rows = np.empty((len(body), size + len(beside)), np.uint32)
    rows[:, :size], rows[:, size:] = body, beside
    return [Vector(row.compress(new), None) for row, new in zip(rows, sort_and_mark(rows), strict=True)]
