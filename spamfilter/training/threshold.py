"""The threshold rule: from held-out margins to thresholds at which ham is rarely lost."""

import math
from bisect import bisect
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamfilter.errors import TrainingError
from spamfilter.model import recipe
from spamfilter.model.model import Calibration, HeldOut, Ids, Model, Thresholds
from spamfilter.model.recipe import CONFIDENCE, MIN_PER_CLASS
from spamfilter.model.settings import Settings, Target
from spamfilter.training.corpus import Corpus, margins
from spamfilter.training.doubting import excused_ham, is_untidy

Margins = NDArray[np.float64]
Mask = NDArray[np.bool_]


def choose_thresholds(
    held_out: HeldOut, target: Target, independent_ham: int, svm_scale: bool, doubted: Ids | None = None
) -> Thresholds:
    """Spam lies above both an order statistic and a floor. Neither falls as the target tightens."""
    trusted = held_out if doubted is None else held_out.without(doubted)
    ham, spam = by_class(trusted.margins, trusted.is_spam)
    zero, unit = (0.0, 1.0) if svm_scale else _scale_of(ham, spam)
    is_cut_short = len(ham) < (~held_out.is_spam).sum()
    highest = _estimated_highest(ham) if is_cut_short else ham[-3:]
    floor = _floor((highest - zero) / unit, len(spam), independent_ham, target.max_ham_loss)
    above = _ham_above(independent_ham, target.max_ham_loss, svm_scale)
    cut = max(float(ham[-1 - above]), zero + unit * floor)
    if is_cut_short and not svm_scale:  # their ham reaches too far past the floor for that to make up for it
        cut = max(cut, float(highest[0]))
    if target.min_precision:
        cut = _raise_for_precision(cut, ham, spam, target.min_precision, spam_share(held_out, target))
    return Thresholds(zero + unit * recipe.UNSURE_FROM, cut)


def retune(model: Model, target: Target, fresh: Corpus | None = None) -> Model:
    """The same weights with new thresholds: from the margins that the model keeps, or from fresh mail."""

    def by_the_rule(of: Model, target: Target) -> Thresholds:
        return choose_thresholds(
            of.held_out, target, of.independent_ham, of.settings.has_svm_scale, of.doubted
        )

    # The starter and earlier releases' models can be more careful than the rule, and then stay so.
    headroom = max(model.thresholds.spam - by_the_rule(model, model.settings.target).spam, 0)
    thresholds = model.thresholds._replace(spam=by_the_rule(model, target).spam + headroom)
    if fresh is not None:
        require_enough(fresh.is_spam)
        held_out = HeldOut(margins(model, fresh), fresh.is_spam, fresh.ids)
        is_doubted = doubt(fresh, held_out.margins, model.settings, np.zeros(len(fresh), bool))
        model = replace(
            model,
            held_out=held_out,
            doubted=fresh.ids[is_doubted],
            calibration=calibrate(held_out.without(fresh.ids[is_doubted])),
            independent_ham=fresh.subset(~is_doubted).independent_ham,
            in_other_scripts=fresh.in_other_scripts(model.scripts),
            is_starter=False,
        )
        # Fresh ham that is too little to prove the target is no reason to be less careful than before.
        least = -math.inf if model.independent_ham >= ham_to_prove(target.max_ham_loss) else thresholds.spam
        unsure, spam = by_the_rule(model, target)
        thresholds = Thresholds(unsure, max(spam, least))
    return replace(model, settings=model.settings._replace(target=target), thresholds=thresholds)


def doubt(held: Corpus, margins: Margins, settings: Settings, left_out: Mask) -> Mask:
    """Which of the held-out mail plays no part in the rule: what the fit left out, and more ham like spam."""
    # Only the linear SVM's margins can show more: naive Bayes, for one, gives honest ham those of spam.
    if not (settings.has_svm_scale and (left_out.any() or is_untidy(held, margins))):
        return left_out
    return left_out | excused_ham(held, margins, left_out)


def _ham_above(ham: int, rate: float, svm_scale: bool) -> int:
    """How many of the held-out ham may lie above the threshold."""
    if ham >= ham_to_prove(recipe.DEFAULT_HAM_LOSS):
        return max(allowed_losses(ham, rate), 0)
    # No threshold could prove the default target, so a few outliers need not cost the catch.
    per_outlier = recipe.HAM_PER_OUTLIER if svm_scale else 1 / recipe.DEFAULT_HAM_LOSS
    outliers = int(ham / per_outlier * min(rate / recipe.DEFAULT_HAM_LOSS, 1))
    return max(allowed_losses(ham, rate), outliers)


def _estimated_highest(ham: Margins) -> Margins:
    """Where the fourth highest would lie in an exponential tail.

    The true ones are not known: doubting takes away the highest honest ham too, and leaves some spam.
    """
    lower, upper = np.quantile(ham, [0.8, 0.95])
    return np.array([upper + (upper - lower) * math.log(max(0.05 * len(ham) / 4, 1), 4)])


