"""Learning from an IMAP account, and sorting it.

Each look lists both folders and compares where every message is with where it was. A change of folder
that is not ours is the user's word. Our own verdicts, stamped or acted on, teach nothing.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from spamfilter.accounts.memory import Listing, Memory, Place, Sighting, Stage
from spamfilter.deciding.decision import Envelope
from spamfilter.deciding.filter import Filter
from spamfilter.deciding.policy import HAM_TO_REJECT
from spamfilter.errors import SourceError, TrainingError
from spamfilter.fitting.giveaways import giveaways
from spamfilter.labels import Label, Verdict
from spamfilter.learning.kept import Kept
from spamfilter.learning.people import Addressees
from spamfilter.learning.retraining import train_home
from spamfilter.learning.teaching import learn
from spamfilter.learning.vetting import ModelRefused
from spamfilter.mail.parse import parse
from spamfilter.mail.stamp import stamped_verdict
from spamfilter.sources.imap import Account, Folder
from spamfilter.sources.item import Mail
from spamfilter.store.database import Database

_LABELS = {Place.INBOX: Label.HAM, Place.JUNK: Label.SPAM}
# Not \Seen or the junk keywords: mail clients set those by themselves.
_ACTED_ON = ("OR", "ANSWERED", "FLAGGED")
_UNTOUCHED = ("UNSEEN", "UNANSWERED", "UNFLAGGED")


class Mailbox:
    """One connection's work on an account. Call `look` first."""

    def __init__(
        self, account: Account, memory: Memory, database: Database, report: Callable[[str], None]
    ) -> None:
        self._account, self._memory, self._report, self._database = account, memory, report, database
        self._config = config = database.config
        self._kept, self._active = Kept(database), Filter(config)
        self._names = {Place.JUNK: config.imap_junk or account.find_junk(), Place.INBOX: config.imap_inbox}
        self._sent = config.imap_sent or account.find_sent()
        self._listings: dict[Place, Listing] = {}
        self._unfit_model = ""
        if len({name.lower() for name in self._names.values()}) == 1:
            raise SourceError("--inbox and --junk name the same folder")
        if config.imap_sort and not account.can("MOVE"):
            raise SourceError("--sort needs a server with MOVE; without it, a move would mean deleting mail")

    def look(self) -> None:
        """Note what has changed, and learn the user's moves as corrections."""
        inbox, junk = self._names[Place.INBOX], self._names[Place.JUNK]
        is_sequel = self._memory.last_looked_at(inbox, junk)
        is_same_junk = not self._memory.knows_another_junk(junk)
        if not is_sequel:
            self._report(f"Taking stock of {inbox} and {junk}.")
        # Junk first, so that a message rescued meanwhile is known to have been there.
        self._listings = {
            place: self._memory.list_folder(self._account, place, name) for place, name in self._names.items()
        }
        found: dict[str, Sighting] = {}
        moved: dict[Place, list[str]] = {place: [] for place in _LABELS}
        for key, place in self._places():
            before = self._memory.sighting(key)
            if before is None:
                found[key] = Sighting(place, self._first_stage(place, is_sequel))
            elif place in (before.place, Place.UNCLEAR):
                continue  # in both folders: a move by copying is not over until the old copy goes
            elif before.place is Place.UNCLEAR:
                found[key] = Sighting(place, before.stage)
            elif is_sequel or (place is Place.INBOX and is_same_junk):
                found[key] = Sighting(place, Stage.DONE)
                moved[place].append(key)
            else:  # other folders were named, so the message may not have moved
                found[key] = Sighting(place, Stage.DUE)
        for place, keys in moved.items():
            self._correct(place, keys)
        self._memory.close_look(found, self._listings[Place.INBOX].folder, self._listings[Place.JUNK].folder)
        if self._sent and self._config.correspondent_days:
            self._read_sent(self._account.look(self._sent))

    def sort(self) -> None:
        """Move new, untouched spam from the inbox to Junk."""
        if self._config.imap_sort and self._model_may_sort():
            while new := self._at(Place.INBOX, self._listings[Place.INBOX].uids, {Stage.NEW}):
                self._sort_out(new)

    def train(self) -> None:
        """Fit on the mail whose folder is its label. Raises TrainingError if that gives no new model."""
        taken: dict[str, Place] = {}
        mails = self._training_mail(taken)
        if (first := next(mails, None)) is None:
            return
        counts, stage = self._kept.counts(), Stage.DUE
        try:
            if self._config.imap_dry_run:
                for _ in mails:
                    pass
            else:
                mails = itertools.chain([first], mails)
                force = self._config.imap_force
                trained = train_home(
                    self._database,
                    mails,
                    lambda same: same,
                    force=force,
                    reason="imap",
                    owner=self._memory.user,
                )
                for line in (
                    *trained.notes,
                    *giveaways(trained.corpus),
                    f"Model {trained.model.id} is active.",
                ):
                    self._report(line)
            stage = Stage.DONE
        except ModelRefused:
            stage = Stage.REFUSED
            raise
        except TrainingError:
            if self._kept.counts() != counts:  # too little to fit, but kept
                stage = Stage.DONE
            raise
        finally:
            self._memory.record({key: Sighting(place, stage) for key, place in taken.items()})

    def wait(self, seconds: float) -> None:
        self._account.wait(self._listings[Place.INBOX].folder, seconds)

    def _read_sent(self, folder: Folder) -> None:
        if (first := self._memory.first_unread_sent(folder)) and first == folder.next_uid:
            return
        uids = sorted(uid for uid in self._account.search(folder) if uid >= first)[-self._config.imap_limit :]
        found = Addressees(self._database, self._account.heads(folder, uids), self._memory.user)
        if not self._config.imap_dry_run:
            found.store()
        self._memory.close_sent(folder)
        if found.people:
            self._tell(
                "Learned", "Would learn", f"as correspondents: {len(found.people):,} in {folder.name}."
            )

    def _places(self) -> Iterator[tuple[str, Place]]:
        inbox, junk = self._listings[Place.INBOX].uids, self._listings[Place.JUNK].uids
        yield from ((key, Place.UNCLEAR if key in junk else Place.INBOX) for key in inbox)
        yield from ((key, Place.JUNK) for key in junk if key not in inbox)

    def _first_stage(self, place: Place, is_sequel: bool) -> Stage:
        if place is Place.UNCLEAR:
            return Stage.DONE
        if place is Place.JUNK or not self._memory.knows_inbox(self._names[place]):
            return Stage.DUE
        # If something passed through Junk unseen, this may be it, rescued.
        return Stage.NEW if is_sequel and not self._listings[Place.JUNK].missed_some else Stage.JUDGED

    def _correct(self, place: Place, keys: list[str]) -> None:
        if not keys:
            return
        if not self._config.imap_dry_run:
            learn(self._database, (mail for _, mail in self._read(place, keys)), self._memory.user, "imap")
        self._tell(
            "Learned", "Would learn", f"as {_LABELS[place]}: {len(keys):,} moved to {self._names[place]}."
        )

    def _model_may_sort(self) -> bool:
        self._active.refresh()
        model = self._active.model
        if model.own_ham < HAM_TO_REJECT and self._unfit_model != model.id:
            self._unfit_model = model.id
            self._report(
                f"Not sorting: that needs a model tuned on {HAM_TO_REJECT} of your ham, and the active one "
                f"has {model.own_ham}."
            )
        return model.own_ham >= HAM_TO_REJECT

    def _sort_out(self, new: set[str]) -> None:
        inbox, junk = self._listings[Place.INBOX], self._names[Place.JUNK]
        untouched = self._account.search(inbox.folder, *_UNTOUCHED)
        spam = {
            key: parse(mail.raw).subject
            for key, mail in self._read(Place.INBOX, [key for key in new if inbox.uids[key] in untouched])
            if self._is_spam(mail.raw)
        }
        self._record(new, Place.INBOX, Stage.JUDGED)
        if spam and not self._config.imap_dry_run:
            # Noted before the move, so that after a crash neither folder is taken for the user's choice.
            self._record(spam, Place.UNCLEAR, Stage.JUDGED)
            self._account.move(inbox.folder, [inbox.uids[key] for key in spam], junk)
            self._record(spam, Place.JUNK, Stage.JUDGED)
            self.look()
        for subject in spam.values():
            self._tell("Moved", "Would move", f"to {junk}: {subject[:100]}")

    def _is_spam(self, raw: bytes) -> bool:
        return (
            self._active.decide(raw, Envelope((self._memory.user,))).verdict is Verdict.SPAM
            and self._kept.label_of(raw) is not Label.HAM
        )

    def _training_mail(self, taken: dict[str, Place]) -> Iterator[Mail]:
        """Fills `taken` with what it yields."""
        config = self._config
        judged = {Stage.NEW, Stage.JUDGED}
        due = {
            Stage.DUE,
            *(judged if config.imap_learn_own_verdicts else ()),
            *([Stage.REFUSED] if config.imap_force else ()),
        }
        for place, listing in self._listings.items():
            newest = list(listing.uids)[-config.imap_limit :]
            vouched: set[str] = set()
            if place is Place.INBOX:
                acted_on = self._account.search(listing.folder, *_ACTED_ON)
                vouched = {key for key in newest if listing.uids[key] in acted_on}
            skipped = []
            for key, mail in self._read(
                place, self._at(place, newest, due) | self._at(place, vouched, judged)
            ):
                if config.imap_learn_own_verdicts or key in vouched or not _is_our_verdict(place, mail.raw):
                    taken[key] = place
                    yield mail
                else:
                    skipped.append(key)
            self._record(skipped, place, Stage.JUDGED)
            name = self._names[place]
            if count := Counter(taken.values())[place]:
                self._tell("Read", "Would learn", f"as {_LABELS[place]}: {count:,} in {name}.")
            if skipped:
                self._report(f"Skipped as this filter's own verdicts: {len(skipped):,} in {name}.")

    def _at(self, place: Place, keys: Collection[str], stages: set[Stage]) -> set[str]:
        """Those that are in this folder only, and at one of these stages."""
        wanted = {Sighting(place, stage) for stage in stages}
        other = self._listings[Place.JUNK if place is Place.INBOX else Place.INBOX].uids
        return {key for key in keys if key not in other and self._memory.sighting(key) in wanted}

    def _read(self, place: Place, keys: Collection[str]) -> Iterator[tuple[str, Mail]]:
        listing = self._listings[place]
        by_uid = {listing.uids[key]: key for key in keys}
        for uid, raw in self._account.messages(listing.folder, by_uid):
            yield by_uid[uid], Mail(f"imap:{listing.folder.name};uid={uid}", raw, _LABELS[place])

    def _record(self, keys: Collection[str], place: Place, stage: Stage) -> None:
        self._memory.record(dict.fromkeys(keys, Sighting(place, stage)))

    def _tell(self, did: str, would: str, rest: str) -> None:
        self._report(f"{would if self._config.imap_dry_run else did} {rest}")


def _is_our_verdict(place: Place, raw: bytes) -> bool:
    """In Junk, only a stamp of spam explains the place. In the inbox, any stamp may: we let it through."""
    verdict = stamped_verdict(raw)
    return verdict is Verdict.SPAM if place is Place.JUNK else verdict is not None
