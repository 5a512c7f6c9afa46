"""Finding the corrections that a message is, is a near copy of, or shares its sender with.

A near copy needs the same sender's domain and link hosts, and no mail with the other label near it.
"""

import zlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spamfilter.filter.case import Case
from spamfilter.filter.corrections_file import OPENING_PAIRS, RECORD, Records
from spamfilter.labels import Label
from spamfilter.mail.authentication import Origin
from spamfilter.mail.identity import id_of
from spamfilter.mail.message import Message
from spamfilter.model.hashing import hash_pairs, hash_words
from spamfilter.model.likeness import CAMPAIGN_LIKENESS, CAMPAIGN_REPORTS, sketch
from spamfilter.model.recipe import RECIPE
from spamfilter.model.text import blank_punctuation, fold
from spamfilter.users import SITE, key_of, user_of

# Shares of equal sketch entries, which estimate the share of word pairs that two texts have in common.
_COPY = 0.7
_NEAR = 0.5
# Two short notes above one long footer share most of their text, so a copy must also begin alike.
_SAME_OPENING = 0.6
_OPENING_CHARACTERS = 300


class Fingerprints:
    def __init__(self, records: Records, features_version: int) -> None:
        _, from_the_end = np.unique((records["id"] ^ records["user"])[::-1], return_index=True)
        latest = np.sort(len(records) - 1 - from_the_end)
        rows = latest[np.argsort(records["sender"][latest], kind="stable")]
        self.are_current = features_version == RECIPE.version
        self.columns = {name: records[name][rows] for name in RECORD.names or ()}

    def concerning(self, case: Case) -> "Taught | None":
        # Most mail has no correction from its sender's domain.
        senders, sender = self.columns["sender"], np.uint32(text_key(case.message.sender_domain))
        rows = slice(senders.searchsorted(sender), senders.searchsorted(sender, "right"))
        return Taught(self, case, rows) if rows.start < rows.stop or not self.are_current else None


class Taught:
    """The corrections that bear on one message. `rows` are those from its sender's domain, oldest first."""

    def __init__(self, fingerprints: Fingerprints, case: Case, rows: slice) -> None:
        self.case, self._columns, self._rows = case, fingerprints.columns, rows
        in_opening = np.zeros(1 << 16, bool)
        in_opening[_opening(case.message)] = True
        shared = in_opening.take(self._columns["opening"][rows]).sum(axis=1)
        self._alike = rows.start + (shared > _SAME_OPENING * OPENING_PAIRS).nonzero()[0]
        # Another release may have read the same message otherwise, but gave it the same id.
        itself = self._alike if fingerprints.are_current else np.arange(len(self._columns["id"]))
        self._itself = (
            itself[self._columns["id"][itself] == np.uint64(id_of(case.raw))] if len(itself) else itself
        )

    def label_for(self, user: str) -> Label | None:
        """What this very message was taught to be, by the user or else for the site."""
        rows = self._counting(self._itself, user, Origin.UNKNOWN)
        return self._label(rows[self._columns["user"][rows].argmax()]) if len(rows) else None

    def near_copy(self, user: str) -> tuple[Label, bool] | None:
        """The label of what it is a copy of, and whether that is a campaign."""
        columns, rows = self._columns, self._counting(self._alike, user)
        if not len(rows):
            return None
        rows = rows[
            columns["covers_copies"][rows] & (columns["links"][rows] == _links_key(self.case.message))
        ]
        likeness = _likeness(columns["sketch"][rows], self._sketch)
        if not (likeness >= _COPY).any():
            return None
        nearest = rows[likeness.argmax()]
        rivals = self._heeded_by(user, (columns["is_spam"] != columns["is_spam"][nearest]).nonzero()[0])
        if (_likeness(columns["sketch"][rivals], self._sketch) >= _NEAR).any():
            return None
        return self._label(nearest), bool((likeness >= CAMPAIGN_LIKENESS).sum() >= CAMPAIGN_REPORTS)

    def of_sender(self, user: str) -> tuple[Label | None, int]:
        """The user's last label for mail from this address, and how many times in a row they gave it."""
        if not (user and (author := author_key(self.case.message))):
            return None, 0
        columns, rows = self._columns, self._rows
        is_theirs = (columns["user"][rows] == key_of(user)) & (columns["author"][rows] == author)
        theirs = self._counting(rows.start + is_theirs.nonzero()[0], user)[::-1]
        if not len(theirs):
            return None, 0
        is_same = columns["is_spam"][theirs] == columns["is_spam"][theirs[0]]
        return self._label(theirs[0]), int(is_same.cumprod().sum())

    @cached_property
    def _sketch(self) -> NDArray[np.uint32]:
        return sketch(self.case.message)

    def _counting(self, rows: NDArray[np.intp], user: str, *suspect: Origin) -> NDArray[np.intp]:
        """Ham does not vouch for a forgery. A reported one tells only against forged or `suspect` mail."""
        if not len(rows) or not len(rows := self._heeded_by(user, rows)):
            return rows
        is_spam, origins = self._columns["is_spam"][rows], self._columns["origin"][rows]
        if self.case.origin not in (Origin.FORGED, *suspect):
            return rows.compress(~is_spam | (origins != Origin.FORGED))
        return rows[is_spam] if self.case.is_forged else rows

    def _heeded_by(self, user: str, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        users = self._columns["user"][rows]
        is_theirs = users == key_of(user) if user else self._columns["is_owners"][rows]
        return rows.compress(is_theirs | (users == key_of(SITE)))

    def _label(self, row: np.intp) -> Label:
        return Label.of(self._columns["is_spam"][row])


def record(short_id: int, message: Message, label: Label, rivals: Iterable[Message]) -> Records:
    """What scoring needs of a correction, less its user and origin. `rivals` have the other label."""
    own = sketch(message)
    contested = any(is_near(own.astype(np.uint16), rival) for rival in rivals)
    covers_copies = bool(own.any()) and not contested
    sender, opening = text_key(message.sender_domain), np.resize(_opening(message), OPENING_PAIRS)
    fields = (0, short_id, sender, _links_key(message), label == Label.SPAM, covers_copies)
    return np.array(
        [(*fields, own.astype(np.uint16), opening, 0, False, author_key(message), 0, False)], RECORD
    )


def is_near(sketches: NDArray[np.uint16], message: Message) -> NDArray[np.bool_]:
    return _likeness(sketches, sketch(message)) >= _NEAR


def author_key(message: Message) -> int:
    return key_of(user_of(message.author))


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
