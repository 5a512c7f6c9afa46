"""Training on the mail whose folder is its label. Our own verdicts, stamped or acted on, teach nothing."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator

from spamfilter.errors import TrainingError
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.home.kept import Kept
from spamfilter.home.retraining import train_home
from spamfilter.imap.folders import LABELS, Folders
from spamfilter.imap.memory import Place, Sighting, Stage
from spamfilter.labels import Label, Verdict
from spamfilter.mail.stamp import stamped_verdict
from spamfilter.sources.item import Mail
from spamfilter.training.giveaways import giveaways
from spamfilter.training.vetting import ModelRefused

# Not \Seen or the junk keywords: mail clients set those by themselves.
_ACTED_ON = ("OR", "ANSWERED", "FLAGGED")
_DAY_SECONDS = 24 * 3600


class Trainer:
    def __init__(self, folders: Folders, active: Filter) -> None:
        self._folders, self._active, self._kept = folders, active, Kept(folders.database)
        self._memory, self._database, self._config = folders.memory, folders.database, folders.database.config

    def train(self) -> None:
        """Raises TrainingError if there is mail to learn and it gives no new model."""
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
                    self._folders.report(line)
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

    def _training_mail(self, taken: dict[str, Place]) -> Iterator[Mail]:
        """Fills `taken` with what it yields."""
        config = self._config
        judged = {Stage.NEW, Stage.JUDGED}
        due = {
            Stage.DUE,
            *(judged if config.imap_learn_own_verdicts else ()),
            *([Stage.REFUSED] if config.imap_force else ()),
        }
        for place, listing in self._folders.listings.items():
            newest = list(listing.uids)[-config.imap_limit :]
            vouched: set[str] = set()
            if place is Place.INBOX:
                vouched = self._folders.matching(place, newest, *_ACTED_ON)
            skipped = []
            for key, mail in self._folders.read(
                place, self._folders.at(place, newest, due) | self._folders.at(place, vouched, judged)
            ):
                if config.imap_learn_own_verdicts or key in vouched or not _is_our_verdict(place, mail.raw):
                    taken[key] = place
                    yield mail
                else:
                    skipped.append(key)
            self._folders.record(skipped, place, Stage.JUDGED)
            if place is Place.INBOX:
                for key, mail in self._left_read(self._folders.at(place, newest, judged) - taken.keys()):
                    taken[key] = place
                    yield mail
            name = self._folders.names[place]
            if count := Counter(taken.values())[place]:
                self._folders.tell("Read", "Would learn", f"as {LABELS[place]}: {count:,} in {name}.")
            if skipped:
                self._folders.report(f"Skipped as this filter's own verdicts: {len(skipped):,} in {name}.")

    def _left_read(self, unlearned: set[str]) -> Iterator[tuple[str, Mail]]:
        """Those that have lain read in the inbox for long enough, and show no sign of being spam."""
        wait = self._config.imap_read_days * _DAY_SECONDS
        since = self._memory.read_since(
            self._folders.matching(Place.INBOX, unlearned, "SEEN") if wait else ()
        )
        ripe = [key for key, when in since.items() if time.time() - when >= wait]
        if ripe:
            self._active.refresh()
        doubted = []
        for key, mail in self._folders.read(Place.INBOX, ripe):
            if self._may_be_spam(mail.raw):
                doubted.append(key)
            else:
                yield key, mail
        self._memory.rule_out_reading(doubted)

    def _may_be_spam(self, raw: bytes) -> bool:
        if stamped_verdict(raw) is Verdict.SPAM or self._kept.label_of(raw) is Label.SPAM:
            return True
        result = self._active.decide(raw, Envelope((self._memory.user,))).result
        # A restrained `unsure` is spam that was spared, or is like mail that was reported.
        return result.verdict is Verdict.SPAM or (result.verdict is Verdict.UNSURE and bool(result.restraint))


def _is_our_verdict(place: Place, raw: bytes) -> bool:
    """In Junk, only a stamp of spam explains the place. In the inbox, any stamp may: we let it through."""
    verdict = stamped_verdict(raw)
    return verdict is Verdict.SPAM if place is Place.JUNK else verdict is not None
