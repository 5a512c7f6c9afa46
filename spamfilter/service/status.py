"""What is active, what it rests on, and what is lacking."""

import os
from typing import NamedTuple

from spamfilter.errors import SpamFilterError
from spamfilter.features.vectorise import FEATURES_VERSION
from spamfilter.scoring.model import Model
from spamfilter.service.active import ActiveFilter
from spamfilter.service.learning import Learner
from spamfilter.service.policy import HAM_TO_REJECT
from spamfilter.store.database import State
from spamfilter.store.messages import Counts
from spamfilter.store.publishing import corrections_are_behind
from spamfilter.training.outlook import describe
from spamfilter.training.threshold import lacking

# Nobody looks over a background refit, so the first one needs enough ham to show a loss under 1%.
FIRST_REFIT_HAM, FIRST_REFIT_SPAM = HAM_TO_REJECT, 50


class HomeStatus(NamedTuple):
    folder: str
    database: str
    ham: int
    spam: int
    corrections: int
    corrections_since_fit: int


class Status(NamedTuple):
    """`home` is None if no home is in use, or if its database cannot be read: `problems` then says why."""

    model: str
    path: str
    starter: bool
    classifier: str
    fitted_on: int
    own_ham: int
    thresholds: dict[str, float]
    outlook: list[str]
    home: HomeStatus | None
    lacking: list[str]
    problems: list[str]


def status(home: str | None, model_path: str | None) -> Status:
    active = ActiveFilter(home, model_path)
    model = active.model
    summary, wants, problems = None, [], []
    if not model_path:
        try:
            learner = Learner(home)
            counts, state, database = learner.counts(), learner.state(), learner.database
            since_fit = state.revision - state.fitted_revision
            summary = HomeStatus(database.home.folder, database.name, *counts, since_fit)
            wants = _wants(model, counts, state) + describe_set_aside(len(learner.set_aside()))
            if not os.path.isdir(summary.folder):
                wants.insert(0, f"the home {summary.folder} does not exist; `train` or `learn` creates it")
            if state.active not in (None, model.id) or (state.revision and corrections_are_behind(database)):
                problems.append("this home's files are behind its database; run `spamfilter models sync`")
        except SpamFilterError as error:
            problems.append(str(error))
    return Status(
        model=model.id,
        path=active.path,
        starter=model.is_starter,
        classifier=model.settings.classifier,
        fitted_on=len(model.fitted_on),
        own_ham=model.own_ham,
        thresholds=model.thresholds._asdict(),
        outlook=describe(model),
        home=summary,
        lacking=wants,
        problems=problems,
    )


def lacking_for_first_refit(ham: int, spam: int) -> str | None:
    if ham >= FIRST_REFIT_HAM and spam >= FIRST_REFIT_SPAM:
        return None
    return (
        f"a refit replaces the starter only from {FIRST_REFIT_HAM} ham and {FIRST_REFIT_SPAM} spam, "
        f"and the home has {ham:,} and {spam:,}"
    )


def describe_set_aside(count: int) -> list[str]:
    line = f"{count:,} messages stay out of every fit since a rollback; give any again to take it back"
    return [line] if count else []


def _wants(model: Model, counts: Counts, state: State) -> list[str]:
    if shortage := lacking(counts.ham, counts.spam):
        return [f"{shortage} with `spamfilter train --ham SOURCE --spam SOURCE`"]
    if model.is_starter:
        return ["the starter is active, but the home has mail enough for `spamfilter train`"]
    if state.refusal:
        return [f"the last refit was not activated: {state.refusal}"]
    if state.revision > state.fitted_revision:
        return ["the latest corrections are in force but not yet in the model; `spamfilter train` refits"]
    if model.features.version < FEATURES_VERSION:
        return ["the model is from an earlier release; `spamfilter train` refits"]
    return []
