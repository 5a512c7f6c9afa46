"""Every figure of a model on labelled mail, as numbers and in words. Spam is the positive class."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.labels import Label, Verdict
from spamfilter.scoring.model import Model
from spamfilter.training.metrics import log_loss, missed_at, rate_interval, roc_auc, share


class Measures(NamedTuple):
    """Only the verdict `spam` counts as positive: unsure mail is delivered."""

    ham: int
    spam: int
    confusion: dict[Label, dict[Verdict, int]]
    ham_lost: int
    spam_missed: int
    accuracy: float
    error_rate: float
    precision: float
    recall: float
    specificity: float
    false_positive_rate: float
    false_positive_low: float
    false_positive_high: float
    f1: float
    jaccard: float
    log_loss: float
    roc_auc: float
    missed_at_1_in_1000: float
    missed_at_1_in_100: float

    def to_json(self) -> dict[str, object]:
        return {
            name: None if isinstance(value, float) and math.isnan(value) else value
            for name, value in self._asdict().items()
        }

    def in_words(self) -> list[tuple[str, str, str]]:
        """The name, value and meaning of each measure."""
        lost = "ham called spam"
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
            (
                "Missed at 0.1%",
                percent(self.missed_at_1_in_1000),
                "spam missed at the best cut for 0.1% ham loss",
            ),
            ("Missed at 1%", percent(self.missed_at_1_in_100), "spam missed at the best cut for 1% ham loss"),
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


def probabilities_of(model: Model, margins: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([model.probability(margin) for margin in margins.tolist()], np.float64)


def measure(
    model: Model, margins: NDArray[np.float64], is_spam: NDArray[np.bool_], verdicts: Iterable[Verdict]
) -> Measures:
    counts = Counter(zip(is_spam.tolist(), verdicts, strict=True))
    confusion = {
        label: {verdict: counts[label is Label.SPAM, verdict] for verdict in Verdict} for label in Label
    }
    ham, spam = int((~is_spam).sum()), int(is_spam.sum())
    lost, caught = confusion[Label.HAM][Verdict.SPAM], confusion[Label.SPAM][Verdict.SPAM]
    errors = lost + spam - caught
    low, high = rate_interval(lost, ham)
    return Measures(
        ham=ham,
        spam=spam,
        confusion=confusion,
        ham_lost=lost,
        spam_missed=spam - caught,
        accuracy=share(ham + spam - errors, ham + spam),
        error_rate=share(errors, ham + spam),
        precision=share(caught, caught + lost),
        recall=share(caught, spam),
        specificity=share(ham - lost, ham),
        false_positive_rate=share(lost, ham),
        false_positive_low=low,
        false_positive_high=high,
        f1=share(2 * caught, 2 * caught + errors),
        jaccard=share(caught, caught + errors),
        log_loss=log_loss(probabilities_of(model, margins), is_spam),
        roc_auc=roc_auc(margins, is_spam),
        missed_at_1_in_1000=missed_at(margins, is_spam, 0.001),
        missed_at_1_in_100=missed_at(margins, is_spam, 0.01),
    )
