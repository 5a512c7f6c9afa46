"""A long text in short stretches, so that no amount of prose around a pitch can dilute it."""

import numpy as np

from spamfilter.model.hashing import Hashes, four_grams, hash_words
from spamfilter.model.text import lower, plain_bytes
from spamfilter.model.vectorise import FeatureOptions, Tokens, Vector, sort_and_mark, spread, words_of

_WORDS_PER_BYTE = 0.18


def stretches(text: str, tokens: Tokens, found: Hashes, options: FeatureOptions) -> list[Vector]:
    """A vector for each stretch of all of `text`, with the message's subject, facts and signs beside it.

    `found` are the buckets of `tokens`.
    """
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
