"""The tuner: thresholds from held-out margins, so that ham is rarely lost."""

import math
from bisect import bisect
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.model.model import Model
from spamfilter.model.recipe import RECIPE, Recipe
from spamfilter.model.settings import Target
from spamfilter.model.tuning import Calibration, Footing, HeldOut, Thresholds, by_class

CONFIDENCE = 0.95
MIN_PER_CLASS = 20
_ODD_HAM = 2
# However low the known ham lies, ham of an unknown kind lies near 0. And a mislabelled one says nothing.
_TOP_HAM, _LOWEST_FLOOR = (-0.1, 0.6), 0.1
_MOST_FOR_LITTLE_HAM = 0.5  # more would catch nothing
_DEEP_IN_SPAM = 0.25  # a threshold above such a ham would miss this share of spam
# The median margins of held-out mail under the linear SVM.
_USUAL_HAM, _USUAL_SPAM = -1.15, 0.9


def lacking(ham: int, spam: int) -> str | None:
    """Why this much mail cannot give a careful model, if it cannot."""
    counts = {"ham": ham, "spam": spam}
    more = [f"{MIN_PER_CLASS - count} more {name}" for name, count in counts.items() if count < MIN_PER_CLASS]
    if not more:
        return None
    return (
        f"too little mail: {ham:,} ham and {spam:,} spam, not counting duplicates. "
        f"A model needs {MIN_PER_CLASS} of each, so add {' and '.join(more)}"
    )


def require_enough(is_spam: NDArray[np.bool_]) -> None:
    if reason := lacking(int((~is_spam).sum()), int(is_spam.sum())):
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


def _excused_losses(ham: int, rate: float, odd: int) -> int:
    """As many as the rate expects and a few odd ones, but never so many that they disprove it."""
    most = min(int(ham * rate) + odd, ham - 1)
    return int((_binomial_cdf(most, ham, rate)[:most] < CONFIDENCE).sum())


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


def choose_thresholds(
    held_out: HeldOut, target: Target, footing: Footing, svm_scale: bool, recipe: Recipe = RECIPE
) -> Thresholds:
    ham, spam = by_class(*held_out[:2])
    lost, caution = allowed_losses(footing.ham, target.max_ham_loss), _for_little_ham(footing.ham, recipe)
    # Only on a known scale can the floor be trusted to take over from the odd ham.
    excused = _excused_losses(footing.ham, target.max_ham_loss, _ODD_HAM if svm_scale else 0)
    if lost < 0:  # no threshold can prove the target, so the floor has to keep it
        lost, caution = excused, max(caution, footing.caution)
    elif lost < (odd := int((ham > np.quantile(spam, _DEEP_IN_SPAM)).sum())) <= excused:
        lost = odd  # they are probably mislabelled, and still count in the bound
    zero, unit = _margin_scale(held_out, svm_scale)
    cut = max(
        float(ham[-1 - lost]), zero + unit * max(_floor(target, footing, recipe) + caution, _LOWEST_FLOOR)
    )
    if target.min_precision:
        cut = _raise_for_precision(cut, ham, spam, target.min_precision, spam_share(held_out, target))
    return Thresholds(zero + unit * recipe.unsure_from, cut)


def _floor(target: Target, footing: Footing, recipe: Recipe) -> float:
    """Each tenfold of the target is worth a third of a margin."""
    floor = recipe.floor if footing.top is None else (recipe.floor + footing.top) / 2
    return floor + math.log10(0.001 / target.max_ham_loss) / 3


def _for_little_ham(ham: int, recipe: Recipe) -> float:
    return min(recipe.floor_for_little_ham / math.sqrt(ham), _MOST_FOR_LITTLE_HAM)


def footing_of(held_out: HeldOut, breadth: int, svm_scale: bool) -> Footing:
    """`breadth` is how many independent ham the held-out ones are worth."""
    (ham, spam), (zero, unit) = by_class(*held_out[:2]), _margin_scale(held_out, svm_scale)
    lopsided = math.log(max(len(spam) / breadth, 1)) * min(math.sqrt(300 / breadth), 1)
    caution = _for_little_ham(breadth, RECIPE) + RECIPE.floor_for_much_spam * lopsided
    top = ((ham[-1 - _ODD_HAM :] - zero) / unit).clip(*_TOP_HAM).mean()
    return Footing(breadth, caution, float(top))


def _margin_scale(held_out: HeldOut, svm_scale: bool) -> tuple[float, float]:
    """Where this classifier's margins have the linear SVM's 0, and how long its 1 is among them."""
    if svm_scale:
        return 0.0, 1.0
    usual_ham, usual_spam = (float(np.median(each)) for each in by_class(*held_out[:2]))
    span = max(usual_spam - usual_ham, float(held_out.margins.std()), 1e-6)
    unit = span / (_USUAL_SPAM - _USUAL_HAM)
    return usual_ham - unit * _USUAL_HAM, unit


def _raise_for_precision(
    cut: float, ham: NDArray[np.float64], spam: NDArray[np.float64], wanted: float, share: float
) -> float:
    """The lowest threshold from `cut` up that is precise enough. Above all the ham, every one is."""
    cuts = np.concatenate([[cut], ham[ham > cut]])
    lost = (1 - share) * (1 - np.searchsorted(ham, cuts, side="right") / len(ham))
    caught = share * (1 - np.searchsorted(spam, cuts, side="right") / len(spam))
    return float(cuts[np.argmax(caught >= wanted * (caught + lost))])


def retune(model: Model, target: Target, fresh: HeldOut | None = None, ham_breadth: int = 0) -> Model:
    """The same weights with new thresholds: from the margins that the model keeps, or from fresh ones.

    Fresh mail that cannot prove the target is no reason to be less careful than before.
    """
    footing, settings, recipe = model.footing, model.settings, model.features.recipe
    if fresh:
        require_enough(fresh.is_spam)
        model = replace(model, held_out=fresh, calibration=calibrate(fresh), is_starter=False)
        footing = footing._replace(ham=ham_breadth, caution=0.0)
    if not footing.caution:
        zero, unit = _margin_scale(model.held_out, settings.has_svm_scale)
        caution = (model.thresholds.spam - zero) / unit - _floor(settings.target, footing, recipe)
        footing = footing._replace(caution=caution)
    thresholds = choose_thresholds(model.held_out, target, footing, settings.has_svm_scale, recipe)
    return replace(model, settings=settings._replace(target=target), thresholds=thresholds, footing=footing)


def calibrate(held_out: HeldOut) -> Calibration:
    from sklearn.linear_model import LogisticRegression

    margins, is_spam, _ = held_out
    # Platt's softened labels keep the curve finite when the classes do not overlap.
    wanted = np.where(is_spam, (is_spam.sum() + 1) / (is_spam.sum() + 2), 1 / ((~is_spam).sum() + 2))
    centre, spread = margins.mean(), margins.std() or 1.0
    twice, labels = np.tile((margins - centre) / spread, 2)[:, None], np.repeat([1, 0], len(margins))
    curve = LogisticRegression(C=1e6, tol=1e-8).fit(twice, labels, np.r_[wanted, 1 - wanted])
    slope = max(curve.coef_[0, 0], 0.0) / spread
    return Calibration(float(slope), float(curve.intercept_[0] - slope * centre))