def _floor(highest: Margins, spam: int, ham: int, rate: float) -> float:
    """On the linear SVM's scale. recipe.py gives the reason for each term."""
    highest_ham = float(highest.clip(*recipe.FLOOR_FOLLOWS_HAM).mean())
    lopsided = math.log(max(spam / ham, 1)) * min(math.sqrt(recipe.HAM_TO_REJECT / ham), 1)
    floor = (
        (recipe.FLOOR + highest_ham) / 2
        + min(recipe.FLOOR_FOR_LITTLE_HAM / math.sqrt(ham), recipe.MOST_FOR_LITTLE_HAM)
        + recipe.FLOOR_FOR_MUCH_SPAM * lopsided
        + recipe.FLOOR_PER_TENFOLD * math.log10(recipe.DEFAULT_HAM_LOSS / rate)
    )
    return max(floor, recipe.LOWEST_FLOOR)


def _scale_of(ham: Margins, spam: Margins) -> tuple[float, float]:
    """Where another classifier's margins have the linear SVM's 0, and how long its 1 is among them."""
    span = max(float(np.median(spam) - np.median(ham)), float(np.r_[ham, spam].std()), 1e-6)
    unit = span / (recipe.USUAL_SPAM - recipe.USUAL_HAM)
    return float(np.median(ham)) - unit * recipe.USUAL_HAM, unit


def _raise_for_precision(cut: float, ham: Margins, spam: Margins, wanted: float, share: float) -> float:
    """The lowest threshold from `cut` up that is precise enough. Above all the ham, every one is."""
    cuts = np.concatenate([[cut], ham[ham > cut]])
    lost = (1 - share) * (1 - np.searchsorted(ham, cuts, side="right") / len(ham))
    caught = share * (1 - np.searchsorted(spam, cuts, side="right") / len(spam))
    return float(cuts[np.argmax(caught >= wanted * (caught + lost))])


def by_class(margins: ArrayLike, is_spam: ArrayLike) -> tuple[Margins, Margins]:
    """The margins of the ham and of the spam, each sorted."""
    margins, is_spam = np.asarray(margins, np.float64), np.asarray(is_spam, bool)
    return np.sort(margins[~is_spam]), np.sort(margins[is_spam])


def lacking(ham: int, spam: int, spam_per_ham: float = recipe.SPAM_PER_HAM) -> str | None:
    """Why this much mail cannot give a home a careful model, if it cannot. This is the one rule for that."""
    least_ham = max(MIN_PER_CLASS, min(math.ceil(spam / spam_per_ham), recipe.HAM_TO_REJECT))
    short = {"ham": least_ham - ham, "spam": MIN_PER_CLASS - spam}
    if not (more := [f"{count} more {name}" for name, count in short.items() if count > 0]):
        return None
    needs = (
        f"{MIN_PER_CLASS} of each" if least_ham == MIN_PER_CLASS else f"{least_ham} ham beside so much spam"
    )
    return (
        f"too little mail: {ham:,} ham and {spam:,} spam, not counting duplicates. "
        f"A model needs {needs}, so add {' and '.join(more)}"
    )


def require_enough(is_spam: NDArray[np.bool_]) -> None:
    if reason := lacking(int((~is_spam).sum()), int(is_spam.sum()), math.inf):
        raise TrainingError(reason)


def _binomial_cdf(most: int, trials: int, rate: float) -> NDArray[np.float64]:
    """P(X <= k) for every k up to `most`. The page needs this, and SciPy would add 20 MB to its worker."""
    k = np.arange(most + 1)
    log_choices = np.concatenate([[0.0], np.cumsum(np.log((trials - k[:-1]) / k[1:]))])
    return np.cumsum(np.exp(log_choices + k * math.log(rate) + (trials - k) * math.log1p(-rate)))


def allowed_losses(ham: int, rate: float) -> int:
    """The most held-out ham that may lie above the threshold with `rate` still proved; -1 if it cannot be.

    This is the Neyman-Pearson order statistic of Tong, Feng and Li (2018).
    """
    return int((_binomial_cdf(int(ham * rate), ham, rate) <= 1 - CONFIDENCE).sum()) - 1


def upper_bound(lost: int, ham: int) -> float:
    """The one-sided Clopper-Pearson bound on the share of ham that is lost."""
    steps = range(10**12)
    return (
        bisect(steps, False, 1, key=lambda n: _binomial_cdf(lost, ham, n / 1e12)[-1] <= 1 - CONFIDENCE) / 1e12
    )


def ham_to_prove(rate: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-rate))


def spam_share(held_out: HeldOut, target: Target) -> float:
    return target.spam_share or float(held_out.is_spam.mean())


def calibrate(held_out: HeldOut) -> Calibration:
    """Platt scaling: a logistic curve from held-out margins to the probability of spam."""
    from sklearn.linear_model import LogisticRegression

    margins, is_spam, _ = held_out
    # Platt's softened labels keep the curve finite when the classes do not overlap.
    wanted = np.where(is_spam, (is_spam.sum() + 1) / (is_spam.sum() + 2), 1 / ((~is_spam).sum() + 2))
    centre, spread = margins.mean(), margins.std() or 1.0
    twice, labels = np.tile((margins - centre) / spread, 2)[:, None], np.repeat([1, 0], len(margins))
    curve = LogisticRegression(C=1e6, tol=1e-8).fit(twice, labels, np.r_[wanted, 1 - wanted])
    slope = max(curve.coef_[0, 0], 0.0) / spread
    return Calibration(float(slope), float(curve.intercept_[0] - slope * centre))
