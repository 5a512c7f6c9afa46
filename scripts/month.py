"""Plays each split as a month on a new server, where nobody trains and few users correct.

python scripts/month.py SPLIT...    # each holds {train,test}/{ham,spam}

The mail goes to 40 users in order of arrival. Ten of them correct four in five of the mistakes. Upkeep
runs once a day, on a clock that is moved on. --mishap adds a user who behaves worse.
"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import click

from spamfilter import Envelope, Label, Verdict
from spamfilter.config import DAY, load_config
from spamfilter.filter import journal
from spamfilter.filter.filter import Filter
from spamfilter.home.database import Database
from spamfilter.home.teaching import learn
from spamfilter.home.upkeep import maintain
from spamfilter.sources.item import Mail

USERS, CORRECTING, DILIGENCE = 40, 10, 0.8
MISHAPS = {
    "stop": "a third of the correcting users stop after a week",
    "inbox": "after a week, one moves their whole inbox to Junk",
    "catch-all": "one gets a third of all the spam, and reports one in twenty",
    "fussy": "one reports a fifth of their ham",
    "rescue": "every week, one rescues a spam",
}


class Site:
    def __init__(self, home: str, seed: int, mishap: str | None) -> None:
        self.database, self.mishap, self.chance = (
            Database(load_config(home=home)),
            mishap,
            random.Random(seed),
        )
        self.active, self.first_inbox = Filter(self.database.config), list[bytes]()
        self.rescued_in = -1

    def deliver(self, raw: bytes, label: Label, day: int) -> bool:
        """Whether it is junked."""
        number, diligence = self.chance.randrange(USERS), DILIGENCE
        if self.mishap == "catch-all" and label is Label.SPAM and self.chance.random() < 1 / 3:
            number = 0
        if number >= CORRECTING or (self.mishap == "stop" and day >= 7 and number < CORRECTING / 3):
            diligence = 0
        elif self.mishap == "catch-all" and number == 0:
            diligence = 0.05
        self.active.refresh()
        decision = self.active.decide(raw, envelope := Envelope((f"u{number}@example.org",)))
        journal.note(raw, envelope, decision, "http", self.active)
        is_junked = decision.verdict is Verdict.SPAM
        if is_junked != (label is Label.SPAM) and self.chance.random() < diligence:
            self.teach([raw], label, number)
        elif number == 0 and self.mishap == "fussy" and not is_junked and self.chance.random() < 0.2:
            self.teach([raw], Label.SPAM, number)
        elif number == 0 and not is_junked:
            self.first_inbox.append(raw)
        elif number == 0 and self.mishap == "rescue" and self.rescued_in < day // 7:
            self.rescued_in = day // 7
            self.teach([raw], Label.HAM, number)
        return is_junked

    def teach(self, raws: list[bytes], label: Label, number: int) -> None:
        mails = [Mail("http", raw, label) for raw in raws]
        learn(self.database, mails, f"u{number}@example.org", "http", self.active.model)


def play(split: Path, home: str, days: int, seed: int, mishap: str | None, verbose: bool) -> str:
    paths = {
        label: [p for half in ("train", "test") for p in sorted((split / half / label).iterdir())]
        for label in Label
    }
    site, tally, real_time = Site(home, seed, mishap), Counter[tuple[int, Label, bool]](), time.time
    for day in range(days):
        today = [
            (label, path)
            for label, each in paths.items()
            for path in each[day * len(each) // days : (day + 1) * len(each) // days]
        ]
        site.chance.shuffle(today)
        with patch("time.time", lambda day=day: real_time() + day * DAY):
            if (outcome := maintain(site.database)) and verbose:
                size = sum(path.stat().st_size for path in Path(home).iterdir())
                print(f"day {day}, {size >> 20} MB: {outcome}", flush=True)
            if mishap == "inbox" and day == 7:
                site.teach(site.first_inbox, Label.SPAM, 0)
            tally.update(
                (3 * day // days, label, site.deliver(path.read_bytes(), label, day)) for label, path in today
            )
    caught = (
        tally[n, Label.SPAM, True] / (tally[n, Label.SPAM, True] + tally[n, Label.SPAM, False])
        for n in range(3)
    )
    lost = sum(tally[third, Label.HAM, True] for third in range(3))
    shares = " | ".join(f"{share:.0%}" for share in caught)
    return f"| {split.name} | {shares} | {lost} of {len(paths[Label.HAM]):,} |"


@click.command(help=__doc__)
@click.argument("splits", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--mishap", type=click.Choice(list(MISHAPS)), help="; ".join(map(": ".join, MISHAPS.items())))
@click.option("--days", default=30, help="Spread the mail over this many days.")
@click.option("--seed", default=0)
@click.option("--verbose", is_flag=True, help="Show each refit.")
def main(splits: tuple[Path, ...], days: int, seed: int, mishap: str | None, verbose: bool) -> None:
    print("| Split | Caught: first third | Second | Last | Ham lost |")
    for split in splits:
        with tempfile.TemporaryDirectory() as home:
            print(play(split, home, days, seed, mishap, verbose), flush=True)


if __name__ == "__main__":
    main()
