"""Training on the mail whose folder is its label. Our own verdicts, stamped or acted on, teach nothing."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator

from spamfilter.errors import TrainingError
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.home import labels
from spamfilter.home.retraining import train_home
from spamfilter.imap.mailbox import LABELS, Mailbox
from spamfilter.imap.memory import Box, Sighting, Stage
from spamfilter.labels import Basis, Label, Verdict
from spamfilter.mail.stamp import stamped_verdict
from spamfilter.sources.item import Mail
from spamfilter.training.vetting import ModelRefused, giveaways

# Not \Seen or the junk keywords: mail clients set those by themselves.
_ACTED_ON = ("OR", "ANSWERED", "FLAGGED")
_DAY_SECONDS = 24 * 3600


class Trainer:
    def __init__(self, mailbox: Mailbox, active: Filter) -> None:
        self._mailbox, self._active = mailbox, active
        self._memory, self._database, self._config = mailbox.memory, mailbox.database, mailbox.config

    def train(self) -> None:
        """Raises TrainingError if there is mail to learn and it gives no new model."""
        taken: dict[str, Box] = {}
        mails = self._training_mail(taken)
        if (first := next(mails, None)) is None:
            return
        counts, stage = self._database.read(labels.in_force).counts, Stage.DUE
        try:
            if self._config.imap_dry_run:
                for _ in mails:
                    pass
            else:
                all_mail, force = itertools.chain([first], mails), self._config.imap_force
                model, corpus, notes = train_home(self._database, all_mail, force=force, reason="imap")
                for line in (*notes, *giveaways(corpus), f"Model {model.id} is active."):
                    self._mailbox.report(line)
            stage = Stage.DONE
        except ModelRefused:
            stage = Stage.REFUSED
            raise
        except TrainingError:
            if self._database.read(labels.in_force).counts != counts:  # too little to fit, but kept
                stage = Stage.DONE
            raise
        finally:
            self._memory.record({key: Sighting(box, stage) for key, box in taken.items()})

    def _training_mail(self, taken: dict[str, Box]) -> Iterator[Mail]:
        """Fills `taken` with what it yields."""
        config = self._config
        judged = {Stage.NEW, Stage.JUDGED}
        due = {
            Stage.DUE,
            *(judged if config.imap_learn_own_verdicts else ()),
            *([Stage.REFUSED] if config.imap_force else ()),
        }
        for box, listing in self._mailbox.listings.items():
            newest = list(listing.uids)[-config.imap_limit :]
            vouched: set[str] = set()
            if box is Box.INBOX:
                vouched = self._mailbox.matching(box, newest, *_ACTED_ON)
            skipped = []
            for key, mail in self._mailbox.read(
                box, self._mailbox.at(box, newest, due) | self._mailbox.at(box, vouched, judged)
            ):
                if config.imap_learn_own_verdicts or key in vouched or not _is_our_verdict(box, mail.raw):
                    taken[key] = box
                    yield mail._replace(basis=Basis.ANSWERED) if key in vouched else mail
                else:
                    skipped.append(key)
            self._mailbox.record(skipped, box, Stage.JUDGED)
            if box is Box.INBOX:
                for key, mail in self._left_read(self._mailbox.at(box, newest, judged) - taken.keys()):
                    taken[key] = box
                    yield mail._replace(basis=Basis.LEFT_ALONE)
            name = self._mailbox.names[box]
            if count := Counter(taken.values())[box]:
                self._mailbox.tell("Read", "Would learn", f"as {LABELS[box]}: {count:,} in {name}.")
            if skipped:
                self._mailbox.report(f"Skipped as this filter's own verdicts: {len(skipped):,} in {name}.")

    def _left_read(self, unlearned: set[str]) -> Iterator[tuple[str, Mail]]:
        """Those that have lain read in the inbox for long enough, and show no sign of being spam."""
        wait = self._config.imap_read_days * _DAY_SECONDS
        since = self._memory.read_since(self._mailbox.matching(Box.INBOX, unlearned, "SEEN") if wait else ())
        ripe = [key for key, when in since.items() if time.time() - when >= wait]
        if ripe:
            self._active.refresh()
        doubted = []
        for key, mail in self._mailbox.read(Box.INBOX, ripe):
            if self._may_be_spam(mail.raw):
                doubted.append(key)
            else:
                yield key, mail
        self._memory.rule_out_reading(doubted)

    def _may_be_spam(self, raw: bytes) -> bool:
        if stamped_verdict(raw) is Verdict.SPAM or self._mailbox.label_in_home(raw) is Label.SPAM:
            return True
        result = self._active.decide(raw, Envelope((self._memory.user,))).result
        # A restrained `unsure` is spam that was spared, or is like mail that was reported.
        return result.verdict is Verdict.SPAM or (result.verdict is Verdict.UNSURE and bool(result.restraint))


def _is_our_verdict(box: Box, raw: bytes) -> bool:
    """In Junk, only a stamp of spam explains the place. In the inbox, any stamp may: we let it through."""
    verdict = stamped_verdict(raw)
    return verdict is Verdict.SPAM if box is Box.JUNK else verdict is not None
