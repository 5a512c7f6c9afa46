"""Whether a new model may replace the active one.

A model has seen its own training mail, so both are judged by out-of-fold margins. Hard ham may rightly
cost some of the catch. Nor is it a fault that the active model is wrong about new mail: that is why one
retrains. Wrong labels show in that the new model cannot learn them either, or pays for them with the
mail that was known before.
"""

from collections.abc import Collection
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.labels import Label
from spamfilter.model import recipe
from spamfilter.model.model import STARTER_PATH, HeldOut, Ids, Model
from spamfilter.model.recipe import FEW_LABELS, MIN_PER_CLASS
from spamfilter.model.vectorise import buckets, tokenise
from spamfilter.training.corpus import Corpus, margins
from spamfilter.training.measures import roc_auc

_ENOUGH_TO_JUDGE = 500
# Real spam and real ham are both so varied that nothing is in most of one and hardly any of the other.
_MOST, _HARDLY_ANY = 0.85, 0.02
_SAMPLE, _NAMED = 300, 6

_Margins = NDArray[np.float64]
_Mask = NDArray[np.bool_]


class ModelRefused(TrainingError):
    def __init__(self, why: str) -> None:
        super().__init__(f"the active model stays, because {why}. `spamfilter train --force` overrides this")


def check_labels(corpus: Corpus, baseline: HeldOut | None = None, corrections: Collection[int] = ()) -> None:
    """The home cannot judge a first batch, or mail of a new kind, but the starter can."""
    if baseline:
        _check_relabelling(baseline, corpus)
    # Corrections are the mail that a filter gets wrong, so they look swapped to any filter.
    judged = np.array([*(baseline.ids.tolist() if baseline else ()), *corrections], np.uint64)
    new_mail = corpus.subset(~np.isin(corpus.ids, judged))
    if _starter_agrees(new_mail, ~new_mail.is_spam):
        raise ModelRefused("the new ham looks more like spam than the new spam does, as if they were swapped")


def _check_relabelling(baseline: HeldOut, corpus: Corpus) -> None:
    """Refuse to turn round the labels of much that the active model rests on, unless that puts them right."""
    _, old_rows, rows = np.intersect1d(baseline.ids, corpus.ids, return_indices=True)
    turned = corpus.subset(rows[baseline.is_spam[old_rows] != corpus.is_spam[rows]])
    for label, was_spam in ((Label.HAM, False), (Label.SPAM, True)):
        count, known = (turned.is_spam != was_spam).sum(), (baseline.is_spam == was_spam).sum()
        if count > max(FEW_LABELS, recipe.MOST_RELABELLED * known) and not _starter_agrees(
            turned, turned.is_spam
        ):
            raise ModelRefused(
                f"{count:,} of the {known:,} messages that it learned as {label} now have "
                "the other label, as if ham and spam were swapped"
            )


def check_model(
    active: Model, baseline: HeldOut, new: Model, corpus: Corpus, corrections: Collection[int], ignored: Ids
) -> None:
    """`new` was fitted on `corpus`, and `baseline` is the active model's mail out of fold."""
    baseline = baseline.without(np.union1d(active.doubted, ignored))
    _, old_rows, rows = np.intersect1d(baseline.ids, corpus.ids, return_indices=True)
    same_label = baseline.is_spam[old_rows] == corpus.is_spam[rows]
    old_rows, rows = old_rows[same_label], rows[same_label]
    is_spam = corpus.is_spam[rows]
    known = np.bincount(is_spam, minlength=2)
    if known.min() < FEW_LABELS:
        return
    before = 1 - roc_auc(baseline.margins[old_rows], is_spam)
    after = 1 - roc_auc(new.held_out.margins[rows], is_spam)
    same_method = new.settings._replace(target=active.settings.target) == active.settings
    allowance = (
        recipe.MISRANKING_ALLOWED if same_method else recipe.MISRANKING_ALLOWED_NEW_METHOD
    ) + 1 / known.min()
    harmed = after > recipe.MISRANKING_GROWTH * before + allowance

    if comparable := _can_score(active, corpus):
        fresh = ~np.isin(corpus.ids, np.union1d(active.doubted, ignored))
        fresh[rows] = False
        corrected = fresh & np.isin(corpus.ids, np.fromiter(corrections, np.uint64))
        if corrected.sum() <= recipe.CORRECTIONS_EXCUSED * len(rows):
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


