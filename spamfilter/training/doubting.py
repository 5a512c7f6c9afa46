"""Which labels are probably wrong, as every inbox holds some spam and many a Junk folder some ham.

Spam that lies among the ham scores like other spam when it is held out. So half of it lies above the median
spam, where honest ham hardly ever does, and twice that count estimates how much there is. The same holds the
other way round. Only weak labels are ever doubted, and each basis is counted apart.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spamfilter.labels import Basis
from spamfilter.model import recipe
from spamfilter.training.corpus import Corpus, Rows

_Margins = NDArray[np.float64]
_Mask = NDArray[np.bool_]


def is_untidy(corpus: Corpus, margins: _Margins) -> bool:
    """One odd message is no pattern, unless there is so little ham that it would set the threshold."""
    allowed = (min(int((~corpus.is_spam).sum()) // recipe.HAM_PER_OUTLIER, 1), 1)
    odd = np.zeros(2, int)
    for is_spam, _, count, _ in _odd_groups(corpus, margins):
        odd[int(is_spam)] += count
    return bool((odd > allowed).any())


def wrongly_labelled(corpus: Corpus, margins: _Margins) -> _Mask:
    """The mail to leave out of the fit: as many as are estimated, if they lie on the other class's side."""
    wrong = np.zeros(len(corpus), bool)
    for is_spam, rows, count, _ in _odd_groups(corpus, margins):
        worst = rows[: 2 * count]
        wrong[worst] = (-margins[worst] if is_spam else margins[worst]) > recipe.LEFT_OUT_FROM
    return wrong


def excused_ham(corpus: Corpus, margins: _Margins, least: float) -> _Mask:
    """The ham above the margin `least` that must not set the threshold.

    Any spam that is left would raise it far, so two standard deviations more than expected are excused.
    """
    excused = np.zeros(len(corpus), bool)
    for is_spam, rows, count, others in _odd_groups(corpus, margins):
        expected = 2 * count * np.mean(others > least)
        worst = rows[: round(expected + 2 * math.sqrt(expected))]
        excused[worst] = (margins[worst] > least) & (not is_spam)
    return excused


def _odd_groups(corpus: Corpus, margins: _Margins) -> Iterator[tuple[bool, Rows, int, _Margins]]:
    """For each label and weak basis: its rows, worst first, and how many are past the others' median."""
    bases = np.array([each.basis for each in corpus.examples])
    for is_spam in (False, True):
        members, wrongness = corpus.is_spam == is_spam, -margins if is_spam else margins
        if 2 * np.mean(wrongness[members] > np.median(wrongness[~members])) > recipe.MOST_DOUBTED:
            continue  # the classes cannot be told apart, so nothing shows which labels are wrong
        for basis in (Basis.FILED, Basis.LEFT_ALONE):
            rows, others = np.flatnonzero(members & (bases == basis)), ~members
            # Spam that a filter let through is like the spam that users had to move, and harder than most.
            moved = others & (bases != Basis.LEFT_ALONE)
            if basis is Basis.LEFT_ALONE and not is_spam and moved.sum() >= recipe.MIN_PER_CLASS:
                others = moved
            count = int((wrongness[rows] > np.median(wrongness[others])).sum())
            yield is_spam, rows[np.argsort(-wrongness[rows], kind="stable")], count, margins[others]
