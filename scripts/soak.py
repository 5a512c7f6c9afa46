"""Keeps a service under load and abuse on loopback, kills one worker, and says what failed.

    python -m scripts.soak MAIL_FOLDER [--seconds 600] [--rate 100]

Exits 1 if a valid request failed while no worker was being killed, if acknowledged webhook mail
or a verdict in the history is missing, or if the worker that was not killed grew by more than a tenth.
"""

import argparse
import base64
import collections
import contextlib
import http.client
import itertools
import json
import os
import random
import re
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import spamfilter
from spamfilter.config import load_config
from spamfilter.files import write_atomically
from spamfilter.filter.rules import BLOCK, Rule
from spamfilter.home import history
from spamfilter.home.database import Database
from spamfilter.home.history import Search, store_journal
from spamfilter.home.people import add_rules
from spamfilter.model.model import STARTER_PATH, Model
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.reader import Reader
from tests import wire
from tests.conftest import SAMPLES
from tests.running import serving

SECRET = "a-secret-for-the-soak"
CLIENTS = 4
ANSWERED = "valid requests answered"
STALL_SECONDS = 10


class Soak:
    def __init__(self, service, mails, model_path, models, database):
        self.database = database
        self.service, self.mails, self.model_path = service, mails, model_path
        self.models = itertools.cycle(models)
        self.random = random.Random(1)
        self.numbers = itertools.count()
        self.done = []
        self.failures = []
        self.acknowledged = set()
        self.stalled = collections.deque()
        self.resident = []

    def valid_request(self):
        number = next(self.numbers)
        raw = self.mails[number % len(self.mails)]
        kind = self.random.choice(
            (self.http, self.rspamd, self.stalwart, self.spamd, self.milter, self.webhook)
        )
        started = time.monotonic()
        try:
            assert kind(raw, number)
            self.done.append(ANSWERED)
        except (AssertionError, OSError, http.client.HTTPException) as error:
            self.failures.append((started, time.monotonic(), f"{kind.__name__}: {error!r}"))

    def http(self, raw, number):
        login = "&login=someone" * (number % 10 == 0)
        return self.service.json("POST", f"/v1/score?user={user(number)}{login}", raw)["verdict"]

    def rspamd(self, raw, _):
        return self.service.json("POST", "/checkv2", raw)["action"]

    def correct(self):
        number = self.random.randrange(len(self.mails))
        with contextlib.suppress(ConnectionError):  # its worker is the one that is killed
            self.service.json("POST", f"/v1/learn?label=spam&user={user(number)}", self.mails[number])
        add_rules(self.database, [Rule(user(number), f"@host{number}.test", BLOCK)])
        self.done.append("users' corrections, and as many new rules")

    def stalwart(self, raw, _):
        hook = json.dumps(wire.stalwart_hook(raw.decode(errors="replace").encode()))
        return self.service.json("POST", "/hooks/stalwart", hook)["modifications"][-1]["value"] != "unscanned"

    def spamd(self, raw, _):
        return b"\r\nSpam: " in wire.exchange(self.service.spamd, wire.spamd_request("REPORT", raw))

    def milter(self, raw, _):
        return "X-Spam-Score" in wire.inserted_headers(wire.ask_milter(self.service.milter, raw))

    def webhook(self, raw, number):
        text = f"X-Soak: {number}\n{raw.decode(errors='replace')}"
        post = json.dumps({"MessageID": str(number), "OriginalRecipient": "a@example.test", "RawEmail": text})
        credentials = base64.b64encode(f"any:{SECRET}".encode()).decode()
        headers = {"Authorization": f"Basic {credentials}", "Content-Type": "application/json"}
        status, answer = self.service.request("POST", "/webhooks/postmark", post, headers)
        assert status == 200, answer
        self.acknowledged.add(number)
        return True

    def wire_request(self):
        raw = self.random.choice(self.mails)
        hook = json.dumps(wire.stalwart_hook(raw.decode(errors="replace").encode())).encode()
        return self.random.choice(
            [
                (self.service.http, wire.http_request(raw)),
                (self.service.http, wire.http_request(hook, path="/hooks/stalwart")),
                (self.service.spamd, wire.spamd_request("PROCESS", raw)),
                (self.service.milter, wire.POSTFIX_OFFER + wire.milter_message(raw)),
            ]
        )

    def malformed_request(self):
        port, request = self.wire_request()
        place = self.random.randrange(min(len(request), 200))
        with contextlib.suppress(OSError), wire.connect(port) as connection:
            connection.sendall(request[:place] + self.random.randbytes(8) + request[place + 4 :])
            connection.settimeout(0.1)
            wire.read_all(connection)
        self.done.append("malformed requests")

    def stall(self):
        port, request = self.wire_request()
        with contextlib.suppress(OSError):
            self.stalled.append(wire.connect(port))
            self.stalled[-1].sendall(request[: self.random.randrange(len(request))])
            self.done.append("stalled connections")
        if len(self.stalled) > 400:  # the service gave up on it long ago
            self.stalled.popleft().close()

    def swap_model(self):
        write_atomically(self.model_path, next(self.models))
        self.done.append("model swaps, a third of them damaged")

    def measure_memory(self):
        status = Path(f"/proc/{self.service.workers()[1]}/status").read_text()
        self.resident.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024)

    def run(self, seconds, rate):
        """When the worker was killed, and when its replacement was ready."""
        end = time.monotonic() + seconds
        jobs = [(self.valid_request, rate / CLIENTS)] * CLIENTS
        jobs += [(self.malformed_request, 5), (self.stall, 20), (self.swap_model, 0.5), (self.correct, 0.5)]
        jobs += [(self.measure_memory, 100 / seconds)]
        threads = [threading.Thread(target=repeat, args=(*job, end)) for job in jobs]
        for thread in threads:
            thread.start()
        time.sleep(seconds * 0.6)
        killed = time.monotonic()
        os.kill(self.service.workers()[0], signal.SIGKILL)
        self.service.wait_until_ready(workers=3)
        replaced = time.monotonic()
        for thread in threads:
            thread.join()
        for connection in self.stalled:
            connection.close()
        return killed, replaced