def lower_catch(active: Model, baseline: HeldOut | None, new: Model, corpus: Corpus) -> str | None:
    """How the new model catches clearly less of the same spam, if it does so and saves no ham by it."""
    known = baseline or HeldOut(np.empty(0), np.empty(0, bool), np.empty(0, np.uint64))
    _, old_rows, rows = np.intersect1d(known.ids, corpus.ids, return_indices=True)
    old_margins = np.full(len(corpus), np.nan)
    old_margins[rows] = known.margins[old_rows]
    # On later mail the active model has the advantage of all its training mail, while the new one is judged
    # by its folds. So that mail counts only if it is most of what there is.
    if 2 * len(rows) < len(corpus) and _can_score(active, corpus):
        is_new = ~np.isin(corpus.ids, active.fitted_on)
        old_margins[is_new] = margins(active, corpus.subset(is_new))
    counted = ~np.isnan(old_margins) & ~np.isin(corpus.ids, new.doubted)
    ham, spam = counted & ~corpus.is_spam, counted & corpus.is_spam
    before, after = (
        (scores > model.thresholds.spam) & ~np.isin(corpus.ids, corpus.in_other_scripts(model.scripts))
        for model, scores in ((active, old_margins), (new, new.held_out.margins))
    )
    # The first is two standard deviations of McNemar's test.
    by_chance = max(2 * np.sqrt((before != after)[spam].sum()), recipe.LOWER_CATCH * before[spam].sum())
    if before[ham].sum() > after[ham].sum() or before[spam].sum() - after[spam].sum() <= by_chance:
        return None
    return f"it catches {before[spam].mean():.0%} of this spam, and the new one only {after[spam].mean():.0%}"


def _can_score(model: Model, corpus: Corpus) -> bool:
    return corpus.features == model.features._replace(recipe=corpus.features.recipe)


def _starter_agrees(mail: Corpus, is_spam: _Mask) -> bool:
    """Whether it clearly ranks the mail as these labels do."""
    starter = Model.load(STARTER_PATH)
    if mail.features.bits != starter.features.bits or np.bincount(is_spam, minlength=2).min() <= FEW_LABELS:
        return False
    rows = np.arange(0, len(mail), 1 + len(mail) // _ENOUGH_TO_JUDGE)
    scores, is_spam = margins(starter, mail.subset(rows)), is_spam[rows]
    # Mail that it knows nothing of can fall in any order, but not far apart.
    return (
        roc_auc(scores, is_spam) >= recipe.CLEAR_AUC
        and scores[is_spam].mean() - scores[~is_spam].mean() > recipe.CLEAR_GAP
    )


def warn_of_lower_catch(active: Model, new: Model) -> list[str]:
    """For a model that was asked for, or that saves some ham. A few wrong corrections can cause it."""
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
    learnable = roc_auc(fresh.margins, fresh.is_spam) > recipe.LEARNABLE_AUC
    for label, other, share, rows in (
        (Label.SPAM, Label.HAM, recipe.MOST_ODD_SPAM, fresh.is_spam),
        (Label.HAM, Label.SPAM, recipe.MOST_ODD_HAM, ~fresh.is_spam),
    ):
        odd, most = odd_to_active[rows].sum(), share * rows.sum()
        if odd <= most or odd_to_active.sum() <= FEW_LABELS or (label == Label.HAM and learnable):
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


def giveaways(corpus: Corpus) -> list[str]:
    """Warnings of words or facts that show how a class was collected, which live mail will not have."""
    shares = np.zeros((2, 2**corpus.features.bits), np.float32)
    for is_spam in (False, True):
        rows = np.flatnonzero(corpus.is_spam == is_spam)
        if len(rows) < MIN_PER_CLASS:
            return []
        for row in (sample := rows[:: 1 + len(rows) // _SAMPLE]):
            shares[int(is_spam), corpus.examples[row].vector.indices] += 1 / len(sample)
    warnings = []
    for row, (label, other) in enumerate(permutations(Label)):
        own, rest = shares[row], shares[1 - row]
        names: dict[str, None] = {}
        for specimen in corpus.specimens.get(label, ()):
            tokens = tokenise(specimen, corpus.features)
            named = [*tokens.signs, *tokens.facts, *tokens.words.decode(errors="replace").split()]
            found = zip(named, buckets(tokens, corpus.features), strict=False)
            names |= {
                name: None for name, bucket in found if own[bucket] >= _MOST and rest[bucket] <= _HARDLY_ANY
            }
        if listed := ", ".join(list(names)[:_NAMED]):
            warnings.append(
                f"Warning: nearly all of the {label} and hardly any {other} has {listed}. "
                "If a wrapper, an export or another tool put that there, live mail will not be told apart "
                "as well as these figures say."
            )
    return warnings
