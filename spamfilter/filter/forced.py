"""A message that the user or the site has labelled gets that label, whatever the model says."""

from spamfilter.labels import Label
from spamfilter.model.model import Model
from spamfilter.model.result import Result, Stage


def forced(result: Result, label: Label, model: Model, stage: Stage) -> Result:
    """The margin moves to the right side, so that the points and the probability agree with the verdict."""
    unsure, spam = model.thresholds
    band = spam - unsure
    margin = max(result.margin, spam + band) if label is Label.SPAM else min(result.margin, unsure - band)
    return model.result(margin)._replace(reasons=result.reasons, truncated=result.truncated, decided_by=stage)
