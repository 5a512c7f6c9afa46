"""Training on the mail whose folder is its label. Our own verdicts count only if the user lets them stand."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator

from spamfilter.config import DAY
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.filter.sampling import as_pending
from spamfilter.home import traffic
from spamfilter.home.retraining import MailKept, train_home
from spamfilter.imap.mailbox import LABELS, Mailbox
from spamfilter.imap.memory import Box, Sighting, Stage
from spamfilter.labels import Verdict
from spamfilter.mail.stamp import is_flagged_as_spam, stamped_verdict
from spamfilter.sources.item import Mail
from spamfilter.sources.layout import basis_of
from spamfilter.training.vetting import ModelRefused, giveaways

_JUDGED = {Stage.NEW, Stage.JUDGED}
# Not \Seen or the junk keywords: mail clients set those by themselves.
_ACTED_ON = ("OR", "ANSWERED", "FLAGGED")


class Trainer:
    def __init__(self, mailbox: Mailbox, active: Filter) -> None:
        self._mailbox, self._active = mailbox, active
        self._memory, self._database, self._config = mailbox.memory, mailbox.database, mailbox.config

    def train(self) -> None:
        """Raises TrainingError if there is mail to learn and it gives no new model."""
        taken: dict[str, Box] = {}
        self._note_what_stands()
        mails = self._training_mail(taken)
        if (first := next(mails, None)) is None:
            return
        stage = Stage.DUE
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
        except MailKept:
            stage = Stage.DONE
            raise
        finally:
            self._memory.record({key: Sighting(box, stage) for key, box in taken.items()})

    def _training_mail(self, taken: dict[str, Box]) -> Iterator[Mail]:
        """Fills `taken` with what it yields."""
        config = self._config
        due = {
            Stage.DUE,
            *(_JUDGED if config.imap_learn_own_verdicts else ()),
            *([Stage.REFUSED] if config.imap_force else ()),
        }
        for box in self._mailbox.listings:
            newest = self._newest(box)
            vouched = self._mailbox.matching(box, newest, *_ACTED_ON) if box is Box.INBOX else set()
            seen, skipped = self._mailbox.matching(box, newest, "SEEN"), []
            for key, mail in self._mailbox.read(
                box, self._mailbox.at(box, newest, due) | self._mailbox.at(box, vouched, _JUDGED)
            ):
                if config.imap_learn_own_verdicts or key in vouched or not _is_our_verdict(box, mail.raw):
                    taken[key] = box
                    is_read = key in seen and not (box is Box.JUNK and is_flagged_as_spam(mail.raw))
                    yield mail._replace(basis=basis_of(mail.label, is_read, key in vouched))
                else:
                    skipped.append(key)
            self._mailbox.record(skipped, box, Stage.JUDGED)
            name = self._mailbox.names[box]
            if count := Counter(taken.values())[box]:
                self._mailbox.tell("Read", "Would learn", f"as {LABELS[box]}: {count:,} in {name}.")
            if skipped:
                self._mailbox.report(f"Skipped as this filter's own verdicts: {len(skipped):,} in {name}.")

    def _newest(self, box: Box) -> list[str]:
        return list(self._mailbox.listings[box].uids)[-self._config.imap_limit :]

    def _note_what_stands(self) -> None:
        """Mail that has long lain read in the inbox, or in Junk by our verdict, becomes pending."""
        mailbox, wait, user = self._mailbox, self._config.imap_read_days * DAY, self._memory.user
        if not (wait and self._config.traffic_days) or self._config.imap_dry_run:
            return
        lying = {box: mailbox.at(box, self._newest(box), _JUDGED) for box in mailbox.listings}
        lying[Box.INBOX] = mailbox.matching(Box.INBOX, lying[Box.INBOX], "SEEN")
        since = self._memory.read_since(lying[Box.INBOX] | lying[Box.JUNK])
        self._active.refresh()
        for box, keys in lying.items():
            ripe, rows = [key for key in keys if key in since and time.time() - since[key] >= wait], []
            for key, mail in mailbox.read(box, ripe):
                decision = self._active.decide(mail.raw, Envelope((user,)))
                # Mail that is now called otherwise than where it lies may be a mistake that was overlooked.
                if (decision.verdict is Verdict.SPAM) == (box is Box.JUNK):
                    rows.append(as_pending(mail.raw, decision, user, self._active) | {"time": since[key]})
            if ripe:
                with self._database.writing() as connection:
                    traffic.add_pending(connection, rows)
                self._memory.stop_waiting_for(ripe)


def _is_our_verdict(box: Box, raw: bytes) -> bool:
    """In Junk, only a stamp of spam explains the place. In the inbox, any stamp may: we let it through."""
    verdict = stamped_verdict(raw)
    return verdict is Verdict.SPAM if box is Box.JUNK else verdict is not None
