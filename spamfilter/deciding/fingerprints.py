"""Finding the correction that a message is, or is a near copy of.

A near copy needs the same sender's domain and link hosts, and no mail with the other label near it.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.hashing import hash_pairs, hash_words
from spamfilter.features.recipe import RECIPE
from spamfilter.features.similarity import CAMPAIGN_LIKENESS, CAMPAIGN_REPORTS, bands, sketch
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
_NO_ROWS = np.empty(0, np.intp)


class Match(NamedTuple):
    label: Label
    is_itself: bool
    is_campaign: bool = False


class Fingerprints:
    def __init__(self, records: Records, features_version: int) -> None:
        _, from_the_end = np.unique(records["id"][::-1], return_index=True)
        latest = len(records) - 1 - from_the_end
        rows = latest[np.argsort(records["sender"][latest])]
        self._are_current = features_version == RECIPE.version
        self._senders = records["sender"][rows]
        self._links = records["links"][rows]
        self._ids = records["id"][rows]
        self._is_spam = records["is_spam"][rows]
        self._covers_copies = records["covers_copies"][rows]
        self._sketches = records["sketch"][rows]
        self._openings = records["opening"][rows]

    def match(self, raw: bytes, message: Message) -> Match | None:
        rows = self._beginning_alike(message)
        # Another release may have read the same message otherwise, but gave it the same id.
        candidates = rows if self._are_current else np.arange(len(self._ids))
        if len(candidates) and len(itself := candidates[self._ids[candidates] == np.uint64(id_of(raw))]):
            return Match(Label.SPAM if self._is_spam[itself[0]] else Label.HAM, is_itself=True)
        return self._near_copy(message, rows) if len(rows) else None

    def _beginning_alike(self, message: Message) -> NDArray[np.intp]:
        # Cheapest test first: most mail has no correction from its sender, and the rest none like it.
        sender = np.uint32(text_key(message.sender_domain))
        start, stop = self._senders.searchsorted(sender), self._senders.searchsorted(sender, "right")
        if start == stop:
            return _NO_ROWS
        in_opening = np.zeros(1 << 16, bool)
        in_opening[_opening(message)] = True
        shared = in_opening.take(self._openings[start:stop]).sum(axis=1)
        rows: NDArray[np.intp] = start + (shared > _SAME_OPENING * OPENING_PAIRS).nonzero()[0]
        return rows

    def _near_copy(self, message: Message, rows: NDArray[np.intp]) -> Match | None:
        rows = rows[self._covers_copies[rows] & (self._links[rows] == _links_key(message))]
        likeness = _likeness(self._sketches[rows], own := sketch(message))
        if not (likeness >= _COPY).any():
            return None
        is_spam = self._is_spam[rows[likeness.argmax()]]
        if (_likeness(self._sketches[self._is_spam != is_spam], own) >= _NEAR).any():
            return None
        is_campaign = bool((likeness >= CAMPAIGN_LIKENESS).sum() >= CAMPAIGN_REPORTS)
        return Match(Label.SPAM if is_spam else Label.HAM, False, is_campaign)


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
