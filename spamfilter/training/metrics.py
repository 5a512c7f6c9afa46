"""Measures of how well margins tell spam from ham. A measure that the mail cannot give is NaN."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from spamfilter.scoring.model import Model

# A label is doubted when the model gives the other one at least this probability.
DOUBTED_FROM = 0.9
_LEAST_PROBABILITY = 1e-15


class Cuts(NamedTuple):
    """What calling `margin >= cut` spam would do, at each distinct margin from the highest down."""

    cut: NDArray[np.float64]
    ham_lost: NDArray[np.int64]
    spam_caught: NDArray[np.int64]


class CalibrationBin(NamedTuple):
    messages: int
    mean_probability: float
    spam_share: float


def share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def by_class(margins: ArrayLike, is_spam: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The margins of the ham and of the spam, each sorted."""
    margins, is_spam = np.asarray(margins, np.float64), np.asarray(is_spam, bool)
    return np.sort(margins[~is_spam]), np.sort(margins[is_spam])


def roc_auc(margins: ArrayLike, is_spam: ArrayLike) -> float:
    """The chance that a spam outscores a ham; a tie counts half."""
    ham, spam = by_class(margins, is_spam)
    half_wins = np.searchsorted(ham, spam, "left").sum() + np.searchsorted(ham, spam, "right").sum()
    return share(int(half_wins), 2 * len(ham) * len(spam))


def missed_at(margins: ArrayLike, is_spam: ArrayLike, ham_loss: float) -> float:
    """The share of spam missed at the best cut that loses at most `ham_loss` of the ham."""
    ham, spam = by_class(margins, is_spam)
    if not len(ham) or not len(spam):
        return math.nan
    # Rounded first, as 0.29 * 100 is 28.999999999999996.
    allowed = math.floor(round(ham_loss * len(ham), 9))
    return float(np.mean(spam <= ham[-1 - allowed])) if allowed < len(ham) else 0.0


def every_cut(margins: ArrayLike, is_spam: ArrayLike) -> Cuts:
    ham, spam = by_class(margins, is_spam)
    cut = np.union1d(ham, spam)[::-1]
    return Cuts(cut, len(ham) - np.searchsorted(ham, cut), len(spam) - np.searchsorted(spam, cut))


def log_loss(probabilities: ArrayLike, is_spam: ArrayLike) -> float:
    probabilities = np.asarray(probabilities, np.float64)
    of_the_label = np.where(is_spam, probabilities, 1 - probabilities)
    return share(float(-np.log(np.maximum(of_the_label, _LEAST_PROBABILITY)).sum()), len(of_the_label))


def rate_interval(events: int, trials: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) two-sided 95% interval of a rate."""
    from scipy.special import betaincinv  # Not at the top: serving workers import this module.

    if not trials:
        return math.nan, math.nan
    low = betaincinv(events, trials - events + 1, 0.025) if events else 0.0
    high = betaincinv(events + 1, trials - events, 0.975) if events < trials else 1.0
    return float(low), float(high)


def calibration(probabilities: ArrayLike, is_spam: ArrayLike, bins: int = 10) -> list[CalibrationBin]:
    """The mail in bins of equal width by its probability. Empty bins are left out."""
    probabilities, is_spam = np.asarray(probabilities, np.float64), np.asarray(is_spam, bool)
    place = np.minimum((probabilities * bins).astype(int), bins - 1)
    members = (place == number for number in np.unique(place))
    return [
        CalibrationBin(int(rows.sum()), float(probabilities[rows].mean()), float(is_spam[rows].mean()))
        for rows in members
    ]


def is_doubted(probability: float, is_spam: bool) -> bool:
    return probability <= 1 - DOUBTED_FROM if is_spam else probability >= DOUBTED_FROM


def likely_mislabelled(model: Model, limit: int = 10) -> list[int]:
    """The rows of `model.held_out` whose labels it doubts: up to `limit` ham, then spam, worst first."""
    margins, is_spam = model.held_out.margins, model.held_out.is_spam
    rising = np.argsort(margins, kind="stable")
    worst = [*rising[~is_spam[rising]][::-1][:limit], *rising[is_spam[rising]][:limit]]
    return [int(row) for row in worst if is_doubted(model.probability(float(margins[row])), is_spam[row])]
