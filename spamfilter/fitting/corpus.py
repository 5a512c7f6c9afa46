"""Labelled mail as vectors: each message once, and each class oldest first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.readings import readings
from spamfilter.features.recipe import RECIPE, Recipe
from spamfilter.features.scripts import scripts_of
from spamfilter.features.similarity import SKETCH_SIZE, bands, sketch_of_vector
from spamfilter.features.vectorise import FeatureOptions, Vector, tokenise, vector_of
from spamfilter.labels import Label
from spamfilter.mail.addresses import mailbox_of
from spamfilter.mail.headers import arrival
from spamfilter.mail.identity import id_of, unwrapped
from spamfilter.mail.message import Message
from spamfilter.mail.parse import parse
from spamfilter.parallel import batches, map_in_order
from spamfilter.scoring.model import Model, Scorer, weigh
from spamfilter.scoring.neighbours import Neighbours
from spamfilter.sources.item import Mail

Progress = Callable[[str], None]
Rows = NDArray[np.intp]
_SPECIMENS = 5


class Example(NamedTuple):
    # The gaps between its sorted buckets mostly fit in 16 bits, which halves a corpus in memory. They lie
    # in a block shared with other messages, since forked workers copy every page that holds a small object.
    block: bytes
    offset: int
    size: int
    gap_type: str
    counts: NDArray[np.uint8] | None
    source: str = ""
    id: int = 0
    is_spam: bool = False
    arrival: float | None = None
    bands: Sequence[int] = ()  # shared with its near copies
    sender: str = ""
    scripts: frozenset[str] = frozenset()
    other_readings: Sequence[Vector] = ()

    @classmethod
    def of(cls, vector: Vector, **about: Any) -> "Example":
        gaps = vector.indices.copy()
        gaps[1:] -= vector.indices[:-1]
        gap_type = "u2" if gaps.max(initial=0) < 2**16 else "u4"
        return cls(gaps.astype(gap_type).tobytes(), 0, len(gaps), gap_type, vector.counts, **about)

    @property
    def vector(self) -> Vector:
        gaps = np.frombuffer(self.block, self.gap_type, self.size, self.offset).astype(np.uint32)
        return Vector(np.add.accumulate(gaps, dtype=np.uint32), self.counts)

    @property
    def readings(self) -> list[Vector]:
        return [self.vector, *self.other_readings]


@dataclass(frozen=True)
class Corpus:
    features: FeatureOptions
    examples: list[Example]
    duplicates: int = 0
    conflicts: list[str] = field(default_factory=list)
    specimens: Mapping[Label | None, list[Message]] = field(
        default_factory=dict
    )  # a few, to name features by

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
        if len(seen := specimens.setdefault(mail.label, [])) < _SPECIMENS:
            seen.append(readings(parse(unwrapped(mail.raw)), features.recipe)[0])
        return mail

    groups = batches(map(noting, mails), lambda mail: len(mail.raw))
    for batch in map_in_order(partial(_examples, features), groups, jobs, meanwhile):
        for example in batch:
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
    examples: list[Example], scorer: Scorer, neighbours: Neighbours | None = None, recipe: Recipe = RECIPE
) -> NDArray[np.float64]:
    """As when each message is scored."""
    plain = iter(scorer.margins(vector for example in examples for vector in example.readings))
    margins = np.empty(len(examples))
    for row, example in enumerate(examples):
        vectors = example.readings
        margins[row] = weigh(vectors, list(islice(plain, len(vectors))), scorer, neighbours, recipe)[1]
    return margins


def _examples(features: FeatureOptions, mails: list[Mail]) -> list[Example]:
    examples = [example_of(mail, features) for mail in mails]
    block = b"".join([example.block for example in examples])
    offsets = accumulate((len(example.block) for example in examples), initial=0)
    return [each._replace(block=block, offset=at) for each, at in zip(examples, offsets, strict=False)]


def example_of(mail: Mail, features: FeatureOptions) -> Example:
    raw = unwrapped(mail.raw)
    message, *others = readings(parse(raw), features.recipe)
    tokens = tokenise(message, features)
    vector = vector_of(tokens, features)
    is_long_enough = len(vector.indices) >= 4 * SKETCH_SIZE
    return Example.of(
        vector,
        source=mail.source,
        id=mail.id or id_of(raw),
        is_spam=mail.label is Label.SPAM,
        arrival=arrival(raw),
        bands=bands(sketch_of_vector(vector.indices, features.bits)) if is_long_enough else (),
        sender=mailbox_of(message.headers.get("from", "")),
        scripts=scripts_of(tokens.text),
        other_readings=[vector_of(tokenise(other, features), features) for other in others],
    )


def _in_order(examples: list[Example]) -> Iterator[Example]:
    """Ham, then spam, by arrival. A message without a date stays behind the one that it was read after."""
    for is_spam in (False, True):
        members = [example for example in examples if example.is_spam == is_spam]
        times, latest = [], -np.inf
        for example in members:
            latest = latest if example.arrival is None else example.arrival
            times.append(latest)
        yield from (members[row] for row in np.argsort(times, kind="stable"))
