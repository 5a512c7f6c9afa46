"""Made-up mail in any amount, and homes to learn it into."""

import functools
import random
import shutil
import tempfile

from spamfilter.config import load_config
from spamfilter.filter.decision import Envelope
from spamfilter.filter.filter import Filter
from spamfilter.home import history, labels, models, people, schema, teaching
from spamfilter.home.database import Database, read_state
from spamfilter.home.retraining import train_home
from spamfilter.labels import Label
from spamfilter.mail.identity import id_of
from spamfilter.sources.item import Mail

OTHER = {Label.HAM: Label.SPAM, Label.SPAM: Label.HAM}


def database(home=None):
    return Database(load_config(home=home))


class Admin:
    """What a person can do to a home, and see of it."""

    def __init__(self, home=None):
        self.database = database(home)

    def learn(self, raw, label, source="", user=""):
        return self.learn_many([Mail(source, raw, label)], user) > 0

    def learn_many(self, batch, user=""):
        return teaching.learn(self.database, batch, user)

    def rollback(self, model_id=None):
        return models.rollback(self.database, model_id)

    def sync(self):
        models.sync(self.database)

    def in_force(self):
        return self.database.read(labels.in_force)

    def counts(self):
        return self.in_force().counts

    def mail(self):
        """All that is stored, with the label that the model learns it under, if any."""
        learned = self.in_force().learned
        rows = self.database.read(lambda connection: connection.execute(schema.messages.select()).all())
        return [
            Mail(row.source, row.raw, learned[row.id].label if row.id in learned else None, row.id)
            for row in rows
        ]

    def labels(self):
        return {mail.id: mail.label for mail in self.mail()}

    def label_of(self, raw, user=""):
        return self.database.read(labels.label_of, id_of(raw), user)

    def corrections(self, user=None):
        return self.database.read(labels.corrections, user)

    def rules(self, user=None):
        return self.database.read(people.find_rules, user)

    def verdicts(self, wanted, limit):
        return self.database.read(history.search, wanted, limit)

    def models(self):
        return self.database.read(models.listing)

    def state(self):
        return self.database.read(read_state)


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
