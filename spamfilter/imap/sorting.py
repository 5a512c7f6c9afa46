"""Moving new spam from the inbox to Junk."""

from collections.abc import Callable

from spamfilter.errors import SourceError
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.filter.policy import HAM_TO_REJECT
from spamfilter.home.kept import Kept
from spamfilter.imap.folders import Folders
from spamfilter.imap.memory import Place, Stage
from spamfilter.labels import Label, Verdict
from spamfilter.mail.parse import parse

_UNTOUCHED = ("UNSEEN", "UNANSWERED", "UNFLAGGED")


class Sorter:
    def __init__(self, folders: Folders, active: Filter) -> None:
        self._folders, self._active, self._kept = folders, active, Kept(folders.database)
        self._account, self._memory, self._config = folders.account, folders.memory, folders.database.config
        self._unfit_model = ""
        if self._config.imap_sort and not (self._account.can("MOVE") or self._account.can("UIDPLUS")):
            raise SourceError(
                "--sort needs a server with MOVE or UIDPLUS; without either, a move could delete other mail"
            )

    def sort(self, look_again: Callable[[], None]) -> None:
        if self._config.imap_sort and self._model_may_sort() and self._memory.was_sorting():
            while new := self._new():
                self._sort_out(new, look_again)
        else:  # so that no backlog is moved when sorting begins
            self._folders.record(self._new(), Place.INBOX, Stage.JUDGED)
        self._memory.note_sorting(self._config.imap_sort)

    def _new(self) -> set[str]:
        return self._folders.at(Place.INBOX, self._folders.listings[Place.INBOX].uids, {Stage.NEW})

    def _model_may_sort(self) -> bool:
        self._active.refresh()
        model = self._active.model
        if model.own_ham < HAM_TO_REJECT and self._unfit_model != model.id:
            self._unfit_model = model.id
            self._folders.report(
                f"Not sorting: that needs a model tuned on {HAM_TO_REJECT} of your ham, and the active one "
                f"has {model.own_ham}."
            )
        return model.own_ham >= HAM_TO_REJECT

    def _sort_out(self, new: set[str], look_again: Callable[[], None]) -> None:
        inbox, junk = self._folders.listings[Place.INBOX], self._folders.names[Place.JUNK]
        untouched = self._folders.matching(Place.INBOX, new, *_UNTOUCHED)
        spam = {
            key: parse(mail.raw).subject
            for key, mail in self._folders.read(Place.INBOX, untouched)
            if self._is_spam(mail.raw)
        }
        self._folders.record(new, Place.INBOX, Stage.JUDGED)
        if spam and not self._config.imap_dry_run:
            # Noted before the move, so that after a crash neither folder is taken for the user's choice.
            self._folders.record(spam, Place.UNCLEAR, Stage.JUDGED)
            self._account.move(inbox.folder, [inbox.uids[key] for key in spam], junk)
            self._folders.record(spam, Place.JUNK, Stage.JUDGED)
            look_again()
        for subject in spam.values():
            self._folders.tell("Moved", "Would move", f"to {junk}: {subject[:100]}")

    def _is_spam(self, raw: bytes) -> bool:
        return (
            self._active.decide(raw, Envelope((self._memory.user,))).verdict is Verdict.SPAM
            and self._kept.label_of(raw) is not Label.HAM
        )
