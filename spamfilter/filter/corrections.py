"""Finding the corrections that a message is, is a near copy of, or shares its sender with."""

import re
import zlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spamfilter.filter.corrections_file import RECORD, Records
from spamfilter.filter.decision import Case
from spamfilter.labels import Label
from spamfilter.mail.authentication import Origin
from spamfilter.mail.identity import id_of
from spamfilter.mail.message import Message
from spamfilter.model.likeness import Sketch, is_campaign, likeness, sketch_of
from spamfilter.model.model import Model
from spamfilter.model.overrules import Overrule
from spamfilter.model.recipe import CAMPAIGN_REPORTS, NEAR_COPY, RECIPE
from spamfilter.model.result import Result
from spamfilter.model.text import fold
from spamfilter.patterns import lazy_pattern
from spamfilter.users import SITE, key_of, user_of

Rows = NDArray[np.intp]
_OPT_OUT = lazy_pattern(r"unsubscri|opt.?out", re.IGNORECASE)
_FOOTER_CHARACTERS = 2000


class Corrections:
    """Each user's last correction of each message, sorted by the sender's domain and then oldest first."""

    def __init__(self, records: Records, features_version: int) -> None:
        _, from_the_end = np.unique((records["id"] ^ records["user"])[::-1], return_index=True)
        latest = np.sort(len(records) - 1 - from_the_end)
        rows = latest[np.argsort(records["sender"][latest], kind="stable")]
        self.are_current = features_version == RECIPE.version
        self.columns = {name: records[name][rows] for name in RECORD.names or ()}

    @cached_property
    def users(self) -> set[int]:
        """The keys of those who have corrected anything."""
        return set(self.columns["user"].tolist())

    def concerning(self, case: Case) -> "Matches | None":
        # Most mail has no correction from its sender's domain.
        senders, sender = self.columns["sender"], np.uint32(_key(case.message.sender_domain))
        rows = slice(senders.searchsorted(sender), senders.searchsorted(sender, "right"))
        return Matches(self, case, rows) if rows.start < rows.stop or not self.are_current else None


class Matches:
    """The corrections that bear on one message. `rows` are those from its sender's domain."""

    def __init__(self, corrections: Corrections, case: Case, rows: slice) -> None:
        self._case, self._columns, self._rows = case, corrections.columns, rows
        self._sketch = _sketch(case.message)
        self._related: Rows = (
            rows.start + (self._columns["sketch"][rows] == self._sketch).any(axis=1).nonzero()[0]
        )
        # Another release may have read the same message otherwise, but gave it the same id.
        maybe = self._related if corrections.are_current else np.arange(len(self._columns["id"]))
        self._itself = (
            maybe[self._columns["id"][maybe] == np.uint64(id_of(case.raw))] if len(maybe) else maybe
        )

    def overrules(self, user: str, result: Result, model: Model) -> Iterator[Overrule]:
        if len(rows := self._heeded(self._itself, user, Origin.UNKNOWN)):
            is_spam = self._columns["is_spam"][
                rows[self._columns["user"][rows].argmax()]
            ]  # the site's key is 0
            yield Overrule.TAUGHT_AS_SPAM if is_spam else Overrule.TAUGHT_AS_HAM
        yield from self._of_copies(self._heeded(self._copies, user), result, model)
        yield from self._of_sender(user)

    @cached_property
    def _copies(self) -> Rows:
        columns, rows = self._columns, self._related
        if not len(rows):
            return rows
        has_same_links = columns["links"][rows] == _links_key(self._case.message)
        is_alike = likeness(columns["sketch"][rows], self._sketch) >= NEAR_COPY
        return rows.compress(columns["covers_copies"][rows] & has_same_links & is_alike)

    def _of_copies(self, rows: Rows, result: Result, model: Model) -> Iterator[Overrule]:
        """Phishing clones real mail, and real mail repeats its templates. So a near copy is only nudged."""
        is_spam = self._columns["is_spam"][rows]
        if not is_spam.all():
            yield Overrule.COPY_OF_A_RESCUE
        elif len(rows):
            # Once the model has learned a report, its margin says what that is worth beside all other mail.
            if not len(unlearned := rows[~np.isin(self._columns["id"][rows], model.learned_spam)]):
                return
            yield Overrule.COPY_OF_A_REPORT
            leans = result.margin > model.thresholds.leaning
            leans &= result.restraint != Overrule.ONLY_LIKE_LONE_SPAM.restraint
            if leans or is_campaign(likeness(self._columns["sketch"][unlearned], self._sketch)):
                yield Overrule.REPEAT_OF_A_REPORT

    def _of_sender(self, user: str) -> Iterator[Overrule]:
        """By the user's last label for mail from this address, and how many times in a row they gave it."""
        if not (user and (author := _author_key(self._case.message))):
            return
        columns, rows = self._columns, self._rows
        is_theirs = (columns["user"][rows] == key_of(user)) & (columns["author"][rows] == author)
        last = columns["is_spam"][self._heeded(rows.start + is_theirs.nonzero()[0], user)[-CAMPAIGN_REPORTS:]]
        is_streak = len(last) == CAMPAIGN_REPORTS and last.all() == last.any()
        if len(last) and not last[-1]:
            yield Overrule.SENDER_OFTEN_RESCUED if is_streak else Overrule.SENDER_RESCUED
        elif is_streak:
            # A contact form or a friend's stolen account sends wanted mail from the same address.
            is_bulk = _is_bulk(self._case.message)
            yield Overrule.BULK_SENDER_OFTEN_REPORTED if is_bulk else Overrule.SENDER_OFTEN_REPORTED

    def _heeded(self, rows: Rows, user: str, *suspect: Origin) -> Rows:
        """The user's and the site's. Ham vouches for no forgery, and a reported forgery counts only against
        mail that is forged too, or of a `suspect` origin."""
        if not len(rows):
            return rows
        users = self._columns["user"][rows]
        is_theirs = users == key_of(user) if user else self._columns["is_owners"][rows]
        rows = rows.compress(is_theirs | (users == key_of(SITE)))
        is_spam, origins = self._columns["is_spam"][rows], self._columns["origin"][rows]
        if self._case.origin not in (Origin.FORGED, *suspect):
            return rows.compress(~is_spam | (origins != Origin.FORGED))
        return rows[is_spam] if self._case.is_forged else rows


def fingerprint(short_id: int, message: Message, label: Label) -> Records:
    """The fields of a correction's record that follow from the message alone."""
    record = np.zeros(1, RECORD)
    record["id"], record["is_spam"], record["sketch"] = short_id, label is Label.SPAM, _sketch(message)
    record["sender"], record["author"] = _key(message.sender_domain), _author_key(message)
    record["links"] = _links_key(message)
    return record


def _sketch(message: Message) -> Sketch:
    return sketch_of(fold(f"{message.subject} {message.text}", set()))


def _author_key(message: Message) -> int:
    return key_of(user_of(message.author))


def _key(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _links_key(message: Message) -> int:
    # A clone can carry its harm in an attachment as well as behind a link.
    return _key(" ".join(sorted(message.link_hosts | {file.type for file in message.attachments})))


def _is_bulk(message: Message) -> bool:
    has_header = not message.headers.keys().isdisjoint(("list-unsubscribe", "list-id", "precedence"))
    return has_header or bool(_OPT_OUT.search(" ".join([message.text[-_FOOTER_CHARACTERS:], *message.links])))
