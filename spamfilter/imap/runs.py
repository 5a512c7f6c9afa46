"""Running the work on an IMAP account: once, or for good."""

import contextlib
import hashlib
import math
from collections.abc import Callable, Iterator
from time import monotonic, sleep

from spamfilter.config import Config
from spamfilter.errors import SourceError, TrainingError
from spamfilter.filter.files import Home, HomeError
from spamfilter.filter.filter import Filter
from spamfilter.home.database import Database
from spamfilter.home.upkeep import keeping_fresh, maintain
from spamfilter.imap.account import Account
from spamfilter.imap.connection import Connection, ImapInterrupted, Login, Server
from spamfilter.imap.mailbox import Mailbox
from spamfilter.imap.memory import Memory, Unfetchable
from spamfilter.imap.sorting import Sorter
from spamfilter.imap.training import Trainer
from spamfilter.users import user_of

# IDLE watches the inbox alone, so Junk is looked at this often.
LOOK_EVERY_SECONDS = 60
TRAIN_EVERY_SECONDS = 3600
LONGEST_PAUSE_SECONDS = 300
PAUSE_AFTER_REFUSAL_SECONDS = 60  # time for a token to be renewed

Report = Callable[[str], None]


def run_once(server: Server, login: Login, config: Config, report: Report) -> None:
    with _opened(server, login, config, report) as (mailbox, sorter, trainer):
        mailbox.look()
        sorter.sort()
        trainer.train()
    if not config.imap_dry_run and (outcome := maintain(Database(config))):
        report(f"{outcome[0].upper()}{outcome[1:]}.")


def watch(server: Server, login: Login, config: Config, report: Report) -> None:
    """Until interrupted, or until trying again is of no use."""
    pauses, next_training = _Pauses(), monotonic()
    with keeping_fresh(config, report):
        while True:
            try:
                with _opened(server, login, config, report) as (mailbox, sorter, trainer):
                    pauses.password_was_refused = False
                    mailbox.look()
                    pauses.has_worked = True
                    report(f"Watching {config.imap_inbox}.")
                    while True:
                        sorter.sort()
                        if monotonic() >= next_training:
                            _train_or_say_why(trainer, report)
                            next_training = monotonic() + TRAIN_EVERY_SECONDS
                        pauses.seconds = 1
                        mailbox.wait(LOOK_EVERY_SECONDS)
                        mailbox.look()
            except (ImapInterrupted, HomeError) as error:
                seconds = pauses.after(error)
                report(f"Trying again in {seconds} s: {error}")
                sleep(seconds)


class _Pauses:
    def __init__(self) -> None:
        self.seconds, self.has_worked, self.password_was_refused = 1, False, False

    def after(self, error: ImapInterrupted | HomeError) -> int:
        """How long to wait. Raises the error if the settings are likely at fault."""
        least = math.ceil(error.back_off_seconds) if isinstance(error, ImapInterrupted) else 0
        if not (self.has_worked or least):
            raise error
        if isinstance(error, ImapInterrupted) and error.blames_password:
            if self.password_was_refused:
                raise error
            self.password_was_refused, least = True, PAUSE_AFTER_REFUSAL_SECONDS
        seconds, self.seconds = self.seconds, min(2 * self.seconds, LONGEST_PAUSE_SECONDS)
        return max(seconds, least)


def _train_or_say_why(trainer: Trainer, report: Report) -> None:
    try:
        trainer.train()
    except TrainingError as error:
        report(f"No new model: {error}")


@contextlib.contextmanager
def _opened(
    server: Server, login: Login, config: Config, report: Report
) -> Iterator[tuple[Mailbox, Sorter, Trainer]]:
    address = f"{login.user}@{server.host}".lower()
    account_id = hashlib.sha256(address.encode(errors="replace")).hexdigest()[:16]
    with Connection(server, login) as connection, _alone(config, account_id):
        database = Database(config)
        memory = Memory(database, account_id, user_of(login.user), config.imap_dry_run)
        memory.claim_earlier_mail()
        mailbox = Mailbox(Account(connection, Unfetchable(memory, report)), memory, database, report)
        yield mailbox, Sorter(mailbox, active := Filter(config)), Trainer(mailbox, active)


@contextlib.contextmanager
def _alone(config: Config, account_id: str) -> Iterator[None]:
    """Two runs on one account would take each other's moves for the user's."""
    if config.imap_dry_run:
        yield
        return
    home = Home(config.home)
    home.create()
    with home.lock(f"imap-{account_id}", wait=False) as is_ours:
        if not is_ours:
            raise SourceError("another `spamfilter imap` is at work on this account")
        yield
