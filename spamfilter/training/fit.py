"""From a corpus to a model: score every message out of fold, tune on that, then fit on all."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.parallel import map_in_order
from spamfilter.scoring.lone_spam import LoneSpam
from spamfilter.scoring.model import HeldOut, Model, Scorer
from spamfilter.scoring.settings import Settings
from spamfilter.sources.item import Mail
from spamfilter.training.background import background_ham
from spamfilter.training.calibration import calibrate
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Corpus, Progress, Rows, collect, margins_of
from spamfilter.training.folds import assign_folds, ham_breadth
from spamfilter.training.threshold import check_target, choose_thresholds, footing_of, require_enough
from spamfilter.training.weights import fit_scorer, tally

_NO_FOLD = -1
_WORTH_FORKING = 500
_MOST_LONE_SPAM = 2000  # each spam verdict is compared with them all


def gather(
    mails: Iterable[Mail], settings: Settings, jobs: int | None = None, progress: Progress | None = None
) -> Corpus:
    """The corpus to fit. Importing scikit-learn takes a second, which is spent while the workers read."""
    warm_up = partial(make_estimator, settings.classifier, settings.params)
    return collect(mails, settings.features, jobs, progress, warm_up)


def fit(
    corpus: Corpus,
    settings: Settings,
    jobs: int | None = None,
    progress: Progress | None = None,
    folds: Rows | None = None,
    previous: Model | None = None,
) -> Model:
    """`previous` is the model that this one is to replace."""
    require_enough(corpus.is_spam)
    check_target(settings.target)
    make_estimator(settings.classifier, settings.params)  # fails early, and is imported once for all workers
    fold_of = assign_folds(corpus) if folds is None else folds

    background = (
        background_ham(settings.features) if CLASSIFIERS[settings.classifier].background_weight else ()
    )
    counts = tally([*corpus.examples, *background], settings)

    def fit_without(fold: int) -> Scorer | NDArray[np.float64]:
        held, rest = (corpus.subset(rows).examples for rows in (fold_of == fold, fold_of != fold))
        scorer = fit_scorer(rest, background, counts - tally(held, settings), settings)
        return scorer if fold == _NO_FOLD else margins_of(scorer, held)

    margins = np.zeros(len(corpus))
    tasks = [_NO_FOLD, *np.unique(fold_of).tolist()]
    outcomes = map_in_order(fit_without, tasks, jobs if len(corpus) >= _WORTH_FORKING else 1)
    for done, (fold, outcome) in enumerate(zip(tasks, outcomes, strict=True), 1):
        if isinstance(outcome, np.ndarray):
            margins[fold_of == fold] = outcome
        else:
            scorer = outcome
        if progress:
            progress(f"Fitted {done} of {len(tasks)}")
    if not np.isfinite(margins).all():
        raise TrainingError(f"{settings.classifier} gives no finite margins with these parameters")
    held_out = HeldOut(margins, corpus.is_spam, corpus.ids)
    footing = footing_of(ham_breadth(corpus), int(corpus.is_spam.sum()))
    thresholds = choose_thresholds(held_out, settings, footing)
    lone_spam = _lone_spam(corpus, margins, scorer, thresholds.spam, previous)
    scripts = frozenset().union(*(example.scripts for example in corpus.examples if not example.is_spam))
    # Spam in any other script will be `unsure`, so it must not count as caught.
    unfamiliar = np.array([not example.scripts <= scripts for example in corpus.examples])
    held_out = held_out._replace(margins=np.where(unfamiliar, margins.clip(max=thresholds.leaning), margins))
    calibration = calibrate(held_out)
    return Model(settings, scorer, thresholds, calibration, held_out, corpus.ids, footing, scripts, lone_spam)


def _lone_spam(
    corpus: Corpus, held_margins: NDArray[np.float64], scorer: Scorer, cut: float, previous: Model | None
) -> LoneSpam:
    """The newest spam that was missed when it was held out."""
    rows = np.flatnonzero(corpus.is_spam & (held_margins <= cut))[-_MOST_LONE_SPAM:]
    vectors, unlifted = [corpus.examples[row].vector for row in rows], held_margins[rows]
    if previous and previous.features == corpus.features:
        # The folds lack a third of the mail, so they lean less than the model did that the user corrected.
        before = np.subtract(
            previous.scorer.margins(vectors), list(map(previous.lone_spam.own_lift, vectors))
        )
        unlifted = np.maximum(unlifted, before)
    return LoneSpam.of(vectors, scorer.margins(vectors) - unlifted, corpus.features.bits)
