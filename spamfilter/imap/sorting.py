"""Moving new spam from the inbox to Junk."""

from spamfilter.errors import SourceError
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.imap.mailbox import Mailbox
from spamfilter.imap.memory import Box, Stage
from spamfilter.labels import Label, Verdict
from spamfilter.mail.parse import parse
from spamfilter.model.recipe import HAM_TO_REJECT

_UNTOUCHED = ("UNSEEN", "UNANSWERED", "UNFLAGGED")


class Sorter:
    def __init__(self, mailbox: Mailbox, active: Filter) -> None:
        self._mailbox, self._active = mailbox, active
        self._account, self._memory, self._config = mailbox.account, mailbox.memory, mailbox.config
        self._unfit_model = ""
        if self._config.imap_sort and not (self._account.can("MOVE") or self._account.can("UIDPLUS")):
            raise SourceError(
                "--sort needs a server with MOVE or UIDPLUS; without either, a move could delete other mail"
            )

    def sort(self) -> None:
        if self._config.imap_sort and self._model_may_sort() and self._memory.was_sorting():
            while new := self._new():
                self._sort_out(new)
        else:  # so that no backlog is moved when sorting begins
            self._mailbox.record(self._new(), Box.INBOX, Stage.JUDGED)
        self._memory.note_sorting(self._config.imap_sort)

    def _new(self) -> set[str]:
        return self._mailbox.at(Box.INBOX, self._mailbox.listings[Box.INBOX].uids, {Stage.NEW})

    def _model_may_sort(self) -> bool:
        self._active.refresh()
        model = self._active.model
        if model.own_ham < HAM_TO_REJECT and self._unfit_model != model.id:
            self._unfit_model = model.id
            self._mailbox.report(
                f"Not sorting: that needs a model tuned on {HAM_TO_REJECT} of your ham, and the active one "
                f"has {model.own_ham}."
            )
        return model.own_ham >= HAM_TO_REJECT

    def _sort_out(self, new: set[str]) -> None:
        inbox, junk = self._mailbox.listings[Box.INBOX], self._mailbox.names[Box.JUNK]
        untouched = self._mailbox.matching(Box.INBOX, new, *_UNTOUCHED)
        spam = {
            key: parse(mail.raw).subject
            for key, mail in self._mailbox.read(Box.INBOX, untouched)
            if self._is_spam(mail.raw)
        }
        self._mailbox.record(new, Box.INBOX, Stage.JUDGED)
        if spam and not self._config.imap_dry_run:
            # Noted before the move, so that after a crash neither folder is taken for the user's choice.
            self._mailbox.record(spam, Box.UNCLEAR, Stage.JUDGED)
            self._account.move(inbox.folder, [inbox.uids[key] for key in spam], junk)
            self._mailbox.record(spam, Box.JUNK, Stage.JUDGED)
            self._mailbox.look()
        for subject in spam.values():
            self._mailbox.tell("Moved", "Would move", f"to {junk}: {subject[:100]}")

    def _is_spam(self, raw: bytes) -> bool:
        return (
            self._active.decide(raw, Envelope((self._memory.user,))).verdict is Verdict.SPAM
            and self._mailbox.label_in_home(raw) is not Label.HAM
        )
