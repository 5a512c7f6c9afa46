"""From labelled mail to a model. Homes, model files, the estimators and the starter are all made here."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import TrainingError
from spamfilter.model.likeness import LoneSpam, checksum
from spamfilter.model.model import HeldOut, Model, Scorer
from spamfilter.model.neighbours import MOST_OF_A_CLASS, Neighbours
from spamfilter.model.recipe import BACKGROUND_IN_SCALES, BACKGROUND_SPAM, DOUBTING_ROUNDS, FOLDS, LOOSE_C
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.settings import Settings
from spamfilter.parallel import map_in_order
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Corpus, Progress, Rows, background_mail, collect, margins_of
from spamfilter.training.doubting import excused_ham, is_untidy, wrongly_labelled
from spamfilter.training.matrix import Columns, choose_columns, sign_weights, to_matrix, to_scorer
from spamfilter.training.threshold import Margins, calibrate, choose_thresholds, doubt, require_enough

# The features of about 12,000 messages. The solver keeps 28 bytes for each, in every process.
MAX_FITTED_FEATURES = 18_000_000
_WORTH_FORKING = 500
_MOST_LONE_SPAM = 2000  # each spam verdict is compared with them all

Fold = tuple[Rows, Rows]  # the rows to fit on, and the rows to score
Fitted = TypeVar("Fitted")


def gather(
    mails: Iterable[Mail], settings: Settings, jobs: int | None = None, progress: Progress | None = None
) -> Corpus:
    """The corpus to fit. Importing scikit-learn takes a second, which is spent while the workers read."""
    return collect(mails, settings.features, jobs, progress, partial(import_module, "sklearn.svm"))


def fit(
    corpus: Corpus,
    settings: Settings,
    jobs: int | None = None,
    progress: Progress | None = None,
    folds: Sequence[Fold] | None = None,
) -> Model:
    """Scores each message with a model that has not seen it, sets the thresholds by that, and fits on all."""
    require_enough(corpus.is_spam)
    settings.target.checked()
    make_estimator(settings.classifier, settings.params)  # it fails early, and is imported for all workers
    jobs, folds = jobs if len(corpus) >= _WORTH_FORKING else 1, folds or blocks_of_time(corpus)
    left_out = np.zeros(len(corpus), bool)
    (scorer, neighbours), rows, margins = _fit_without(left_out, corpus, settings, folds, jobs, progress)
    if is_untidy(held := corpus.subset(rows), margins):
        left_out = _probably_mislabelled(corpus, settings, jobs)
    if left_out.any():
        (scorer, neighbours), _, margins = _fit_without(left_out, corpus, settings, folds, jobs, progress)
    held_out = HeldOut(margins, held.is_spam, held.ids)
    is_doubted = doubt(held, margins, settings, left_out[rows])
    doubted, independent_ham = held.ids[is_doubted], held.subset(~is_doubted).independent_ham
    thresholds = choose_thresholds(
        held_out, settings.target, independent_ham, settings.has_svm_scale, doubted
    )
    missed = np.flatnonzero(held.is_spam & ~is_doubted & (margins <= thresholds.spam))[-_MOST_LONE_SPAM:]
    ham = corpus.subset(~corpus.is_spam & ~left_out)
    scripts = frozenset().union(*(each.scripts for each in ham.examples))
    return Model(
        settings,
        scorer,
        thresholds,
        calibrate(held_out.without(doubted)),
        held_out,
        corpus.ids,
        independent_ham,
        neighbours,
        _lone_spam(held.subset(missed), margins[missed], scorer),
        scripts,
        held.in_other_scripts(scripts),
        doubted=doubted,
    )


def _fit_without(
    left_out: NDArray[np.bool_],
    corpus: Corpus,
    settings: Settings,
    folds: Sequence[Fold],
    jobs: int | None,
    progress: Progress | None = None,
) -> tuple[tuple[Scorer, Neighbours | None], Rows, Margins]:
    """The mail that is left out of every fit is still scored."""
    return fit_and_hold_out(
        lambda rows: _fit_weights(corpus.subset(rows[~left_out[rows]]), settings),
        lambda fitted, rows: margins_of(corpus.subset(rows).examples, *fitted, corpus.features.recipe),
        len(corpus),
        folds,
        jobs,
        progress,
    )


def _probably_mislabelled(corpus: Corpus, settings: Settings, jobs: int | None) -> NDArray[np.bool_]:
    """Here the folds are shuffled, so that the other issues of a newsletter can speak for each one."""
    judge, left_out = Settings(params={"C": LOOSE_C}, features=corpus.features), np.zeros(len(corpus), bool)
    turns = np.arange(len(corpus)) % FOLDS

    def scored(turn: int) -> Margins:
        scorer, _ = _fit_weights(corpus.subset((turns != turn) & ~left_out), judge)
        return margins_of(corpus.subset(turns == turn).examples, scorer, None, corpus.features.recipe)

    for _ in range(DOUBTING_ROUNDS):
        margins = np.zeros(len(corpus))
        for turn, found in enumerate(map_in_order(scored, range(FOLDS), jobs)):
            margins[turns == turn] = found
        if not (left_out.any() or is_untidy(corpus, margins)):
            break  # it was the classifier that erred, or a kind of ham that came all at once
        left_out |= wrongly_labelled(corpus, margins)
    if left_out.any() and not settings.has_svm_scale:  # its own margins cannot show what was overlooked
        left_out |= excused_ham(corpus, margins, left_out)
    return left_out


def blocks_of_time(corpus: Corpus) -> list[Fold]:
    """Shuffled folds let a model see a message's thread or campaign, and so promise too much."""
    blocks = np.ceil(corpus.age * FOLDS)
    return [(np.flatnonzero(blocks != n), np.flatnonzero(blocks == n)) for n in range(1, FOLDS + 1)]


