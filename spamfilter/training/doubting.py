"""Which labels are probably wrong, as every inbox holds some spam and many a Junk folder some ham.

Spam that lies among the ham scores like other spam when it is held out. So half of it lies above the median
spam, where honest ham hardly ever does, and twice that count estimates how much there is. The same holds the
other way round. Only weak labels are ever doubted, and each basis is counted apart.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.labels import Basis
from spamfilter.model import recipe
from spamfilter.training.corpus import Corpus, Rows

_Margins = NDArray[np.float64]
_Mask = NDArray[np.bool_]


class _Group(NamedTuple):
    """The mail of one label and one weak basis. Its margins are turned so that higher is more wrong."""

    is_spam: bool
    rows: Rows  # the worst first
    margins: _Margins
    others: _Margins  # of the mail that wrongly labelled members would be like, sorted
    halfway: float  # between the medians of the two classes
    wrong_share: float  # of the labels at a margin, from which all of them are left out of the fit

    @property
    def odd(self) -> int:
        return int((self.margins > np.median(self.others)).sum())

    def expected_above(self, margins: _Margins | float) -> _Margins:
        """How many wrongly labelled members."""
        return np.asarray(2 * self.odd * (1 - self.others.searchsorted(margins) / len(self.others)))


def is_untidy(corpus: Corpus, margins: _Margins) -> bool:
    """One odd message is no pattern, unless there is so little ham that it would set the threshold."""
    groups = list(_groups(corpus, margins))
    ham, spam = (sum(each.odd for each in groups if each.is_spam == is_spam) for is_spam in (False, True))
    return spam > 1 or ham > min(int((~corpus.is_spam).sum()) // recipe.HAM_PER_OUTLIER, 1)


def wrongly_labelled(corpus: Corpus, margins: _Margins) -> _Mask:
    """The mail to leave out of the fit: from the worst on, for as long as most of the labels are wrong."""
    wrong = np.zeros(len(corpus), bool)
    for group in _groups(corpus, margins):
        gain = group.expected_above(group.margins) - group.wrong_share * np.arange(1, len(group.rows) + 1)
        wrong[group.rows[: np.r_[0, gain[group.margins > group.halfway]].argmax()]] = True
    return wrong


def excused_ham(corpus: Corpus, margins: _Margins, left_out: _Mask) -> _Mask:
    """By a linear SVM's margins, the ham that must not set the threshold.

    Any spam that is left would raise it far, so two standard deviations more than expected are excused.
    """
    excused, least = np.zeros(len(corpus), bool), recipe.EXCUSED_FROM
    for group in _groups(corpus, margins):
        if not group.is_spam:
            above = group.rows[group.margins > least]
            expected = max(float(group.expected_above(least)), left_out[above].sum())
            excused[above[: round(expected + 2 * math.sqrt(expected))]] = True
    return excused


def _groups(corpus: Corpus, margins: _Margins) -> Iterator[_Group]:
    bases = np.array([each.basis for each in corpus.examples])
    for is_spam in (False, True):
        members, turned = corpus.is_spam == is_spam, -margins if is_spam else margins
        own, other = float(np.median(turned[members])), float(np.median(turned[~members]))
        if 2 * np.mean(turned[members] > other) > recipe.MOST_DOUBTED:
            continue  # the classes cannot be told apart, so nothing shows which labels are wrong
        moved = corpus.is_spam & (bases != Basis.LEFT_ALONE)
        for basis in (Basis.FILED, Basis.LEFT_ALONE):
            rows, others, share = np.flatnonzero(members & (bases == basis)), ~members, recipe.WRONG_SHARE
            if (
                basis is Basis.LEFT_ALONE
                and not is_spam
                and recipe.MIN_PER_CLASS <= moved.sum() < others.sum()
            ):
                # Spam that a filter let through is like the spam that users had to move: harder than most.
                others, share = moved, recipe.WRONG_SHARE_BESIDE_HARD_SPAM
            rows = rows[np.argsort(-turned[rows], kind="stable")]
            yield _Group(is_spam, rows, turned[rows], np.sort(turned[others]), (own + other) / 2, share)
