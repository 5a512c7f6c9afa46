"""What a model was asked to be. The model records it, so that retraining needs no options."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from spamfilter.features.vectorise import FeatureOptions


class Target(NamedTuple):
    max_ham_loss: float = 0.001
    min_precision: float | None = None
    spam_share: float | None = None  # that precision assumes; None is the share in the labelled mail


class Settings(NamedTuple):
    classifier: str = "linear-svm"
    params: Mapping[str, Any] = MappingProxyType({})
    features: FeatureOptions = FeatureOptions()
    target: Target = Target()

    def to_json(self) -> dict[str, Any]:
        return {
            "classifier": self.classifier,
            "params": dict(self.params),
            "features": self.features._asdict(),
            "target": self.target._asdict(),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Settings":
        return cls(
            data["classifier"], data["params"], FeatureOptions(**data["features"]), Target(**data["target"])
        )
