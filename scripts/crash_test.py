"""Kill `learn`, `rules`, `history` and `train` at random moments, race two writers, and fill the disk.

    python scripts/crash_test.py [--kills 200] [--small-disk FOLDER]

After each blow, every correction and rule that a command acknowledged must be stored and in force, every
verdict must be recorded once, the database must be sound, and the model must load. The disk is "full" through
a limit on file size, and also for real if FOLDER is on a small file system of its own, which is then filled.
"""

import argparse
import contextlib
import io
import itertools
import multiprocessing.connection
import os
import random
import resource
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from spamfilter.cli.main import run
from spamfilter.config import load_config
from spamfilter.filter import journal
from spamfilter.filter.decision import Envelope
from spamfilter.filter.files import Home
from spamfilter.filter.filter import Filter
from spamfilter.home import history, labels, models
from spamfilter.home.database import Database
from spamfilter.home.history import Search, store_journal
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of

SAMPLES = Path(__file__).parent.parent / "corpora" / "samples"
USERS = ("", "ann@example.test", "bob@example.test")
SMALL_DISK_BYTES = 1 << 30

# Commands are forked with their imports done, so that the kills fall on their work and not on their start.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["spamfilter.home.retraining", "spamfilter.cli.train", "sklearn.svm"])
# Starting a process polls all the others, and of two threads that read one exit status, the second gets 255.
REAPING = threading.Lock()


def run_command(arguments, stdin, file_limit, parent):
    sys.argv[1:] = arguments
    sys.stdin, sys.stdout, sys.stderr = io.TextIOWrapper(io.BytesIO(stdin)), io.StringIO(), io.StringIO()
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    parent.send("started")
    try:
        run()
    finally:
        parent.send(sys.stderr.getvalue())


