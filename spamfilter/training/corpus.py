"""Labelled mail as vectors: each message once, and each class oldest first."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice, pairwise

import numpy as np
from numpy.typing import NDArray

from spamfilter.labels import Label
from spamfilter.mail.identity import unwrapped
from spamfilter.mail.message import Message
from spamfilter.mail.parse import parse
from spamfilter.model.example import Example, examples_of, hashed
from spamfilter.model.likeness import SKETCH_SIZE, Sketch, count_templates
from spamfilter.model.model import Model, Scorer, weigh
from spamfilter.model.neighbours import Neighbours
from spamfilter.model.readings import readings
from spamfilter.model.recipe import HAM_PER_SENDER, HAM_PER_TEMPLATE, Recipe
from spamfilter.model.vectorise import FeatureOptions, Vector
from spamfilter.parallel import batches, map_in_order
from spamfilter.sources.item import Mail

Progress = Callable[[str], None]
Rows = NDArray[np.intp]
_SPECIMENS = 5

BACKGROUND_PATH = os.path.join(os.path.dirname(__file__), "background.npz")
# The file has each message under both of these. Other feature options use whichever has their tokens.
STORED_AS = (FeatureOptions(), FeatureOptions(tokens="words"))


@dataclass(frozen=True)
class Corpus:
    features: FeatureOptions
    examples: list[Example]
    duplicates: int = 0
    conflicts: list[str] = field(default_factory=list)
    specimens: Mapping[Label | None, list[Message]] = field(default_factory=dict)  # to name features by

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def sources(self) -> list[str]:
        return [example.source for example in self.examples]

    @cached_property
    def ids(self) -> NDArray[np.uint64]:
        return np.array([example.id for example in self.examples], np.uint64)

    @cached_property
    def is_spam(self) -> NDArray[np.bool_]:
        return np.array([example.is_spam for example in self.examples], bool)

    @cached_property
    def age(self) -> NDArray[np.float64]:
        """Each message's place in time within its class, from just over 0 to 1 for the newest."""
        age = np.zeros(len(self))
        for members in (self.is_spam, ~self.is_spam):
            age[members] = np.arange(1, members.sum() + 1) / max(members.sum(), 1)
        return age

    @property
    def sketches(self) -> Sketch:
        joined = b"".join([example.sketch for example in self.examples])
        return np.frombuffer(joined, np.uint16).reshape(-1, SKETCH_SIZE)

    @property
    def independent_ham(self) -> int:
        """How many its ham are worth. A thousand cron reports say nothing of other mail."""
        ham = self.subset(~self.is_spam)
        senders = len({example.sender or row for row, example in enumerate(ham.examples)})
        return min(len(ham), HAM_PER_TEMPLATE * count_templates(ham.sketches), HAM_PER_SENDER * senders)

    def in_other_scripts(self, scripts: frozenset[str] | None) -> NDArray[np.uint64]:
        """The ids of the mail that is not written in these scripts alone."""
        return self.ids[[scripts is not None and not each.scripts <= scripts for each in self.examples]]

    def subset(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Corpus":
        return replace(self, examples=[self.examples[row] for row in np.arange(len(self))[rows]])


def collect(
    mails: Iterable[Mail],
    features: FeatureOptions,
    jobs: int | None = None,
    progress: Progress | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> Corpus:
    """Duplicates count once. A message under both labels is left out, and named in `conflicts`."""
    kept: dict[int, Example] = {}
    conflicts: dict[int, str] = {}
    read = duplicates = 0
    specimens: dict[Label | None, list[Message]] = {}

    def noting(mail: Mail) -> Mail:
        if mail.raw and len(seen := specimens.setdefault(mail.label, [])) < _SPECIMENS:
            seen.append(readings(parse(unwrapped(mail.raw)), features.recipe)[0])
        return mail

    groups = batches(map(noting, mails), lambda mail: len(mail.raw))
    for batch in map_in_order(
        lambda group: [hashed(mail, features) for mail in group], groups, jobs, meanwhile
    ):
        for example in examples_of(batch):
            first = kept.setdefault(example.id, example)
            if first.is_spam != example.is_spam:
                conflicts.setdefault(example.id, f"{first.source} and {example.source}")
            elif first is not example:
                duplicates += 1
        read += len(batch)
        if progress:
            progress(f"Read {read:,} messages")
    examples = [example for example in kept.values() if example.id not in conflicts]
    return Corpus(features, list(_in_order(examples)), duplicates, list(conflicts.values()), specimens)


def margins(model: Model, corpus: Corpus) -> NDArray[np.float64]:
    return margins_of(corpus.examples, model.scorer, model.neighbours, model.features.recipe)


def margins_of(
    examples: list[Example], scorer: Scorer, neighbours: Neighbours | None, recipe: Recipe
) -> NDArray[np.float64]:
    """As when each message is scored."""
    margins = []
    for group in batches((example.readings for example in examples), len):
        plain = iter(scorer.margins([vector for vectors in group for vector in vectors]))
        for vectors in group:
            margins.append(weigh(vectors, list(islice(plain, len(vectors))), scorer, neighbours, recipe)[1])
    return np.array(margins)


def _in_order(examples: list[Example]) -> Iterator[Example]:
    """Ham, then spam, by arrival. A message without a date stays behind the one that it was read after."""
    for is_spam in (False, True):
        members = [example for example in examples if example.is_spam == is_spam]
        times, latest = [], -np.inf
        for example in members:
            latest = latest if example.arrival is None else example.arrival
            times.append(latest)
        yield from (members[row] for row in np.argsort(times, kind="stable"))


@lru_cache(1)
def background_mail(features: FeatureOptions) -> tuple[Example, ...]:
    """Ham and spam of many kinds and languages, which join every fit. `scripts/build_starter.py` writes it.

    A model knows only the mail that it saw: without this, whatever else is commercial or foreign is spam to
    it, and a small mailbox knows few kinds of spam. The file holds hashed features and no text.
    """
    surplus_bits = STORED_AS[0].bits - features.bits
    if surplus_bits < 0 or not features.recipe.uses_background:
        return ()
    with np.load(BACKGROUND_PATH) as stored:
        labels = stored["is_spam"].tolist()
        gaps = stored["gaps"].T.copy().view("<u4").ravel()
    buckets, rows = np.divmod(gaps.cumsum(dtype=np.int64), len(labels) * len(STORED_AS))
    # A bucket is the top bits of a hash.
    by_row = np.sort(rows << 32 | buckets >> surplus_bits)
    by_row = by_row[np.diff(by_row, prepend=-1) > 0]
    first = len(labels) * (features.tokens == "words")
    ends = by_row.searchsorted(np.arange(first, first + len(labels) + 1) << 32)
    return tuple(
        Example.of(Vector(by_row[start:end].astype(np.uint32), None), is_spam=is_spam)
        for (start, end), is_spam in zip(pairwise(ends), labels, strict=True)
    )
