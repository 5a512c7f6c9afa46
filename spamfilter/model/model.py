"""A fitted model: scores a message, and turns the margin into a verdict."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamfilter.errors import ModelError
from spamfilter.files import write_atomically
from spamfilter.labels import Verdict
from spamfilter.mail.message import Message, as_raw
from spamfilter.mail.parse import parse
from spamfilter.model import container, doubts
from spamfilter.model.explain import reasons
from spamfilter.model.lone_spam import NO_LONE_SPAM, LoneSpam
from spamfilter.model.neighbours import NO_OPINION, Neighbours, Opinion
from spamfilter.model.readings import most_like_spam, readings
from spamfilter.model.recipe import RECIPE, Recipe
from spamfilter.model.result import (
    LEAST_SPAM_POINTS,
    MAX_POINTS,
    MIN_POINTS,
    SPAM_POINTS,
    UNSURE_POINTS,
    Result,
)
from spamfilter.model.scorers import EstimatorScorer, LinearScorer
from spamfilter.model.settings import Settings
from spamfilter.model.tuning import Calibration, Footing, HeldOut, Thresholds, Tuning
from spamfilter.model.vectorise import FeatureOptions, Vector, buckets, to_vector, tokenise

Scorer = LinearScorer | EstimatorScorer
STARTER_PATH = os.path.join(os.path.dirname(__file__), "starter.model")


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


@dataclass(eq=False, repr=False)
class Model:
    settings: Settings
    scorer: Scorer
    thresholds: Thresholds
    calibration: Calibration
    held_out: HeldOut
    fitted_on: NDArray[np.uint64]
    footing: Footing
    scripts: frozenset[str] | None = None  # those of its ham, if they are known
    lone_spam: LoneSpam = NO_LONE_SPAM
    is_starter: bool = False
    neighbours: Neighbours | None = None

    @cached_property
    def id(self) -> str:
        return ("starter-" if self.is_starter else "") + container.id_of(self._bytes)

    @property
    def features(self) -> FeatureOptions:
        return self.settings.features

    @property
    def own_ham(self) -> int:
        """How many of the user's own ham the thresholds rest on."""
        return 0 if self.is_starter else int(np.count_nonzero(~self.held_out.is_spam))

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
                result = doubts.of_ham(self, result, each[0], tokens[first], found[first])
            elif margin > self.thresholds.leaning:
                result = doubts.of_spam(self, result, each[0], tokens[best], vectors[best], opinion)
            if explain:
                shares = self.scorer.contributions(vectors[best])
                result = result._replace(reasons=reasons(tokens[best], found[best], shares, opinion))
            results.append(result.unread() if each[0].truncated else result)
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
        least, most = (LEAST_SPAM_POINTS, MAX_POINTS) if margin > spam else (MIN_POINTS, 4.9)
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
            "footing": self.footing._asdict(),
            "scripts": None if self.scripts is None else sorted(self.scripts),
            "starter": self.is_starter,
        }
        about_mail = {**self.held_out._asdict(), "fitted_on": self.fitted_on, **self.lone_spam._asdict()}
        return container.pack(
            header, arrays | about_mail | (self.neighbours._asdict() if self.neighbours else {})
        )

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
        settings, thresholds, held_out, footing = Tuning.restore(header, arrays)
        # The first release stored no scripts, lone spam or neighbours.
        return cls(
            settings,
            kind.restore(header["scorer"], arrays),
            thresholds,
            Calibration(**header["calibration"]),
            held_out,
            arrays["fitted_on"],
            footing,
            None if header.get("scripts") is None else frozenset(header["scripts"]),
            LoneSpam(*(arrays[name] for name in LoneSpam._fields))
            if "lone_lifts" in arrays
            else NO_LONE_SPAM,
            header["starter"],
            Neighbours(*(arrays[name] for name in Neighbours._fields)) if "near_cells" in arrays else None,
        )
