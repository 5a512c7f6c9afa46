"""What is active, what it rests on, and what is lacking."""

import json
import os
import time
from collections import Counter
from typing import Any

from sqlalchemy import Connection

from spamfilter.config import DAY, Config
from spamfilter.errors import SpamFilterError
from spamfilter.filter.filter import Filter
from spamfilter.home import history, labels, people, schema, teaching
from spamfilter.home.database import Database, State, read_state
from spamfilter.home.labels import InForce
from spamfilter.home.retraining import describe_set_aside
from spamfilter.labels import Verdict
from spamfilter.model.model import Model
from spamfilter.model.recipe import RECIPE
from spamfilter.training.forecast import Summary, describe
from spamfilter.training.threshold import lacking
from spamfilter.users import SITE

_RECENT_DAYS = 7
_ENOUGH_SPAM, _POOR_CATCH = 20, 0.25


class Status:
    """The attributes are the JSON. `home` is None if none is in use, or if `problems` says why not."""

    def __init__(self, config: Config) -> None:
        model = (active := Filter(config)).model
        self.summary, self.catches_too_little = Summary.of(model)
        self.model, self.path, self.starter = model.id, active.path, model.is_starter
        self.classifier, self.fitted_on = model.settings.classifier, len(model.fitted_on)
        self.own_ham = model.own_ham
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
        home, revision = database.home, database.revision()
        history.store_journal(database)
        with database.reading() as connection:
            found, state = labels.in_force(connection), read_state(connection)
            rules, correspondents = people.count_rules(connection), people.count_correspondents(connection)
            self.traffic = history.by_day(connection, model)
            self.summary, self.catches_too_little = summary(connection, model)
            is_behind = revision == schema.REVISION and (
                state.active not in (None, model.id)
                or (state.revision and teaching.unpublished(connection, home) != [])
                or people.outdated_files(connection, home)
            )
        self.home = {"folder": home.folder, "database": database.name, **found.totals()}
        self.home |= {"corrections_since_fit": state.revision - state.fitted_revision}
        self.home |= {"rules": rules, "correspondents": correspondents}
        if not os.path.isdir(home.folder):
            self.lacking.append(f"the home {home.folder} does not exist; `train` or `learn` creates it")
        if revision not in (None, schema.REVISION):
            self.lacking.append(
                "the database is from an earlier release; `spamfilter models sync` upgrades it"
            )
        self.lacking += _next_step(model, found, state) + describe_set_aside(len(found.set_aside))
        if (rules or correspondents) and not database.config.authserv_id:
            self.lacking.append(
                "no Authentication-Results are trusted, so allowed senders and correspondents can be forged; "
                "set authserv_id in config.toml"
            )
        if is_behind:
            self.problems.append("this home's files are behind its database; run `spamfilter models sync`")


def summary(connection: Connection, model: Model) -> Summary:
    """What is scoring, what is lacking, and how it is doing by the users' own actions."""
    text, is_poor = Summary.of(model)
    if model.is_starter and (shortage := lacking(*labels.in_force(connection).counts)):
        text += f" The home has {shortage}."
    since = time.time() - _RECENT_DAYS * DAY
    made = labels.careful(labels.latest(labels.corrections(connection, since=since)))
    users, verdicts = {each.user for each in made}, Counter[str]()
    for recipients, verdict, count in history.by_recipients(connection, since):
        verdicts[verdict] += count * (SITE in users or not users.isdisjoint(recipients.split()))
    if not verdicts.total():
        return Summary(
            f"{text} No corrected verdicts of the last {_RECENT_DAYS} days show how it is doing.", is_poor
        )
    junked, passed = verdicts[Verdict.SPAM], verdicts.total() - verdicts[Verdict.SPAM]
    lost = min(sum(not each.is_spam and each.was == Verdict.SPAM for each in made), junked)
    missed = min(sum(each.is_spam and each.was != Verdict.SPAM for each in made), passed)
    caught, spam = junked - lost, junked - lost + missed
    text += (
        f" For the users who corrected it in the last {_RECENT_DAYS} days, it caught {caught:,} of {spam:,} "
        f"spam and lost {lost:,} of {passed - missed + lost:,} ham."
    )
    return Summary(text, is_poor or (spam >= _ENOUGH_SPAM and caught < _POOR_CATCH * spam))


def publish_summary(database: Database) -> None:
    """For the service's health check, which must not wait for the database."""
    home = database.home
    if database.revision():
        model = teaching.active_model(home)
        text = json.dumps({model.id: database.read(summary, model)})
        with home.publishing(home.summary):
            home.write(home.summary, text.encode())


def refusal_of(model: Model, database: Database) -> str | None:
    """Why the last refit was not activated, unless it is only that the starter waits for more mail."""
    refusal = database.read(read_state).refusal
    return (
        None if refusal and model.is_starter and lacking(*database.read(labels.in_force).counts) else refusal
    )


def _next_step(model: Model, found: InForce, state: State) -> list[str]:
    if shortage := lacking(*found.counts):
        if not lacking(*found._replace(learned=found.learned | found.set_aside).counts):
            return ["a rollback set aside too much mail to fit on; `spamfilter train` takes it back"]
        return [f"{shortage} with `spamfilter train --ham SOURCE --spam SOURCE`"]
    if state.refusal:
        return [f"the last refit was not activated: {state.refusal}"]
    if model.is_starter:
        return ["the starter is active, but the home has mail enough for `spamfilter train`"]
    if state.revision > state.fitted_revision:
        return ["the latest corrections are in force but not yet in the model; `spamfilter train` refits"]
    if model.features.recipe.version < RECIPE.version:
        return ["the model is from an earlier release; `spamfilter train` refits"]
    return []
