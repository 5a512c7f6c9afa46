"""Running the work on an IMAP account: once, or for good."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator

from spamfilter.accounts.mailbox import Mailbox
from spamfilter.accounts.memory import Memory
from spamfilter.config import Config
from spamfilter.errors import SourceError, TrainingError
from spamfilter.learning.refreshing import keeping_fresh
from spamfilter.learning.retraining import refit
from spamfilter.sources.imap import ImapInterrupted, Login, Server, connect
from spamfilter.store.database import Database
from spamfilter.store.home import Home, HomeError
from spamfilter.users import user_of

# IDLE watches the inbox alone, so Junk is looked at this often.
LOOK_EVERY_SECONDS = 60
TRAIN_EVERY_SECONDS = 3600
LONGEST_PAUSE_SECONDS = 300

Report = Callable[[str], None]


def run_once(server: Server, login: Login, config: Config, report: Report) -> None:
    with _opened(server, login, config, report) as mailbox:
        mailbox.look()
        mailbox.sort()
        mailbox.train()
    if not config.imap_dry_run and (outcome := refit(Database(config))):
        report(f"{outcome[0].upper()}{outcome[1:]}.")


def watch(server: Server, login: Callable[[], Login], config: Config, report: Report) -> None:
    """Until interrupted. `login` is asked at each connection, since a token may have been renewed."""
    pause, next_training = None, time.monotonic()
    with keeping_fresh(config, report):
        while True:
            try:
                with _opened(server, login(), config, report) as mailbox:
                    mailbox.look()
                    report(f"Watching {config.imap_inbox}.")
                    while True:
                        pause = pause or 1
                        mailbox.sort()
                        if time.monotonic() >= next_training:
                            _train_or_say_why(mailbox, report)
                            next_training = time.monotonic() + TRAIN_EVERY_SECONDS
                        pause = 1
                        mailbox.wait(LOOK_EVERY_SECONDS)
                        mailbox.look()
            except (ImapInterrupted, HomeError) as error:
                if pause is None:  # it has never worked, so the settings are likely at fault
                    raise
                report(f"Trying again in {pause} s: {error}")
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _train_or_say_why(mailbox: Mailbox, report: Report) -> None:
    try:
        mailbox.train()
    except TrainingError as error:
        report(f"No new model: {error}")


@contextlib.contextmanager
def _opened(server: Server, login: Login, config: Config, report: Report) -> Iterator[Mailbox]:
    address = f"{login.user}@{server.host}".lower()
    account_id = hashlib.sha256(address.encode(errors="replace")).hexdigest()[:16]
    with connect(server, login) as account, _alone(config, account_id):
        database = Database(config)
        yield Mailbox(
            account, Memory(database, account_id, user_of(login.user), config.imap_dry_run), database, report
        )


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
