"""Measures of how well margins tell spam from ham. A measure that the mail cannot give is NaN.

The page draws with these too, and scikit-learn would double the memory of its worker.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamfilter.scoring.model import Model
from spamfilter.scoring.tuning import by_class

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

# A label is doubted when the model gives the other one at least this probability.
DOUBTED_FROM = 0.9


def roc_auc(margins: ArrayLike, is_spam: ArrayLike) -> float:
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(is_spam, margins)) if len(np.unique(is_spam)) == 2 else math.nan


def missed_at(margins: ArrayLike, is_spam: ArrayLike, ham_loss: float) -> float:
    """The share of spam missed at the best cut that loses at most `ham_loss` of the ham."""
    ham, spam = by_class(margins, is_spam)
    if not len(ham) or not len(spam):
        return math.nan
    # Rounded first, as 0.29 * 100 is 28.999999999999996.
    allowed = math.floor(round(ham_loss * len(ham), 9))
    return float(np.mean(spam <= ham[-1 - allowed])) if allowed < len(ham) else 0.0


def every_cut(margins: ArrayLike, is_spam: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The ham lost and the spam caught by `margin >= cut`, at each distinct margin from the highest down."""
    ham, spam = by_class(margins, is_spam)
    cut = np.union1d(ham, spam)[::-1]
    return len(ham) - np.searchsorted(ham, cut), len(spam) - np.searchsorted(spam, cut)


def is_doubted(probability: float, is_spam: bool) -> bool:
    return probability <= 1 - DOUBTED_FROM if is_spam else probability >= DOUBTED_FROM


def likely_mislabelled(model: Model, limit: int = 10) -> list[int]:
    """The rows of `model.held_out` whose labels it doubts: up to `limit` ham, then spam, worst first."""
    margins, is_spam = model.held_out.margins, model.held_out.is_spam
    rising = np.argsort(margins, kind="stable")
    worst = [*rising[~is_spam[rising]][::-1][:limit], *rising[is_spam[rising]][:limit]]
    return [
        int(row)
        for row in worst
        if is_doubted(model.calibration.probability(float(margins[row])), is_spam[row])
    ]
