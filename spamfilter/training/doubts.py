"""What a model must know of its training mail in order to doubt a margin."""

from dataclasses import replace

import numpy as np

from spamfilter.model.lone_spam import LoneSpam
from spamfilter.model.model import Model
from spamfilter.training.corpus import Corpus

_MOST_LONE_SPAM = 2000  # each spam verdict is compared with them all


def with_doubts(model: Model, corpus: Corpus, previous: Model | None) -> Model:
    """Adds the scripts of the ham, and the newest spam that was missed when it was held out."""
    margins = model.held_out.margins
    rows = np.flatnonzero(corpus.is_spam & (margins <= model.thresholds.spam))[-_MOST_LONE_SPAM:]
    vectors, unlifted = [corpus.examples[row].vector for row in rows], margins[rows]
    if previous and previous.features == corpus.features:
        # The folds lack a third of the mail, so they lean less than the model did that the user corrected.
        lifts = list(map(previous.lone_spam.own_lift, vectors))
        unlifted = np.maximum(unlifted, np.subtract(previous.scorer.margins(vectors), lifts))
    lone_spam = LoneSpam.of(vectors, model.scorer.margins(vectors) - unlifted, corpus.features.bits)
    scripts = frozenset().union(*(example.scripts for example in corpus.examples if not example.is_spam))
    # Spam in any other script will be `unsure`, so it must not count as caught.
    unfamiliar = [not example.scripts <= scripts for example in corpus.examples]
    margins = np.where(unfamiliar, margins.clip(max=model.thresholds.leaning), margins)
    return replace(
        model, held_out=model.held_out._replace(margins=margins), scripts=scripts, lone_spam=lone_spam
    )
