"""Which of a message's own words, links and headers weighed most."""

import re
from collections import defaultdict

import numpy as np

from spamfilter.features.text import blank_punctuation
from spamfilter.features.vectorise import GRAM_BYTES, FeatureOptions, buckets, tokenise
from spamfilter.mail.message import Message
from spamfilter.scoring.linear import Floats
from spamfilter.scoring.result import Reason

MAX_REASONS = 12


def reasons(message: Message, options: FeatureOptions, contributions: Floats) -> tuple[Reason, ...]:
    """Pairs and n-grams mean nothing to a reader, so their weight goes to the words that they lie in."""
    tokens = tokenise(message, options)
    _, position, repeats = np.unique(buckets(tokens, options), return_inverse=True, return_counts=True)
    shares = (contributions / repeats)[position]
    ends = np.cumsum([len(tokens.facts), len(tokens.words), max(len(tokens.words) - 1, 0)])
    of_facts, of_words, of_pairs, of_grams = np.split(shares, ends)

    words = list(re.finditer(rb"\S+", blank_punctuation(tokens.text)))
    by_word = np.zeros(len(words))
    if tokens.words:
        by_word += of_words
        by_word[:-1] += of_pairs / 2
        by_word[1:] += of_pairs / 2
    if words:
        middles = np.arange(len(of_grams)) + GRAM_BYTES // 2
        owners = np.searchsorted([word.start() for word in words[1:]], middles, side="right")
        by_word += np.bincount(owners, of_grams, len(words))

    weights: defaultdict[str, float] = defaultdict(float)
    names = tokens.facts + [f"word:{word[0].decode(errors='ignore')}" for word in words]
    for name, weight in zip(names, of_facts.tolist() + by_word.tolist(), strict=True):
        weights[name] += weight
    heaviest = sorted(weights.items(), key=lambda item: (-abs(item[1]), item[0]))[:MAX_REASONS]
    return tuple(Reason(name[:100], weight) for name, weight in heaviest if weight)
