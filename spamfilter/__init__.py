"""A spam filter that rarely loses legitimate mail, and says how rarely.

model = spamfilter.train(ham=["inbox"], spam=["junk"])
model.score(raw_message).verdict
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spamfilter.library import *  # noqa: F403

__all__ = [  # noqa: F405
    "Decision", "Envelope", "FeatureOptions", "Label", "Model", "Reason", "Result", "Settings",
    "SpamFilterError", "Target", "Verdict", "decide", "load_model", "train",
]  # fmt: skip


def __getattr__(name: str) -> object:
    # Lazily, so that the command can set up its process before NumPy is imported.
    if name not in __all__:
        raise AttributeError(f"module 'spamfilter' has no attribute {name!r}")
    from spamfilter import library

    return getattr(library, name)
