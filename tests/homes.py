"""Made-up mail in any amount, and homes to learn it into."""

import functools
import random
import shutil
import tempfile

from spamfilter.config import load_config
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.home import activation, teaching
from spamfilter.home.database import Database
from spamfilter.home.kept import Kept
from spamfilter.home.retraining import train_home
from spamfilter.labels import Label
from spamfilter.sources.item import Mail

OTHER = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


def database(home=None):
    return Database(load_config(home=home))


class Admin(Kept):
    """What a person can do to a home."""

    def __new__(cls, home=None):
        return super().__new__(cls, database(home))

    def learn(self, raw, label, source="", user=""):
        return self.learn_many([Mail(source, raw, label)], user) > 0

    def learn_many(self, batch, user=""):
        return teaching.learn(self.database, batch, user)

    def labels(self):
        return {mail.id: mail.label for mail in self.mail()}

    def rollback(self, model_id=None):
        return activation.rollback(self.database, model_id)

    def sync(self):
        activation.sync(self.database)


class Scoring(Filter):
    def __init__(self, home=None, model=None, spare=None, **flags):
        super().__init__(load_config(home=home, model=model, **flags), spare)

    def score(self, raw, *users, **envelope):
        return self.decide(raw, Envelope(users, **envelope)).result


def words(topic, seed, count=60):
    """Half of the words belong to the topic, and half to all mail."""
    draw = random.Random(f"{topic} {seed}")
    return " ".join(draw.choice(_vocabulary(draw.choice((topic, "common")))) for _ in range(count))


@functools.cache
def _vocabulary(topic):
    draw = random.Random(topic)
    return ["".join(draw.choices("bcdfghklmnprstvaeiou", k=7)) for _ in range(80)]


def message(text, sender="news@shop.example", link="shop.example", subject="Hello", headers=""):
    return f"From: {sender}\nSubject: {subject}\n{headers}\n{text}\nhttps://{link}/page\n".encode()


def mails(ham=0, spam=0, start=0, topics=("ham", "spam")):
    return [
        Mail(f"{topic} {number}", message(words(topic, number), f"a@host{number % 7}.example"), label)
        for label, topic, count in zip(Label, topics, (ham, spam), strict=True)
        for number in range(start, start + count)
    ]


def swapped(batch):
    return [mail._replace(label=OTHER[mail.label]) for mail in batch]


def train(home, batch=None, force=False, **changes):
    return train_home(
        database(home), batch, lambda settings: settings._replace(**changes), force=force, jobs=1
    )


def copy_trained(home):
    """Make `home` one that was trained on `mails(60, 60)`."""
    shutil.copytree(_trained().name, home)
    return str(home)


@functools.cache
def _trained():
    folder = tempfile.TemporaryDirectory()
    train(folder.name, mails(60, 60))
    return folder
