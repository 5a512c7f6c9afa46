"""What each kept model promises, and how it differs from the one that it replaced."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from spamfilter.home import versions
from spamfilter.home.activation import STARTER
from spamfilter.home.kept import Kept
from spamfilter.model import container
from spamfilter.model.tuning import HeldOut, Tuning
from spamfilter.training.forecast import Forecast, short_percent


class Summary(NamedTuple):
    forecast: Forecast
    changes: list[str]


@lru_cache(100)  # a model's file can have tens of megabytes
def summary_of(kept: Kept, version: versions.ModelVersion) -> Summary:
    with kept.database.reading() as connection:
        ids = (version.id, version.replaced or "")
        data, earlier = (versions.data(connection, each) for each in ids)
        mail, earlier_mail = (versions.kept_baseline(connection, each) for each in ids)
    new = Tuning.restore(*container.unpack(data or b""))
    if version.reason == STARTER:
        changes = ["not fitted on your mail"]
    elif not version.replaced or version.replaced.startswith(STARTER):
        changes = ["it replaced the starter"]
    elif earlier is None:
        changes = ["the model that it replaced is no longer kept"]
    else:
        old = Tuning.restore(*container.unpack(earlier))
        changes = [*_of_mail(earlier_mail, mail), *_of_settings(old, new)] or ["the same mail and settings"]
    return Summary(Forecast(new), changes)


def _of_mail(old: HeldOut, new: HeldOut) -> Iterator[str]:
    for one, other, how in ((new, old, "added"), (old, new, "dropped")):
        ham, spam = np.bincount(one.is_spam[~np.isin(one.ids, other.ids)], minlength=2)
        if amounts := [f"{count:,} {label}" for count, label in ((ham, "ham"), (spam, "spam")) if count]:
            yield f"{' and '.join(amounts)} {how}"
    _, old_rows, rows = np.intersect1d(old.ids, new.ids, return_indices=True)
    if relabelled := (old.is_spam[old_rows] != new.is_spam[rows]).sum():
        yield f"{relabelled:,} relabelled"


def _of_settings(old: Tuning, new: Tuning) -> Iterator[str]:
    before, after = _in_words(old), _in_words(new)
    return (f"{name} from {before[name]} to {after[name]}" for name in after if before[name] != after[name])


def _in_words(tuning: Tuning) -> dict[str, Any]:
    classifier, params, features, target = tuning.settings
    shares = zip(("target", "least precision", "spam share"), target, strict=True)
    return {
        "classifier": classifier,
        "parameters": dict(params) or "the defaults",
        "tokens": features.tokens,
        "weighting": features.weighting,
        "stemming": features.stem or "none",
        "features": f"version {features.recipe.version}",
        **{name: short_percent(share) if share else "none" for name, share in shares},
        "spam threshold": f"{tuning.thresholds.spam:.2f}",
    }