def user(number):
    return f"user{number % 50}@example.test"


def repeat(job, per_second, end):
    due = time.monotonic()
    while time.monotonic() < end:
        job()
        due += 1 / per_second
        time.sleep(max(due - time.monotonic(), 0))


def report(soak, killed, replaced, maildir):
    for name, count in sorted(collections.Counter(soak.done).items()):
        print(f"{name}: {count:,}")
    # A request that was under way in the killed worker cannot be answered; its mail server tries again.
    cut = [failure for failure in soak.failures if failure[0] < killed + 0.1 and failure[1] > killed]
    failed = [failure[2] for failure in soak.failures if failure not in cut]
    print(f"valid requests that failed: {len(failed)}", *failed[:10], sep="\n  ")
    print(f"requests cut off by the kill: {len(cut)}; worker replaced in {replaced - killed:.1f} s")
    stored = {int(re.search(rb"X-Soak: (\d+)", path.read_bytes())[1]) for path in maildir.glob("**/new/*")}
    missing = soak.acknowledged - stored
    print(f"webhook mail acknowledged: {len(soak.acknowledged):,}; missing: {len(missing)}")
    store_journal(soak.database)
    recorded = len(soak.database.read(history.search, Search(), None))
    print(f"verdicts in the history: {recorded:,}")
    print(
        "resident MB, by tenths of the run:",
        *(round(max(soak.resident[at : at + 10])) for at in range(0, 100, 10)),
    )
    early, late = max(soak.resident[10:30]), max(soak.resident[-20:])
    print(f"most resident memory of the surviving worker: {early:.0f} MB early, {late:.0f} MB late")
    return not failed and not missing and recorded >= soak.done.count(ANSWERED) and late <= 1.1 * early


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mail")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=100, help="valid requests a second")
    options = parser.parse_args()
    mails = [mail.raw for mail in itertools.islice(Reader(ReadOptions()).read([options.mail]), 5000)]
    starter = Model.load(STARTER_PATH).to_bytes()
    models = [spamfilter.train(SAMPLES).to_bytes(), starter[:-100], starter]
    with tempfile.TemporaryDirectory() as name:
        model_path, maildir = Path(name, "model"), Path(name, "Maildir")
        model_path.write_bytes(starter)
        arguments = (
            f"--model={model_path}",
            f"--deliver=maildir:{maildir}",
            f"--timeout={STALL_SECONDS}",
            "--allow=127.0.0.1",
        )
        environment = {"SPAMFILTER_HOME": f"{name}/home", "SPAMFILTER_WEBHOOK_SECRET": SECRET}
        database = Database(load_config(home=f"{name}/home"))
        add_rules(database, [Rule("", f"*@*.site{number}.test", BLOCK) for number in range(1000)])
        with serving(
            *arguments, spamd=True, milter=True, workers=2, token=SECRET, env=environment
        ) as service:
            soak = Soak(service, mails, model_path, models, database)
            return report(soak, *soak.run(options.seconds, options.rate), maildir)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
