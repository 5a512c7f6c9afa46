"""Whether a new model may replace the active one.

A model has seen its own training mail, so both are judged by out-of-fold margins. Thresholds play no part,
because hard ham rightly raises them. Nor is it a fault that the active model is wrong about new mail: that is
why one retrains. Wrong labels show in that the new model cannot learn them either, or pays for them with the
mail that was known before.
"""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.labels import Label
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.model.tuning import HeldOut
from spamfilter.training.corpus import Corpus, margins
from spamfilter.training.measures import roc_auc

# So few odd labels are no pattern.
_FEW = 5
_MOST_RELABELLED = 0.2
# Of new mail, the share that may pass for the other class. Honest ham often does, honest spam hardly ever.
_MOST_ODD = {Label.HAM: 0.5, Label.SPAM: 0.15}
# Corrections contradict the model by their nature, so they count as odd only past this share of the mail.
_MOST_EXCUSED = 0.1
# Misranking on known mail may grow by this factor plus this allowance, or the second if the method changes.
_GROWTH, _ALLOWANCE, _NEW_METHOD_ALLOWANCE = 2.5, 0.003, 0.03
_LEARNABLE_AUC = 0.8
_CLEAR_AUC, _CLEAR_GAP = 0.65, 0.15
_ENOUGH_TO_DOUBT = 500

_Margins = NDArray[np.float64]
_Mask = NDArray[np.bool_]


class ModelRefused(TrainingError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the active model stays, because {why}. `spamfilter train --force` overrides this")


def labels(baseline: HeldOut, corpus: Corpus) -> None:
    """Refuse to turn round the labels of much that the active model rests on, unless that puts them right."""
    _, old_rows, rows = np.intersect1d(baseline.ids, corpus.ids, return_indices=True)
    turned = corpus.subset(rows[baseline.is_spam[old_rows] != corpus.is_spam[rows]])
    for label, was_spam in ((Label.HAM, False), (Label.SPAM, True)):
        count, known = (turned.is_spam != was_spam).sum(), (baseline.is_spam == was_spam).sum()
        if count > max(_FEW, _MOST_RELABELLED * known) and not _starter_agrees(turned, turned.is_spam):
            raise ModelRefused(
                f"{count:,} of the {known:,} messages that it learned as {label} now have "
                "the other label, as if ham and spam were swapped"
            )


def model(active: Model, baseline: HeldOut, new: Model, corpus: Corpus, corrections: Collection[int]) -> None:
    """`new` was fitted on `corpus`, and `baseline` is the active model's mail out of fold."""
    _, old_rows, rows = np.intersect1d(baseline.ids, corpus.ids, return_indices=True)
    same_label = baseline.is_spam[old_rows] == corpus.is_spam[rows]
    old_rows, rows = old_rows[same_label], rows[same_label]
    is_spam = corpus.is_spam[rows]
    known = np.bincount(is_spam, minlength=2)
    if known.min() < _FEW:
        return
    before = 1 - roc_auc(baseline.margins[old_rows], is_spam)
    after = 1 - roc_auc(new.held_out.margins[rows], is_spam)
    same_method = new.settings._replace(target=active.settings.target) == active.settings
    allowance = (_ALLOWANCE if same_method else _NEW_METHOD_ALLOWANCE) + 1 / known.min()
    harmed = after > _GROWTH * before + allowance

    comparable = corpus.features == active.features._replace(recipe=corpus.features.recipe)
    if comparable:
        fresh = np.ones(len(corpus), bool)
        fresh[rows] = False
        corrected = fresh & np.isin(corpus.ids, np.fromiter(corrections, np.uint64))
        if corrected.sum() <= _MOST_EXCUSED * len(rows):
            fresh &= ~corrected
        _check_new_mail(
            _passes_for_other(margins(active, corpus.subset(fresh)), corpus.is_spam[fresh], baseline),
            _part(new.held_out, fresh),
            _part(new.held_out, rows),
            harmed,
        )
    # Folds are blocks of time. Known mail that is far outnumbered falls into one, and is then judged by a
    # model that saw none of its kind, so harm to it proves nothing by itself.
    outnumbered = (2 * known < np.bincount(corpus.is_spam)).any()
    if harmed and not (outnumbered and comparable):
        raise ModelRefused(
            f"the new one is worse on the mail that both know: it puts {after:.2%} of ham-spam pairs "
            f"in the wrong order, against {before:.2%}"
        )


def not_swapped(new_mail: Corpus) -> None:
    """The home cannot judge a first batch, or mail of a new kind. The starter can."""
    if _starter_agrees(new_mail, ~new_mail.is_spam):
        raise ModelRefused("the new ham looks more like spam than the new spam does, as if they were swapped")


def _starter_agrees(mail: Corpus, is_spam: _Mask) -> bool:
    """Whether it clearly ranks the mail as these labels do."""
    starter = Model.load(STARTER_PATH)
    if mail.features.bits != starter.features.bits or np.bincount(is_spam, minlength=2).min() <= _FEW:
        return False
    rows = np.arange(0, len(mail), 1 + len(mail) // _ENOUGH_TO_DOUBT)
    scores, is_spam = margins(starter, mail.subset(rows)), is_spam[rows]
    # Mail that it knows nothing of can fall in any order, but not far apart.
    return (
        roc_auc(scores, is_spam) >= _CLEAR_AUC
        and scores[is_spam].mean() - scores[~is_spam].mean() > _CLEAR_GAP
    )


def catch_doubts(active: Model, new: Model) -> list[str]:
    """No refusal, since it errs on the side of ham. But a few mislabelled ham are enough to cause it."""
    before, after = (
        np.mean(m.held_out.margins[m.held_out.is_spam] > m.thresholds.spam) for m in (active, new)
    )
    if active.is_starter or not after < before / 2:
        return []
    return [
        f"Warning: the new model catches {after:.0%} of spam, and the last caught {before:.0%}. "
        "`spamfilter models rollback` brings that one back."
    ]


def _check_new_mail(odd_to_active: _Mask, fresh: HeldOut, known: HeldOut, harmed: bool) -> None:
    """`fresh` and `known` are the new and the old mail, by the new model's margins."""
    odd_to_new = _passes_for_other(fresh.margins, fresh.is_spam, known)
    learnable = roc_auc(fresh.margins, fresh.is_spam) > _LEARNABLE_AUC
    for label, other, rows in (
        (Label.SPAM, Label.HAM, fresh.is_spam),
        (Label.HAM, Label.SPAM, ~fresh.is_spam),
    ):
        odd, most = odd_to_active[rows].sum(), _MOST_ODD[label] * rows.sum()
        if odd <= most or odd_to_active.sum() <= _FEW or (label == Label.HAM and learnable):
            continue
        if harmed or odd_to_new[rows].sum() > most:
            raise ModelRefused(
                f"{odd:,} of the {rows.sum():,} new messages labelled {label} look like the home's usual "
                f"{other}, as if they were mislabelled or the folders swapped"
            )


def _part(held_out: HeldOut, rows: _Mask | NDArray[np.intp]) -> HeldOut:
    return HeldOut._make(column[rows] for column in held_out)


def _passes_for_other(scores: _Margins, is_spam: _Mask, usual: HeldOut) -> _Mask:
    """Not merely misjudged, but past the first quarter of the other class."""
    like_ham = scores <= np.quantile(usual.margins[~usual.is_spam], 0.75)
    like_spam = scores >= np.quantile(usual.margins[usual.is_spam], 0.25)
    return np.where(is_spam, like_ham, like_spam)
