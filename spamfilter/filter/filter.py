"""The one way to a verdict: by the model, corrections, rules and correspondents that are in force."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from spamfilter.config import Config
from spamfilter.errors import ModelError, SpamFilterError
from spamfilter.filter import corrections_file
from spamfilter.filter.correspondents import Correspondents
from spamfilter.filter.decision import NO_ENVELOPE, Case, Decision, Envelope
from spamfilter.filter.files import Home, file_version
from spamfilter.filter.rules import BLOCK, Rules
from spamfilter.labels import Verdict
from spamfilter.mail.parse import parse
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.model.overrules import Overrule, overruled
from spamfilter.model.recipe import HAM_TO_REJECT
from spamfilter.model.result import SPAM_POINTS, UNSURE_POINTS, DecidedBy, Result
from spamfilter.users import SITE

if TYPE_CHECKING:
    from spamfilter.filter.corrections import Corrections

_MILDEST_FIRST = tuple(Verdict)


class Filter:
    """A file that cannot be read at the start is an error, unless `spare` is a model to use meanwhile."""

    def __init__(self, config: Config, spare: Model | None = None) -> None:
        self.config, self.home = config, Home(config.home)
        self.problem: str | None = None
        self.corrections: Corrections | None = None
        self.rules: Rules | None = None
        self.correspondents: Correspondents | None = None
        self._wanted = self.path = os.path.abspath(config.model or self.home.model)
        self._model_problem: str | None = None
        home, self._versions = self.home, dict[str, object]()
        loaders = {
            home.corrections: self._load_corrections,
            home.rules: self._load_rules,
            home.correspondents: self._load_correspondents,
        }
        self._steps: list[Callable[[], None]] = [
            partial(self._reload, *each) for each in loaders.items() if config.uses_home
        ]
        # No file has the empty version, so beside a spare, one that is missing counts as a change too.
        self._model_version = () if spare else file_version(self._wanted)
        self.model = spare or Model.load(
            self._wanted if config.model or self._model_version else STARTER_PATH
        )
        if self.model.is_starter and not (config.model or self._model_version):
            self.path, self._model_version = STARTER_PATH, None
        if spare:
            self.refresh()
        else:
            for step in self._steps:
                step()

    def decide(self, raw: bytes, envelope: Envelope = NO_ENVELOPE, explain: bool = False) -> Decision:
        return self.decide_all([raw], envelope, explain)[0]

    def decide_all(
        self, raws: list[bytes], envelope: Envelope = NO_ENVELOPE, explain: bool = False
    ) -> list[Decision]:
        """The model scores all the messages first, which is quicker. Even taught mail gets its reasons."""
        model, messages, reject_at = self.model, list(map(parse, raws)), self.config.reject_at
        points_per_margin = (SPAM_POINTS - UNSURE_POINTS) / (model.thresholds.spam - model.thresholds.unsure)
        decisions = []
        for raw, message, scored in zip(raws, messages, model.score_messages(messages, explain), strict=True):
            result = self._for_its_readers(Case(raw, message, self.config, envelope), scored, model)
            is_certain = (
                reject_at and result.points >= reject_at and not (result.truncated or result.restraint)
            )
            decisions.append(
                Decision(
                    result, bool(is_certain and may_reject(model, reject_at)), points_per_margin, message
                )
            )
        return decisions

    def _for_its_readers(self, case: Case, result: Result, model: Model) -> Result:
        """One stamp has to serve all the recipients, so the most lenient verdict counts."""
        if case.envelope.login and not self.config.judge_outbound:
            return overruled(result, [Overrule.OUTBOUND])
        if not case.envelope.whole:
            result = overruled(result._replace(truncated=True), [Overrule.UNREAD])
        rules = self.rules.applying(case) if self.rules else []
        matches = self.corrections and self.corrections.concerning(case)

        def for_user(user: str) -> Result:
            found = [*matches.overrules(user, result, model)] if matches else []
            if self.correspondents and (found or result.verdict is Verdict.SPAM):
                found += self.correspondents.overrules(user, case)
            if not (rule := next((rule for rule in rules if rule.user in (user, SITE)), None)):
                return overruled(result, found)
            own = overruled(result, [*found, Overrule.BLOCKED if rule.action == BLOCK else Overrule.ALLOWED])
            return (
                own._replace(rule=f"{rule.action} {rule.pattern}")
                if own.decided_by is DecidedBy.RULE
                else own
            )

        return min(map(for_user, case.envelope.users or [SITE]), key=_severity)

    def refresh(self) -> None:
        """Pick up what has changed. What cannot be read goes into `problem`, and the old goes on serving."""
        problems = []
        for step in (self._refresh_model, *self._steps):
            try:
                step()
            except SpamFilterError as error:
                problems.append(str(error))
        self.problem = "; ".join(problems) or None

    def _refresh_model(self) -> None:
        if (version := file_version(self._wanted)) != self._model_version:
            # A damaged file is read once, not for every message.
            try:
                self.model, self.path, self._model_problem = Model.load(self._wanted), self._wanted, None
            except ModelError as error:
                self._model_problem = str(error)
            self._model_version = version
        if self._model_problem:
            raise ModelError(self._model_problem)

    def _reload(self, path: str, load: Callable[[], None]) -> None:
        if (version := file_version(path)) != self._versions.get(path, ()):
            load()
            self._versions[path] = version

    def _load_corrections(self) -> None:
        records, features_version, *_ = corrections_file.read(self.home)
        if not len(records):
            self.corrections = None
            return
        from spamfilter.filter.corrections import Corrections  # 3 ms, for hashlib

        self.corrections = Corrections(records, features_version)

    def _load_rules(self) -> None:
        _, arrays = self.home.read_index(self.home.rules)
        self.rules = Rules(arrays) if len(arrays.get("keys", ())) else None

    def _load_correspondents(self) -> None:
        _, arrays = self.home.read_index(self.home.correspondents)
        self.correspondents = Correspondents(arrays) if arrays else None


def may_reject(model: Model, reject_at: float | None) -> bool:
    return reject_at is not None and min(model.own_ham, model.independent_ham) >= HAM_TO_REJECT


def _severity(result: Result) -> tuple[int, bool, float]:
    return _MILDEST_FIRST.index(result.verdict), not result.restraint, result.points
