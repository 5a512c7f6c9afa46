"""Rules, users, the history, documents and the estimators, at a usual size and at ten times that."""

import shutil
import sys
import time
from functools import partial
from pathlib import Path

import clients
import peers
from peers import SPAMFILTER
from timing import row, seconds
from workloads import as_mbox, files_in, renumbered, spliced

from spamfilter.config import load_config
from spamfilter.filter import journal
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.home.database import Database
from spamfilter.home.history import store_journal
from spamfilter.home.teaching import learn
from spamfilter.labels import Label
from spamfilter.servers.app import create_app
from spamfilter.sources.item import Mail

RULES, USERS, CORRECTIONS_EACH, VERDICTS, DOCUMENTS, FITTED = 10_000, 50, 20, 50_000, 100, 1000
USER = "user1@example.org"
_ESTIMATOR = """
import mailbox, sys
from spamfilter.estimators import SpamClassifier
ham, spam = ([box.get_bytes(key) for key in box.keys()] for box in map(mailbox.mbox, sys.argv[1:]))
SpamClassifier().fit(ham + spam, [0] * len(ham) + [1] * len(spam)).predict(ham + spam)
"""


def fill(home: Path, training: list[Path], scale: int) -> None:
    """With users' corrections and a history."""
    config = load_config(home=home)
    database, active = Database(config), Filter(config)
    raws = spliced(training, USERS * scale * CORRECTIONS_EACH)
    for user in range(USERS * scale):
        mails = [Mail("", next(raws), Label.SPAM) for _ in range(CORRECTIONS_EACH)]
        learn(database, mails, f"user{user}@example.org", model=active.model)
    decisions = active.decide_all([path.read_bytes() for path in training])
    for number in range(VERDICTS * scale):
        envelope = Envelope((f"user{number % (USERS * scale)}@example.org",), queue_id=f"Q{number}")
        journal.note(b"", envelope, decisions[number % len(decisions)], "milter", active)
    store_journal(database)


def page_seconds(home: Path, address: str) -> float:
    browser = create_app(load_config(home=home, token=peers.TOKEN)).test_client()
    browser.post("/page/sign-in", data={"token": peers.TOKEN}, follow_redirects=True)
    start = time.perf_counter()
    if (status := browser.get(address).status_code) != 200:
        raise SystemExit(f"{address}: {status}")
    return time.perf_counter() - start


def times_at(scale: int, corpora: Path, home: Path, folder: Path) -> dict[str, float]:
    train, test = (corpora / "spamassassin" / half for half in ("train", "test"))
    run, one = partial(seconds, SPAMFILTER), files_in(test)[0]
    fill(home, files_in(train / "spam"), scale)
    patterns = ("a{}@one.example", "@d{}.example", "*@*.g{}.example")
    (folder / "rules").write_text("\n".join(patterns[n % 3].format(n) for n in range(RULES * scale)))
    with_pdf = [path for path in files_in(corpora / "modern") if b"\nJVBERi0" in path.read_bytes()]
    documents = as_mbox(renumbered(with_pdf, DOCUMENTS * scale), folder / "documents")
    fitted = [as_mbox(spliced(files_in(train / each), FITTED * scale // 2), folder / each) for each in Label]
    commands = {
        "`rules import`": ("rules", "import", "--block", folder / "rules"),
        "`rules allow`": ("rules", "allow", "lee@example.net"),
        "`filter --user`, one message": ("filter", "--user", USER),
        "`score --user`, the test half": ("score", "--jobs", 1, "--user", USER, test),
        "`score`, messages with a PDF": ("score", "--jobs", 1, documents),
        "`learn --user`, one message": ("learn", "--ham", "--user", USER),
        "`history --queue-id`": ("history", "--queue-id", "Q7"),
        "`corrections list`": ("corrections", "list"),
        "`status`": ("status",),
    }
    times = {work: run(*command, "--home", home, stdin=one) for work, command in commands.items()}
    for name, address in (
        ("verdicts", "/page/verdicts?subject=zzz"),
        ("rules", "/page/rules"),
        ("corrections", "/page/corrections"),
    ):
        times[f"The page of {name}"] = page_seconds(home, address)
    run("train", "--home", home, "--force")  # so that the service starts no refit
    with peers.spamfilter(home):
        rate = clients.wrk(peers.HTTP, f"/v1/score?user={USER}", files_in(test), 4, folder=folder).per_second
    times["10,000 of `POST /v1/score?user=`"] = 10_000 / rate
    times["`erase`"] = run("erase", "--user", USER, "--home", home)
    times["`SpamClassifier`: `fit` and `predict`"] = seconds(sys.executable, "-c", _ESTIMATOR, *fitted)
    return times


def time_features(corpora: Path, home: Path, scratch: Path) -> None:
    usual, large = (
        times_at(scale, corpora, shutil.copytree(home, scratch / f"people-{scale}"), scratch)
        for scale in (1, 10)
    )
    for work in usual:
        row(work, f"{usual[work]:.2f} s", f"{large[work]:.2f} s at ten times", large[work] / usual[work])
