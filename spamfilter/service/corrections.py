"""Which correction, if any, decides a message.

A correction holds for its own message, and for a near copy that has the same sender's domain and the same
link hosts, unless mail with the other label is near too. Phishing clones real mail, so text is not enough.
"""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.hashing import hash_pairs, hash_words
from spamfilter.features.similarity import bands, sketch
from spamfilter.features.text import blank_punctuation, fold
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.mail.message import Message
from spamfilter.store.corrections_file import OPENING_PAIRS, RECORD, Records

# Shares of equal sketch entries, which estimate the share of word pairs that two texts have in common.
_COPY = 0.7
_NEAR = 0.5
# Two short notes above one long footer share most of their text, so a copy must also begin alike.
_SAME_OPENING = 0.6
_OPENING_CHARACTERS = 300


class Corrections:
    def __init__(self, records: Records) -> None:
        _, from_the_end = np.unique(records["id"][::-1], return_index=True)
        latest = len(records) - 1 - from_the_end
        rows = latest[np.argsort(records["sender"][latest])]
        self._senders = records["sender"][rows]
        self._links = records["links"][rows]
        self._ids = records["id"][rows]
        self._is_spam = records["is_spam"][rows]
        self._covers_copies = records["covers_copies"][rows]
        self._sketches = records["sketch"][rows]
        self._openings = records["opening"][rows]

    def label_for(self, raw: bytes, message: Message) -> Label | None:
        # Cheapest test first: most mail has no correction from its sender, and the rest none like it.
        sender = np.uint32(text_key(message.sender_domain))
        start, stop = self._senders.searchsorted(sender), self._senders.searchsorted(sender, "right")
        if start == stop:
            return None
        in_opening = np.zeros(1 << 16, bool)
        in_opening[_opening(message)] = True
        shared = in_opening.take(self._openings[start:stop]).sum(axis=1)
        rows = start + (shared > _SAME_OPENING * OPENING_PAIRS).nonzero()[0]
        if not len(rows):
            return None
        itself = rows[self._ids[rows] == np.uint64(id_of(raw))]
        return self._label(itself[0]) if len(itself) else self._label_of_original(message, rows)

    def _label_of_original(self, message: Message, rows: NDArray[np.intp]) -> Label | None:
        rows = rows[self._covers_copies[rows] & (self._links[rows] == _links_key(message))]
        if not len(rows):
            return None
        own = sketch(message)
        originals = rows[_likeness(self._sketches[rows], own) >= _COPY]
        if not len(originals):
            return None
        rivals = self._sketches[self._is_spam != self._is_spam[originals[0]]]
        return None if (_likeness(rivals, own) >= _NEAR).any() else self._label(originals[0])

    def _label(self, row: np.intp) -> Label:
        return Label.SPAM if self._is_spam[row] else Label.HAM


def record(short_id: int, message: Message, label: Label, rivals: Iterable[Message]) -> Records:
    """What scoring needs to know of a correction. `rivals` is stored mail with the other label."""
    own = sketch(message)
    contested = any(_likeness(sketch(rival).astype(np.uint16), own) >= _NEAR for rival in rivals)
    covers_copies = bool(bands(own)) and not contested
    sender = text_key(message.sender_domain)
    fields = (0, short_id, sender, _links_key(message), label == Label.SPAM, covers_copies)
    return np.array([(*fields, own.astype(np.uint16), np.resize(_opening(message), OPENING_PAIRS))], RECORD)


def text_key(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _links_key(message: Message) -> int:
    # A clone can carry its harm in an attachment as well as behind a link.
    return text_key(" ".join(sorted(message.link_hosts | {file.type for file in message.attachments})))


def _opening(message: Message) -> NDArray[np.uint16]:
    words = blank_punctuation(fold(message.text.lstrip()[:_OPENING_CHARACTERS], set()))
    # The dots pad a text of one word or none into a pair.
    return hash_pairs(hash_words(words + b" . .")[: OPENING_PAIRS + 1]).astype(np.uint16)


def _likeness(sketches: NDArray[np.uint16], own: NDArray[np.uint32]) -> NDArray[np.float64]:
    share: NDArray[np.float64] = (sketches == own.astype(np.uint16)).sum(axis=-1) / len(own)
    return share
