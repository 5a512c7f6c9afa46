"""A fitted model: scores a message, and turns the margin into a verdict."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import ModelError
from spamfilter.files import write_atomically
from spamfilter.labels import Verdict
from spamfilter.mail.message import Message, as_raw
from spamfilter.mail.parse import parse
from spamfilter.model import container, doubts
from spamfilter.model.explain import reasons
from spamfilter.model.likeness import NO_LONE_SPAM, LoneSpam
from spamfilter.model.neighbours import NO_OPINION, Neighbours, Opinion
from spamfilter.model.overrules import overruled
from spamfilter.model.readings import most_like_spam, readings
from spamfilter.model.recipe import RECIPE, Recipe
from spamfilter.model.result import (
    LEAST_SPAM_POINTS,
    MAX_POINTS,
    MIN_POINTS,
    MOST_UNSURE_POINTS,
    SPAM_POINTS,
    UNSURE_POINTS,
    Result,
)
from spamfilter.model.scorers import EstimatorScorer, LinearScorer
from spamfilter.model.settings import Settings
from spamfilter.model.vectorise import FeatureOptions, Vector, buckets, to_vector, tokenise

Ids = NDArray[np.uint64]
Scorer = LinearScorer | EstimatorScorer
_LISTS_OF_IDS = ("fitted_on", "in_other_scripts", "doubted")
STARTER_PATH = os.path.join(os.path.dirname(__file__), "starter.model")


class Thresholds(NamedTuple):
    """A margin above `spam` is spam; one above `unsure` alone is unsure."""

    unsure: float
    spam: float

    @property
    def leaning(self) -> float:
        """Above this, the model leans towards spam."""
        return (self.unsure + self.spam) / 2


class Calibration(NamedTuple):
    """The log odds of spam are `slope * margin + intercept`."""

    slope: float
    intercept: float

    def probability(self, margin: float) -> float:
        return 1 / (1 + math.exp(min(-self.slope * margin - self.intercept, 700)))


class HeldOut(NamedTuple):
    """Labelled mail, scored by a model that was not fitted on it."""

    margins: NDArray[np.float64]
    is_spam: NDArray[np.bool_]
    ids: Ids

    def without(self, ids: Ids) -> "HeldOut":
        kept = ~np.isin(self.ids, ids)
        return HeldOut._make(column[kept] for column in self)


def weigh(
    readings: Sequence[Vector],
    margins: list[float],
    scorer: Scorer,
    neighbours: Neighbours | None,
    recipe: Recipe,
) -> tuple[int, float, Opinion]:
    """From the scorer's `margins`: which reading counts, its margin, and the neighbours' part in that."""
    best, margin = most_like_spam(margins, recipe)
    if not (neighbours and isinstance(scorer, LinearScorer)):
        return best, margin, NO_OPINION
    opinion = neighbours.opinion(readings[best], margin, scorer, recipe)
    return best, margin + opinion.weight, opinion


def _no_ids() -> Ids:
    return np.empty(0, np.uint64)


@dataclass(eq=False, repr=False)
class Model:
    settings: Settings
    scorer: Scorer
    thresholds: Thresholds
    calibration: Calibration
    held_out: HeldOut
    fitted_on: Ids
    independent_ham: int  # how many the held-out ham are worth, when those that are much alike count less
    neighbours: Neighbours | None = None
    lone_spam: LoneSpam = NO_LONE_SPAM
    scripts: frozenset[str] | None = None  # those of its ham, if they are known
    in_other_scripts: Ids = field(default_factory=_no_ids)  # of the held-out mail
    is_starter: bool = False
    doubted: Ids = field(default_factory=_no_ids)  # the held-out mail whose labels are probably wrong

    @cached_property
    def id(self) -> str:
        return ("starter-" if self.is_starter else "") + container.id_of(self._bytes)

    @property
    def features(self) -> FeatureOptions:
        return self.settings.features

    @property
    def next_settings(self) -> Settings:
        """Those with which a home fits its successor."""
        settings = Settings() if self.is_starter else self.settings
        return settings._replace(features=settings.features._replace(recipe=RECIPE))

    @property
    def own_ham(self) -> int:
        """How many of the user's own ham the thresholds rest on."""
        return 0 if self.is_starter else int(np.count_nonzero(~self.held_out.is_spam))

    @cached_property
    def learned_spam(self) -> Ids:
        """The ids of the mail that it was fitted on as spam."""
        return np.setdiff1d(self.fitted_on, self.held_out.ids[~self.held_out.is_spam])

    def score(self, raw: bytes | str, explain: bool = False) -> Result:
        return self.score_messages([parse(as_raw(raw))], explain)[0]

    def score_messages(self, messages: list[Message], explain: bool = False) -> list[Result]:
        """Each step is taken for all the messages in turn, which keeps its code in the processor's cache."""
        options = self.features
        ways = [readings(message, options.recipe) for message in messages]
        tokens = [tokenise(reading, options) for each in ways for reading in each]
        found = [buckets(each, options) for each in tokens]
        vectors = [to_vector(each, options) for each in found]
        margins, results, first = self.scorer.margins(vectors), [], 0
        for each in ways:
            own = slice(first, first + len(each))
            best, margin, opinion = weigh(
                vectors[own], margins[own], self.scorer, self.neighbours, options.recipe
            )
            best += first
            result = self.result(margin)
            if result.verdict is Verdict.HAM:
                result = overruled(result, [*doubts.of_ham(self, each[0], tokens[first], found[first])])
            elif margin > self.thresholds.leaning:
                doubted = doubts.of_spam(self, margin, each[0], tokens[best], vectors[best], opinion)
                result = overruled(result, [*doubted])
            if explain:
                shares = self.scorer.contributions(vectors[best])
                result = result._replace(reasons=reasons(tokens[best], found[best], shares, opinion))
            results.append(result._replace(truncated=True) if each[0].truncated else result)
            first += len(each)
        return results

    def result(self, margin: float) -> Result:
        unsure, spam = self.thresholds
        verdict = Verdict.SPAM if margin > spam else Verdict.UNSURE if margin > unsure else Verdict.HAM
        return Result(verdict, margin, self.calibration.probability(margin), self.points(margin), self.id)

    def points(self, margin: float) -> float:
        """On SpamAssassin's scale, with one decimal. Rounding never carries a margin over the threshold."""
        unsure, spam = self.thresholds
        points = round(SPAM_POINTS + (SPAM_POINTS - UNSURE_POINTS) * (margin - spam) / (spam - unsure), 1)
        least, most = (LEAST_SPAM_POINTS, MAX_POINTS) if margin > spam else (MIN_POINTS, MOST_UNSURE_POINTS)
        return max(least, min(points, most)) + 0.0

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            write_atomically(path, self.to_bytes())
        except OSError as error:
            raise ModelError(f"{path}: cannot write the model: {error.strerror}") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        return self._bytes

    @cached_property
    def _bytes(self) -> bytes:
        scorer, arrays = self.scorer.stored()
        header = {
            "features_version": self.features.recipe.version,
            "settings": self.settings.to_json(),
            "scorer": scorer,
            "thresholds": self.thresholds._asdict(),
            "calibration": self.calibration._asdict(),
            "independent_ham": self.independent_ham,
            "scripts": None if self.scripts is None else sorted(self.scripts),
            "starter": self.is_starter,
        }
        arrays = arrays | self.held_out._asdict() | self.lone_spam._asdict()
        arrays |= {name: getattr(self, name) for name in _LISTS_OF_IDS}
        arrays |= self.neighbours._asdict() if self.neighbours else {}
        return container.pack(header, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        try:
            with open(path, "rb") as file:
                return cls.from_bytes(file.read())
        except OSError as error:
            raise ModelError(f"{path}: cannot read the model: {error.strerror}") from error
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        try:
            model = cls._restore(*container.unpack(data))
        except (LookupError, TypeError, ValueError) as error:
            raise ModelError(f"the model is damaged: {error!r}") from error
        model._bytes = data
        return model

    @classmethod
    def _restore(cls, header: dict[str, Any], arrays: container.Arrays) -> "Model":
        if header["features_version"] > RECIPE.version:
            raise ModelError("the model's features are from a later release; upgrade spamfilter")
        kind = EstimatorScorer if "estimator" in arrays else LinearScorer

        def group(of: Any) -> Any:
            return of(*(arrays[name] for name in of._fields)) if of._fields[0] in arrays else None

        # Models of format 1 lack some of these, or have them under another name.
        ham = header.get("independent_ham") or header.get("footing", {}).get("ham")
        return cls(
            Settings.from_json(header["settings"]),
            kind.restore(header["scorer"], arrays),
            Thresholds(**header["thresholds"]),
            Calibration(**header["calibration"]),
            group(HeldOut),
            independent_ham=ham or int((~arrays["is_spam"]).sum()),
            neighbours=group(Neighbours),
            lone_spam=group(LoneSpam) or NO_LONE_SPAM,
            scripts=None if header.get("scripts") is None else frozenset(header["scripts"]),
            is_starter=header["starter"],
            **{name: arrays[name] for name in _LISTS_OF_IDS if name in arrays},
        )
