"""Running the work on an IMAP account: once, or for good."""

import contextlib
import hashlib
import time
from collections.abc import Callable, Iterator

from spamfilter.errors import SourceError, TrainingError
from spamfilter.service.imap.mailbox import Choices, Mailbox
from spamfilter.service.imap.memory import Memory
from spamfilter.service.learning import Learner
from spamfilter.service.refreshing import keeping_fresh
from spamfilter.service.retraining import refit
from spamfilter.sources.imap import ImapInterrupted, Login, Server, connect
from spamfilter.store.home import Home, HomeError

# IDLE watches the inbox alone, so Junk is looked at this often.
LOOK_EVERY_SECONDS = 60
TRAIN_EVERY_SECONDS = 3600
LONGEST_PAUSE_SECONDS = 300

Report = Callable[[str], None]


def run_once(server: Server, login: Login, choices: Choices, report: Report) -> None:
    with _opened(server, login, choices, report) as mailbox:
        mailbox.look()
        mailbox.sort()
        mailbox.train()
    if not choices.dry_run and (outcome := refit(choices.home)):
        report(f"{outcome[0].upper()}{outcome[1:]}.")


def watch(server: Server, login: Callable[[], Login], choices: Choices, report: Report) -> None:
    """Until interrupted. `login` is asked at each connection, since a token may have been renewed."""
    pause, next_training = None, time.monotonic()
    with keeping_fresh(choices.home, report):
        while True:
            try:
                with _opened(server, login(), choices, report) as mailbox:
                    mailbox.look()
                    report(f"Watching {choices.inbox}.")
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
def _opened(server: Server, login: Login, choices: Choices, report: Report) -> Iterator[Mailbox]:
    address = f"{login.user}@{server.host}".lower()
    account_id = hashlib.sha256(address.encode(errors="replace")).hexdigest()[:16]
    with connect(server, login) as account, _alone(choices, account_id):
        yield Mailbox(account, Memory(Learner(choices.home), account_id, choices.dry_run), choices, report)


@contextlib.contextmanager
def _alone(choices: Choices, account_id: str) -> Iterator[None]:
    """Two runs on one account would take each other's moves for the user's."""
    if choices.dry_run:
        yield
        return
    home = Home(choices.home)
    home.create()
    with home.lock(f"imap-{account_id}", wait=False) as is_ours:
        if not is_ours:
            raise SourceError("another `spamfilter imap` is at work on this account")
        yield
