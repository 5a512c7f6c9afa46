"""One message as a fit takes it, and the bytes in which a home keeps that, so that a refit parses nothing."""

import json
import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_digest

from spamfilter.labels import Basis, Label
from spamfilter.mail.addresses import mailbox_of
from spamfilter.mail.headers import arrival
from spamfilter.mail.identity import id_of, unwrapped
from spamfilter.mail.parse import parse
from spamfilter.model.likeness import sketch_of
from spamfilter.model.readings import readings
from spamfilter.model.signs import SIGNS
from spamfilter.model.text import scripts_of
from spamfilter.model.vectorise import FeatureOptions, Vector, tokenise, vector_of
from spamfilter.sources.item import Mail
from spamfilter.users import key_of

_START = struct.Struct("<8sI")  # how the mail was read, and the length of the JSON that follows
_GAPS: dict[int, np.dtype[Any]] = {2: np.dtype("<u2"), 4: np.dtype("<u4")}
_shared = lru_cache(100)(frozenset[str])


class Packed(NamedTuple):
    """The gaps between a vector's sorted buckets mostly fit in 16 bits, which halves a corpus in memory."""

    block: bytes  # shared with other messages, since forked workers copy every page that holds a small object
    offset: int
    size: int
    width: int  # of a gap
    has_counts: bool  # they follow the gaps

    @classmethod
    def of(cls, vector: Vector) -> "Packed":
        gaps = vector.indices.copy()
        gaps[1:] -= vector.indices[:-1]
        width, counts = 2 if gaps.max(initial=0) < 2**16 else 4, vector.counts
        block = gaps.astype(_GAPS[width]).tobytes() + (b"" if counts is None else counts.tobytes())
        return cls(block, 0, len(gaps), width, counts is not None)

    @property
    def end(self) -> int:
        return self.offset + self.size * (self.width + self.has_counts)

    def unpacked(self) -> Vector:
        block, offset, size, width, has_counts = self
        indices = np.add.accumulate(np.frombuffer(block, _GAPS[width], size, offset), dtype=np.uint32)
        return Vector(indices, np.frombuffer(block, np.uint8, size, self.end - size) if has_counts else None)


class Example(NamedTuple):
    packed: tuple[Packed, ...]  # each of its readings; the first is fitted
    source: str = ""
    id: int = 0
    is_spam: bool = False
    arrival: float | None = None
    sketch: bytes = b""
    sender: int = 0  # the key of the address
    scripts: frozenset[str] = frozenset()
    basis: Basis = Basis.STATED
    weight: float = 1.0  # in the fit

    @classmethod
    def of(cls, vector: Vector, is_spam: bool = False) -> "Example":
        return cls((Packed.of(vector),), is_spam=is_spam)

    @property
    def size(self) -> int:
        return self.packed[0].size

    @property
    def vector(self) -> Vector:
        return self.packed[0].unpacked()

    @property
    def readings(self) -> list[Vector]:
        return [each.unpacked() for each in self.packed]

    def to_bytes(self, features: FeatureOptions) -> bytes:
        shapes = [each[2:] for each in self.packed]
        about = json.dumps(
            [self.arrival, self.sketch.hex(), self.sender, sorted(self.scripts), shapes]
        ).encode()
        vectors = (each.block[each.offset : each.end] for each in self.packed)
        return b"".join([_START.pack(stamp_of(features), len(about)), about, *vectors])


def is_current(kept: bytes | None, features: FeatureOptions) -> bool:
    return kept is not None and kept.startswith(stamp_of(features))


def hashed(mail: Mail, features: FeatureOptions) -> Mail:
    """With its id and its vector in place of its text."""
    if mail.id and is_current(mail.vector, features):
        return mail._replace(raw=b"")
    raw = unwrapped(mail.raw)
    message, *others = readings(parse(raw), features.recipe)
    tokens = tokenise(message, features)
    vectors = [
        vector_of(tokens, features),
        *(vector_of(tokenise(other, features), features) for other in others),
    ]
    example = Example(
        tuple(map(Packed.of, vectors)),
        arrival=arrival(raw),
        sketch=sketch_of(tokens.text).tobytes(),
        sender=key_of(mailbox_of(message.headers.get("from", ""))),
        scripts=scripts_of(tokens.text),
    )
    return mail._replace(raw=b"", id=mail.id or id_of(raw), vector=example.to_bytes(features))


def examples_of(mails: list[Mail]) -> list[Example]:
    """Of mail that is hashed."""
    block, offset, examples = b"".join([mail.vector or b"" for mail in mails]), 0, []
    for mail in mails:
        start = offset + _START.size
        offset = start + _START.unpack_from(block, offset)[1]
        arrived, sketch, sender, scripts, shapes = json.loads(block[start:offset].decode())
        packed = []
        for shape in shapes:
            packed.append(Packed(block, offset, *shape))
            offset = packed[-1].end
        about = (mail.source, mail.id, mail.label is Label.SPAM, arrived, bytes.fromhex(sketch), sender)
        examples.append(Example(tuple(packed), *about, _shared(tuple(scripts)), mail.basis))
    return examples


@lru_cache
def stamp_of(features: FeatureOptions) -> bytes:
    return xxh3_64_digest(repr((features, list(SIGNS))).encode())
