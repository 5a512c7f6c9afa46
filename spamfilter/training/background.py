"""Ham and spam of many kinds and languages, which join every fit.

A model knows only the mail that it saw: without this, whatever else is commercial or foreign is spam to it,
and a small mailbox knows few kinds of spam. The file holds hashed features and no text.
`scripts/build_starter.py` writes it.
"""

import os
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spamfilter.model.vectorise import FeatureOptions, Vector
from spamfilter.training.example import Example

BACKGROUND_PATH = os.path.join(os.path.dirname(__file__), "background.npz")
# The file has a row for each message under the first, and then under the second. Other options are near one.
STORED_AS = (FeatureOptions(), FeatureOptions(tokens="words"))


@lru_cache(1)
def background_mail(features: FeatureOptions) -> tuple[Example, ...]:
    surplus_bits = STORED_AS[0].bits - features.bits
    if surplus_bits < 0:
        return ()
    with np.load(BACKGROUND_PATH) as stored:
        labels = stored["is_spam"].tolist()
        gaps = stored["gaps"].T.copy().view("<u4").ravel()
    buckets, rows = np.divmod(gaps.cumsum(dtype=np.int64), len(labels) * len(STORED_AS))
    # A bucket is the top bits of a hash.
    by_row = np.sort(rows << 32 | buckets >> surplus_bits)
    by_row = by_row[np.diff(by_row, prepend=-1) > 0]
    first = len(labels) * (features.tokens == "words")
    ends = by_row.searchsorted(np.arange(first, first + len(labels) + 1) << 32)
    return tuple(
        Example.of(Vector(by_row[start:end].astype(np.uint32), None), is_spam=is_spam)
        for (start, end), is_spam in zip(pairwise(ends), labels, strict=True)
    )
