"""What is active, what it rests on, and what is lacking."""

import os
from typing import Any

from spamfilter.config import Config
from spamfilter.errors import SpamFilterError
from spamfilter.filter.active import Active
from spamfilter.filter.policy import HAM_TO_REJECT
from spamfilter.home import correspondents, rules
from spamfilter.home.database import Database, State
from spamfilter.home.kept import Kept
from spamfilter.home.messages import Counts
from spamfilter.home.publishing import files_are_behind
from spamfilter.home.traffic import traffic
from spamfilter.model.model import Model
from spamfilter.model.recipe import RECIPE
from spamfilter.training.forecast import describe
from spamfilter.training.threshold import lacking

# Nobody looks over a background refit, so the first one needs enough ham to show a loss under 1%.
FIRST_REFIT_HAM, FIRST_REFIT_SPAM = HAM_TO_REJECT, 50


class Status:
    """The attributes are the JSON. `home` is None if none is in use, or if `problems` says why not."""

    def __init__(self, config: Config) -> None:
        model = (active := Active(config)).model
        self.model, self.path, self.starter = model.id, active.path, model.is_starter
        self.classifier, self.fitted_on, self.own_ham = (
            model.settings.classifier,
            len(model.fitted_on),
            model.own_ham,
        )
        self.thresholds, self.outlook = model.thresholds._asdict(), describe(model)
        self.home: dict[str, Any] | None = None
        self.traffic: dict[str, Any] | None = None
        self.lacking: list[str] = []
        self.problems: list[str] = []
        try:
            if not config.model:
                self._read_home(Database(config), model)
        except SpamFilterError as error:
            self.problems.append(str(error))

    def _read_home(self, database: Database, model: Model) -> None:
        kept, folder = Kept(database), database.home.folder
        counts, state = kept.counts(), kept.state()
        since_fit = {"corrections_since_fit": state.revision - state.fitted_revision}
        self.home = {"folder": folder, "database": database.name, **counts._asdict(), **since_fit}
        self.lacking = _wants(model, counts, state, refusal_of(model, kept))
        self.lacking += describe_set_aside(len(kept.set_aside()))
        people = {
            "rules": database.read(rules.count, 0),
            "correspondents": database.read(correspondents.count, 0),
        }
        self.home |= people
        self.traffic = traffic(database, model)
        if any(people.values()) and not database.config.authserv_id:
            self.lacking.append(
                "no Authentication-Results are trusted, so allowed senders and correspondents can be forged; "
                "set authserv_id in config.toml"
            )
        if not os.path.isdir(folder):
            self.lacking.insert(0, f"the home {folder} does not exist; `train` or `learn` creates it")
        if state.active not in (None, model.id) or (database.exists() and files_are_behind(database)):
            self.problems.append("this home's files are behind its database; run `spamfilter models sync`")


def lacking_for_first_refit(ham: int, spam: int) -> str | None:
    if ham >= FIRST_REFIT_HAM and spam >= FIRST_REFIT_SPAM:
        return None
    return (
        f"a refit replaces the starter only from {FIRST_REFIT_HAM} ham and {FIRST_REFIT_SPAM} spam, "
        f"and the home has {ham:,} and {spam:,}"
    )


def refusal_of(model: Model, kept: Kept) -> str | None:
    """Why the last refit was not activated, unless it is only that the starter waits for more mail."""
    refusal = kept.state().refusal
    return None if refusal and model.is_starter and lacking_for_first_refit(*kept.counts()[:2]) else refusal


def describe_set_aside(count: int) -> list[str]:
    line = f"{count:,} messages stay out of every fit since a rollback; give any again to take it back"
    return [line] if count else []


def _wants(model: Model, counts: Counts, state: State, refusal: str | None) -> list[str]:
    if shortage := lacking(counts.ham, counts.spam):
        return [f"{shortage} with `spamfilter train --ham SOURCE --spam SOURCE`"]
    if refusal:
        return [f"the last refit was not activated: {refusal}"]
    if model.is_starter:
        return ["the starter is active, but the home has mail enough for `spamfilter train`"]
    if state.revision > state.fitted_revision:
        return ["the latest corrections are in force but not yet in the model; `spamfilter train` refits"]
    if model.features.recipe.version < RECIPE.version:
        return ["the model is from an earlier release; `spamfilter train` refits"]
    return []
