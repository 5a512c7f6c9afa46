"""Whether a new model may replace the active one.

A model has seen its own training mail, so the two are compared by their out-of-fold margins, on the mail that
both were trained on. New mail that is merely hard leaves that ranking alone; wrong labels damage it. The
thresholds are left out of it, because hard ham rightly raises them.
"""

from collections.abc import Mapping

import numpy as np

from spamfilter.errors import TrainingError
from spamfilter.labels import Label
from spamfilter.scoring.model import HeldOut, Model
from spamfilter.training.corpus import Corpus, margins
from spamfilter.training.metrics import roc_auc

_MOST_RELABELLED = 0.2
_FEW = 5
_SWAPPED_AUC = 0.25


class ModelRefused(TrainingError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"the active model stays: {why}. If the labels are right, use `spamfilter train --force`"
        )


def labels(baseline: HeldOut | None, wanted: Mapping[int, Label]) -> None:
    """Refuse to turn round the labels of much of the mail that the active model rests on."""
    if baseline is None:
        return
    for label, rows in ((Label.HAM, ~baseline.is_spam), (Label.SPAM, baseline.is_spam)):
        ids = baseline.ids[rows].tolist()
        turned = sum(wanted.get(short_id, label) != label for short_id in ids)
        if turned > max(_FEW, _MOST_RELABELLED * len(ids)):
            raise ModelRefused(
                f"{turned:,} of the {len(ids):,} messages that it learned as {label} now have the other label, "
                "as if ham and spam were swapped"
            )


def model(active: Model, baseline: HeldOut, new: Model, corpus: Corpus) -> None:
    _, old_rows, new_rows = np.intersect1d(baseline.ids, new.held_out.ids, return_indices=True)
    is_spam = baseline.is_spam[old_rows]
    before = 1 - roc_auc(baseline.margins[old_rows], is_spam)
    after = 1 - roc_auc(new.held_out.margins[new_rows], is_spam)
    if after > 2 * before + 0.01:
        raise ModelRefused(
            f"the new one misranks {after:.2%} of pairs of known ham and spam, up from {before:.2%}"
        )


def starter_doubts(starter: Model, corpus: Corpus) -> list[str]:
    if (
        corpus.features != starter.features
        or roc_auc(margins(starter, corpus), corpus.is_spam) > _SWAPPED_AUC
    ):
        return []
    return ["Warning: the starter model finds this ham more like spam than this spam. Are the two swapped?"]