def fit_and_hold_out(
    fit_on: Callable[[Rows], Fitted],
    score: Callable[[Fitted, Rows], Any],
    size: int,
    folds: Sequence[Fold],
    jobs: int | None,
    progress: Progress | None = None,
) -> tuple[Fitted, Rows, Margins]:
    """What fitting on all `size` rows gives, the rows that the folds hold out, and their margins."""

    def work(fold: Fold | None) -> Any:
        return fit_on(np.arange(size)) if fold is None else score(fit_on(fold[0]), fold[1])

    outcomes = map_in_order(work, [None, *folds], jobs)
    fitted, margins = next(outcomes), np.zeros(size)
    for done, ((_, held), outcome) in enumerate(zip(folds, outcomes, strict=True), 2):
        margins[held] = outcome
        if progress:
            progress(f"Fitted {done} of {len(folds) + 1}")
    if not np.isfinite(margins).all():
        raise TrainingError("the classifier does not give every message a finite margin")
    rows = np.unique(np.concatenate([held for _, held in folds]))
    return fitted, rows, margins[rows]


def _fit_weights(own: Corpus, settings: Settings) -> tuple[Scorer, Neighbours | None]:
    """Of more mail than fits in memory, an even sample is fitted, and then what that gets most wrong."""
    classifier, features = CLASSIFIERS[settings.classifier], own.features
    background = Corpus(features, [*background_mail(features)] if classifier.background_weight else [])
    columns = choose_columns(
        own.examples + background.examples,
        np.r_[own.is_spam, background.is_spam],
        features,
        classifier.dimensions,
        classifier.binary,
        np.repeat([1, BACKGROUND_IN_SCALES], [len(own), len(background)]),
    )
    room = int(MAX_FITTED_FEATURES / max(sum(each.size for each in own.examples), 1) * len(own))
    sample = own if room >= len(own) else own.subset(_even_sample(own, room))
    scorer = _solve(sample, background, columns, settings)
    if room < len(own) and classifier.by_boundary:
        rightness = margins_of(own.examples, scorer, None, features.recipe) * np.where(own.is_spam, 1, -1)
        hardest = np.argsort(rightness, kind="stable")[: room * 3 // 4]
        sample = own.subset(np.union1d(hardest, _even_sample(own, room // 4)))
        scorer = _solve(sample, background, columns, settings)
    if not (settings.has_svm_scale and isinstance(scorer, LinearScorer)):
        return scorer, None
    ham, spam = (
        [each.vector for each in own.subset(members).examples[-MOST_OF_A_CLASS:]]
        for members in (~own.is_spam, own.is_spam)
    )
    scorer.sign_weights = sign_weights(ham, spam, features.recipe)
    return scorer, Neighbours.of(ham, spam, scorer) if features.recipe.nearest else None


def _solve(own: Corpus, background: Corpus, columns: Columns, settings: Settings) -> Scorer:
    from sklearn.utils.class_weight import compute_class_weight

    classifier, weighting = CLASSIFIERS[settings.classifier], {}
    estimator = make_estimator(settings.classifier, settings.params)
    matrix, is_spam = (
        to_matrix(own.examples + background.examples, columns),
        np.r_[own.is_spam, background.is_spam],
    )
    try:
        if classifier.background_weight:  # the classes are balanced among the user's mail alone
            labels, weights = own.is_spam.astype(int), np.array([each.weight for each in own.examples])
            balance = compute_class_weight(
                getattr(estimator, "class_weight", None),
                classes=np.arange(2),
                y=labels,
                sample_weight=weights,
            )
            weighting["sample_weight"] = np.r_[
                balance[labels] * weights,
                classifier.background_weight * np.where(background.is_spam, BACKGROUND_SPAM, 1),
            ]
            estimator.class_weight = None
        with warnings.catch_warnings(action="ignore"):  # held-out margins judge the fit, converged or not
            estimator.fit(matrix if classifier.export else matrix.toarray(), is_spam.astype(int), **weighting)
    except (ValueError, TypeError) as error:
        raise TrainingError(f"{settings.classifier}: {str(error).splitlines()[0]}") from error
    return to_scorer(estimator, classifier, columns, matrix, is_spam)


def _even_sample(corpus: Corpus, size: int) -> Rows:
    """Half from each class, spread over all of its time."""
    classes = (np.flatnonzero(~corpus.is_spam), np.flatnonzero(corpus.is_spam))
    return np.unique([rows[np.linspace(0, len(rows) - 1, size // 2, dtype=int)] for rows in classes])


def _lone_spam(missed: Corpus, held_out_margins: Margins, scorer: Scorer) -> LoneSpam:
    vectors = [each.vector for each in missed.examples]
    rises = (scorer.margins(vectors) - held_out_margins).astype(np.float32)
    return LoneSpam(missed.sketches, np.array([checksum(each) for each in vectors], np.uint32), rises)
