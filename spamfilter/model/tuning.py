"""What tuning leaves in a model: its thresholds, and the held-out mail that they rest on."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spamfilter.model import container
from spamfilter.model.settings import Settings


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
    ids: NDArray[np.uint64]


def by_class(margins: ArrayLike, is_spam: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The margins of the ham and of the spam, each sorted."""
    margins, is_spam = np.asarray(margins, np.float64), np.asarray(is_spam, bool)
    return np.sort(margins[~is_spam]), np.sort(margins[is_spam])


class Footing(NamedTuple):
    """What the thresholds rest on."""

    ham: int  # how many independent ham the held-out ones are worth
    caution: float = 0.0  # added to the floor while they cannot prove the target; 0 if it is not known
    top: float | None = None  # where the highest few held-out ham lie, on the linear SVM's scale


class Tuning(NamedTuple):
    """All that a forecast needs. It can be read from a model's file without loading the classifier."""

    settings: Settings
    thresholds: Thresholds
    held_out: HeldOut
    footing: Footing

    @classmethod
    def restore(cls, header: dict[str, Any], arrays: container.Arrays) -> "Tuning":
        held_out = HeldOut(*(arrays[name] for name in HeldOut._fields))
        footing = header.get("footing", {"ham": int((~held_out.is_spam).sum())})  # the first release had none
        settings, thresholds = Settings.from_json(header["settings"]), Thresholds(**header["thresholds"])
        return cls(settings, thresholds, held_out, Footing(**footing))