class Trial:
    """A trained home, and the corrections that it has acknowledged."""

    def __init__(self, folder, seed=0):
        self.home = str(Path(folder) / "home")
        self.random = random.Random(seed)
        self.acknowledged, self.blocked, self.noted = {}, [], []
        self.tally = Counter()
        self._last_seconds = 0.0
        self._errors = set()
        self._numbers = itertools.count()
        self._ham = [path.read_bytes() for path in sorted((SAMPLES / "ham").iterdir())]
        self._spam = [path.read_bytes() for path in sorted((SAMPLES / "spam").iterdir())]
        assert self.run(["train", str(SAMPLES)]) == 0

    def run(self, arguments, stdin=b"", kill_after=None, file_limit=None):
        """The exit status."""
        receiver, sender = PROCESSES.Pipe(duplex=False)
        work = ([*arguments, "--home", self.home], stdin, file_limit, sender)
        process = PROCESSES.Process(target=run_command, args=work)
        with REAPING:
            process.start()
        sender.close()
        receiver.recv()
        started = time.monotonic()
        multiprocessing.connection.wait([process.sentinel], kill_after)
        with REAPING:
            process.kill()
            process.join()
        self._last_seconds = time.monotonic() - started
        with contextlib.suppress(EOFError):
            errors = receiver.recv()
            assert "internal error" not in errors, errors
            self._errors.add(errors)
        return process.exitcode

    def new_mail(self):
        number = next(self._numbers)
        label, samples = (Label.SPAM, self._spam) if number % 2 else (Label.HAM, self._ham)
        return b"Subject: number %d\n" % number + samples[number // 2 % len(samples)], label

    def learn(self, **blow):
        raw, label = self.new_mail()
        user = self.random.choice(USERS)
        status = self.run(["learn", f"--{label}", *[f"--user={user}"] * bool(user)], raw, **blow)
        if status == 0:
            self.acknowledged[raw] = label, user
        return status

    def rules(self, **blow):
        sender = f"a@host{next(self._numbers)}.test"
        if (status := self.run(["rules", "block", sender], **blow)) == 0:
            self.blocked.append(sender)
        return status

    def history(self, **blow):
        """The command stores what a server has noted."""
        active, raw = Filter(load_config(home=self.home)), self._ham[0]
        for _ in range(50):
            self.noted.append(queue_id := str(next(self._numbers)))
            journal.note(raw, Envelope(queue_id=queue_id), active.decide(raw), "http", active)
        return self.run(["history"], **blow)

    def train(self, **blow):
        raw, label = self.new_mail()
        return self.run(["train", "--force", f"--{label}", "-"], raw, **blow)

    def verify(self):
        # Scoring goes first, as opening the database could repair something.
        active = Filter(load_config(home=self.home))
        assert not active.model.is_starter
        for sender in self.blocked:
            assert active.decide(b"From: %b\n\nHello" % sender.encode()).result.rule, "a rule is not in force"
        for raw, (label, user) in self.acknowledged.items():
            result = active.decide(raw, Envelope((user,))).result
            assert result.learned and result.verdict == label, "a correction is not in force"
        store_journal(database := Database(active.config))
        for raw, (label, user) in self.acknowledged.items():
            assert database.read(labels.label_of, id_of(raw), user) == label, "a correction is lost"
        assert sorted(row["queue_id"] for row in database.read(history.search, Search(), None)) == sorted(
            self.noted
        )
        assert active.model.id in [version.id for version in database.read(models.listing)]
        with contextlib.closing(sqlite3.connect(Home(self.home).database)) as connection:
            assert connection.execute("PRAGMA quick_check").fetchall() == [("ok",)]

    def kills(self, count):
        seconds = {}
        for command in (self.learn, self.train, self.rules, self.history):
            assert command() == 0
            seconds[command] = self._last_seconds
        while sum(number for what, number in self.tally.items() if "killed" in what) < count:
            command = self.random.choice(list(seconds))
            status = command(kill_after=self.random.uniform(0, 1.2 * seconds[command]))
            assert status in (0, -signal.SIGKILL)
            # Follows the machine's load, so that about one command in five outlives its kill.
            seconds[command] *= 1.02 if status else 0.92
            self.tally[f"{command.__name__} {'killed' if status else 'finished'}"] += 1
            self.verify()
            if self.random.random() < 0.2:
                assert self.learn() == 0

    def two_writers(self, rounds):
        def write(_):
            return [self.train() if turn % 10 == 1 else self.learn() for turn in range(rounds)]

        with ThreadPoolExecutor(2) as pool:
            statuses = list(itertools.chain(*pool.map(write, range(2))))
        assert not any(statuses), (statuses, self._errors)
        self.tally["commands of two writers at once"] += 2 * rounds
        self.verify()

    def size_limits(self, limits):
        for limit in limits:
            self._with_little_room("under a file size limit", file_limit=limit)
            self.verify()
        self._recover()

    def full_disk(self, rooms):
        filler = Path(self.home).with_name("filler")
        for room in rooms:
            with open(filler, "wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.home).free - room)
            self._with_little_room("on a full disk")
            filler.unlink()
            self.verify()
        self._recover()

    def _with_little_room(self, where, **blow):
        for command in (self.learn, self.train, self.rules):
            status = command(**blow)
            assert status in (0, 2)
            self.tally[f"{command.__name__} {'refused' if status else 'finished'} {where}"] += 1
            assert not Filter(load_config(home=self.home)).model.is_starter

    def _recover(self):
        assert self.learn() == self.train() == self.run(["status"]) == 0
        self.verify()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--small-disk", metavar="FOLDER")
    options = parser.parse_args()
    if options.small_disk and shutil.disk_usage(options.small_disk).total > SMALL_DISK_BYTES:
        parser.error("--small-disk will be filled, so it must be a file system of at most 1 GiB")
    os.environ.pop("SPAMFILTER_DATABASE", None)
    rooms = [0, *(4096 << shift for shift in range(14))]
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(folder)
        trial.kills(options.kills)
        trial.two_writers(20)
        trial.size_limits(rooms)
        trials = [trial]
    if options.small_disk:
        with tempfile.TemporaryDirectory(dir=options.small_disk) as folder:
            trials.append(Trial(folder))
            trials[-1].full_disk(rooms)
    for what, count in sorted(sum((trial.tally for trial in trials), Counter()).items()):
        print(f"{count:5} {what}")
    print(f"{sum(len(trial.acknowledged) for trial in trials):5} corrections acknowledged, none lost")


if __name__ == "__main__":
    main()
