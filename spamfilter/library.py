"""What `import spamfilter` offers."""

import os
from collections.abc import Iterable
from functools import lru_cache

from spamfilter.config import load_config
from spamfilter.errors import SourceError
from spamfilter.errors import SpamFilterError as SpamFilterError
from spamfilter.filter.decision import NO_ENVELOPE
from spamfilter.filter.decision import Decision as Decision
from spamfilter.filter.decision import Envelope as Envelope
from spamfilter.filter.filter import Filter
from spamfilter.labels import Label as Label
from spamfilter.labels import Verdict as Verdict
from spamfilter.mail.message import as_raw
from spamfilter.model.model import Model as Model
from spamfilter.model.result import Reason as Reason
from spamfilter.model.result import Result as Result
from spamfilter.model.settings import Settings as Settings
from spamfilter.model.settings import Target as Target
from spamfilter.model.vectorise import FeatureOptions as FeatureOptions

_Path = str | os.PathLike[str]


def decide(
    raw: bytes | str, envelope: Envelope = NO_ENVELOPE, *, home: _Path | None = None, explain: bool = False
) -> Decision:
    """What the command and the service say: by the home's newest model and corrections."""
    active = _filter(os.fspath(home or os.environ.get("SPAMFILTER_HOME", "")))
    active.refresh()
    return active.decide(as_raw(raw), envelope, explain)


@lru_cache(8)
def _filter(home: str) -> Filter:
    return Filter(load_config(home=home))


def load_model(path: _Path | None = None) -> Model:
    """The model in a file; without one, the home's active model, or else the starter."""
    return Filter(load_config()).model if path is None else Model.load(path)


def train(
    *sources: _Path,
    ham: _Path | Iterable[_Path] = (),
    spam: _Path | Iterable[_Path] = (),
    settings: Settings | None = None,
    jobs: int | None = None,
) -> Model:
    """Fit and tune a model on whatever the `train` command reads. It touches no home."""
    from spamfilter.sources.item import ReadOptions
    from spamfilter.sources.reader import Reader
    from spamfilter.training.fit import fit, gather

    settings = settings or Settings()
    reader = Reader(ReadOptions())
    corpus = gather(reader.read_labelled(_paths(sources), _paths(ham), _paths(spam)), settings, jobs)
    if reader.failures:
        raise SourceError(reader.failures[0])
    return fit(corpus, settings, jobs)


def _paths(paths: _Path | Iterable[_Path]) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]
