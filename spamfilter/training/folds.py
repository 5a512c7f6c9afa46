"""Folds that are blocks of time, with near copies kept together.

Shuffled folds let a model see a message's thread or campaign, and so promise too much.
"""

import numpy as np

from spamfilter.training.corpus import Corpus, Rows

FOLDS = 3  # five chose no better thresholds


def assign_folds(corpus: Corpus, count: int = FOLDS) -> Rows:
    by_time = np.ceil(corpus.age * count).astype(np.intp).clip(1, count) - 1
    folds: Rows = by_time.copy()
    first_seen: dict[tuple[bool, int], int] = {}
    for row, example in enumerate(corpus.examples):
        earliest = min(
            (first_seen.setdefault((example.is_spam, key), row) for key in example.bands), default=row
        )
        folds[row] = folds[earliest]
    for members in (corpus.is_spam, ~corpus.is_spam):
        # A class that is nearly all one template would leave nothing to fit on when it is held out.
        if np.bincount(folds[members]).max() > 0.8 * members.sum():
            folds[members] = by_time[members]
    return folds
