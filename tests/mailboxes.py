"""Invented mail in an account on the test's Dovecot."""

import itertools
import random

_WORDS = {
    "ham": "agenda budget review draft minutes garden lunch train ticket thesis chapter patch build release "
    "meeting notes sister holiday recipe choir rehearsal library seminar figures printer keys bicycle",
    "spam": "winner jackpot bonus casino pills cheap loan crypto profit claim prize urgent bargain million "
    "inheritance discount replica lottery wealth miracle singles unlock exclusive payout forex viagra",
}
_numbers = itertools.count()


def letter(kind, stamp=None, seed=None):
    """Each is a delivery of its own. The same seed gives the same text."""
    number = next(_numbers)
    words = random.Random(number if seed is None else seed).choices(_WORDS[kind].split(), k=40)
    head = f"X-Spamfilter-Verdict: {stamp}\r\n" if stamp else ""
    head += f"Message-ID: <{number}@mail.test>\r\nFrom: {words[0]}@{words[1]}.test\r\n"
    return f"{head}Subject: {' '.join(words[:4])}\r\n\r\n{' '.join(words)} \xa35\r\n".encode("latin-1")


class User:
    """What a person does in a mail client."""

    def __init__(self, dovecot):
        self.name = f"user{next(_numbers)}@example.test"
        self.dovecot = dovecot

    def receive(self, raw, folder="INBOX", flags=()):
        with self.dovecot.login(self.name) as client:
            client.append(folder, raw, flags)
        return raw

    def receive_many(self, raws, folder="INBOX"):
        with self.dovecot.login(self.name) as client:
            client.multiappend(folder, raws)

    def act(self, raw, folder, action, *arguments):
        with self.dovecot.login(self.name) as client:
            client.select_folder(folder)
            [uid] = [uid for uid, found in _fetch(client).items() if found[b"BODY[]"] == raw]
            getattr(client, action)([uid], *arguments)

    def move(self, raw, source, destination):
        self.act(raw, source, "move", destination)

    def folder(self, name):
        """The flags of each message."""
        with self.dovecot.login(self.name) as client:
            client.select_folder(name, readonly=True)
            return {
                found[b"BODY[]"]: set(found[b"FLAGS"]) - {rb"\Recent"} for found in _fetch(client).values()
            }


def _fetch(client):
    return client.fetch(client.search(), ["BODY.PEEK[]", "FLAGS"])
