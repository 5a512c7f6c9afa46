"""What a model was asked to be. The model records it, so that retraining needs no options."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from spamfilter.errors import TrainingError
from spamfilter.model.recipe import DEFAULT_HAM_LOSS, FIRST_RECIPE, Recipe
from spamfilter.model.vectorise import FeatureOptions


class Target(NamedTuple):
    max_ham_loss: float = DEFAULT_HAM_LOSS
    min_precision: float | None = None
    spam_share: float | None = None  # that precision assumes; None is the share in the labelled mail

    def checked(self) -> "Target":
        for name, share in self._asdict().items():
            if share is not None and not 0 < share < 1:
                raise TrainingError(f"{name} must lie between 0 and 1, not {share}")
        return self


class Settings(NamedTuple):
    classifier: str = "linear-svm"
    params: Mapping[str, Any] = MappingProxyType({})
    features: FeatureOptions = FeatureOptions()
    target: Target = Target()

    @property
    def has_svm_scale(self) -> bool:
        return self.classifier == "linear-svm"

    def to_json(self) -> dict[str, Any]:
        return {
            "classifier": self.classifier,
            "params": dict(self.params),
            "features": self.features._asdict() | {"recipe": self.features.recipe._asdict()},
            "target": self.target._asdict(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Settings":
        stored = data["features"].get("recipe", FIRST_RECIPE._asdict())
        # Models of format 1 also stored the constants of the threshold rule.
        recipe = Recipe(**{name: stored[name] for name in Recipe._fields if name in stored})
        options = FeatureOptions(**data["features"] | {"recipe": recipe})
        return cls(data["classifier"], data["params"], options, Target(**data["target"]))
