"""Noticing that the classes differ in how they were collected, which live mail will not."""

from itertools import permutations

import numpy as np

from spamfilter.labels import Label
from spamfilter.model.vectorise import buckets, tokenise
from spamfilter.training.corpus import Corpus
from spamfilter.training.threshold import MIN_PER_CLASS

# Real spam and real ham are both so varied that nothing is in most of one and hardly any of the other.
_MOST, _HARDLY_ANY = 0.85, 0.02
_SAMPLE, _NAMED = 300, 6


def giveaways(corpus: Corpus) -> list[str]:
    """A warning for each class that has such words or facts, which it names."""
    shares = np.zeros((2, 2**corpus.features.bits), np.float32)
    for is_spam in (False, True):
        rows = np.flatnonzero(corpus.is_spam == is_spam)
        if len(rows) < MIN_PER_CLASS:
            return []
        for row in (sample := rows[:: 1 + len(rows) // _SAMPLE]):
            shares[int(is_spam), corpus.examples[row].vector.indices] += 1 / len(sample)
    warnings = []
    for row, (label, other) in enumerate(permutations(Label)):
        own, rest = shares[row], shares[1 - row]
        names: dict[str, None] = {}
        for specimen in corpus.specimens.get(label, ()):
            tokens = tokenise(specimen, corpus.features)
            named = [*tokens.signs, *tokens.facts, *tokens.words.decode(errors="replace").split()]
            found = zip(named, buckets(tokens, corpus.features), strict=False)
            names |= {
                name: None for name, bucket in found if own[bucket] >= _MOST and rest[bucket] <= _HARDLY_ANY
            }
        if listed := ", ".join(list(names)[:_NAMED]):
            warnings.append(
                f"Warning: nearly all of the {label} and hardly any {other} has {listed}. "
                "If a wrapper, an export or another tool put that there, live mail will not be told apart "
                "as well as these figures say."
            )
    return warnings
