"""Measures of how well a model tells spam from ham. A measure that the mail cannot give is NaN."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamfilter.labels import Label, Verdict
from spamfilter.model.model import Model
from spamfilter.training.threshold import by_class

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


def doubted_rows(model: Model) -> list[int]:
    """The rows of `model.held_out` whose labels the fit did not trust: ham and then spam, worst first."""
    margins, is_spam, ids = model.held_out
    order = np.lexsort((np.where(is_spam, margins, -margins), is_spam))
    rows: list[int] = order[np.isin(ids[order], model.doubted)].tolist()
    return rows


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


class Measures:
    """Only the verdict `spam` counts as positive: unsure mail is delivered. The attributes are the JSON."""

    def __init__(self, model: Model, margins: Floats, is_spam: Flags, verdicts: Iterable[Verdict]) -> None:
        from scipy.stats import binomtest  # not at the top: the page imports this module
        from sklearn.metrics import log_loss

        self.ham, self.spam = ham, spam = int((~is_spam).sum()), int(is_spam.sum())
        counts = Counter(zip(is_spam.tolist(), verdicts, strict=True))
        self.confusion = {label: {v: counts[label is Label.SPAM, v] for v in Verdict} for label in Label}
        lost, caught = counts[False, Verdict.SPAM], counts[True, Verdict.SPAM]
        self.ham_lost, self.spam_missed, errors = lost, spam - caught, lost + spam - caught
        self.accuracy, self.error_rate = _share(ham + spam - errors, ham + spam), _share(errors, ham + spam)
        self.precision, self.recall = _share(caught, caught + lost), _share(caught, spam)
        self.specificity, self.false_positive_rate = _share(ham - lost, ham), _share(lost, ham)
        interval: Sequence[float] = binomtest(lost, ham).proportion_ci() if ham else [math.nan] * 2
        self.false_positive_low, self.false_positive_high = interval
        self.f1, self.jaccard = _share(2 * caught, 2 * caught + errors), _share(caught, caught + errors)
        self.log_loss = log_loss(is_spam, probabilities_of(model, margins), labels=[False, True])
        self.roc_auc = roc_auc(margins, is_spam)
        self.missed_at_1_in_1000 = missed_at(margins, is_spam, 0.001)
        self.missed_at_1_in_100 = missed_at(margins, is_spam, 0.01)

    def to_json(self) -> dict[str, object]:
        """NaN is not JSON."""
        return {name: value if value == value else None for name, value in vars(self).items()}

    def in_words(self) -> list[tuple[str, str, str]]:
        """The name, value and meaning of each measure."""
        lost, at_best = "ham called spam", "spam missed at the best cut for"
        if self.ham:
            lost += (
                f"; 95% interval {percent(self.false_positive_low)} to {percent(self.false_positive_high)}"
            )
        return [
            ("False-positive rate", percent(self.false_positive_rate), lost),
            ("Specificity", percent(self.specificity), "ham delivered"),
            ("Recall", percent(self.recall), "spam caught"),
            ("Precision", percent(self.precision), "spam verdicts that were right"),
            ("Accuracy", percent(self.accuracy), "all mail that went to the right place"),
            ("Error rate", percent(self.error_rate), "all mail that did not"),
            ("F1", decimal(self.f1), "harmonic mean of precision and recall"),
            ("Jaccard", decimal(self.jaccard), "spam caught, of all that is spam or was called so"),
            ("Log loss", decimal(self.log_loss), "of the probabilities; lower is better"),
            ("ROC AUC", decimal(self.roc_auc, 5), "chance that a spam outscores a ham"),
            ("Missed at 0.1%", percent(self.missed_at_1_in_1000), f"{at_best} 0.1% ham loss"),
            ("Missed at 1%", percent(self.missed_at_1_in_100), f"{at_best} 1% ham loss"),
        ]


def percent(rate: float, places: int = 2) -> str:
    """A rate as text. Rounding never passes off some errors as none."""
    if math.isnan(rate):
        return "n/a"
    while 0 < rate < 1 and round(100 * rate, places) in (0, 100):
        places += 1
    return f"{rate:.{places}%}"


def decimal(value: float, places: int = 4) -> str:
    return "n/a" if math.isnan(value) else f"{value:.{places}f}"


def probabilities_of(model: Model, margins: Floats) -> Floats:
    return np.array([model.calibration.probability(margin) for margin in margins.tolist()], np.float64)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
