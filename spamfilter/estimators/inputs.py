"""What users pass as X and y."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from spamfilter.labels import Label
from spamfilter.mail.message import as_raw
from spamfilter.sources.vocabulary import CLASS_WORDS, label_key


class TakesMail:
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def raw_messages(X: Any) -> list[bytes]:
    """A table must have one column. pandas reads an empty cell as NaN, which is an empty text here."""
    from pandas import isna

    if isinstance(X, str | bytes) or getattr(X, "shape", ())[1:] not in ((), (1,)):
        raise ValueError("X must be a list or one column of messages, each bytes or str")
    items: Iterable[Any] = np.asarray(X, object).ravel() if hasattr(X, "shape") else X
    return [as_raw(item if isinstance(item, str | bytes) or not isna(item) else "") for item in items]


def two_classes(y: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of ham and of spam, and which mail is spam. As in scikit-learn, it is the later label."""
    y = column_or_1d(y, warn=True)
    if (kind := type_of_target(y, "y", raise_unknown=True)) != "binary":
        raise ValueError(f"Only binary classification is supported. The type of the target is {kind}.")
    classes, is_spam = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has one class, and needs both ham and spam")
    first, second = (CLASS_WORDS.get(label_key(str(each))) for each in classes)
    if first is Label.SPAM or second is Label.HAM:
        raise ValueError(f"{classes[1]!s} would count as spam: use 'ham' and 'spam', 0 and 1, or booleans")
    return classes, is_spam.astype(bool)
