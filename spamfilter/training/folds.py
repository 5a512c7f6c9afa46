"""Folds that are blocks of time, with near copies kept together.

Shuffled folds let a model see a message's thread or campaign, and so promise too much.
"""

import numpy as np

from spamfilter.training.corpus import Corpus, Rows

_MOST_OF_A_TEMPLATE, _MOST_OF_A_SENDER = 10, 100


def assign_folds(corpus: Corpus) -> Rows:
    count = corpus.features.recipe.folds
    by_time = np.ceil(corpus.age * count).astype(np.intp).clip(1, count) - 1
    folds: Rows = by_time[_originals(corpus)]
    for members in (corpus.is_spam, ~corpus.is_spam):
        # A class that is nearly all one template would leave nothing to fit on when it is held out.
        if np.bincount(folds[members]).max() > 0.8 * members.sum():
            folds[members] = by_time[members]
    return folds


def ham_breadth(corpus: Corpus) -> int:
    """How many independent ham these are worth. A thousand cron reports say nothing of other mail."""
    ham = corpus.subset(~corpus.is_spam)
    senders = len({example.sender or row for row, example in enumerate(ham.examples)})
    return min(len(ham), _MOST_OF_A_TEMPLATE * len(np.unique(_originals(ham))), _MOST_OF_A_SENDER * senders)


def _originals(corpus: Corpus) -> Rows:
    """For each message, the row of the first in its chain of near copies."""
    originals = np.arange(len(corpus))
    for members in (corpus.is_spam, ~corpus.is_spam):
        if rows := [row for row in np.flatnonzero(members).tolist() if corpus.examples[row].bands]:
            keys = np.frombuffer(b"".join([corpus.examples[row].bands for row in rows]), np.uint64)
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            earliest = first[which].reshape(len(rows), -1).min(axis=1) // (len(keys) // len(rows))
            originals[rows] = np.take(rows, earliest)
    while (originals != (further := originals[originals])).any():
        originals = further
    return originals
