"""Replay each split's test mail in order of arrival, correcting errors as they occur, beside a fixed model.

    python scripts/replay.py CORPORA      # CORPORA/NAME/{train,test}/{ham,spam}, or one such split

An error is spam that is not called spam, or ham that is. Each message is scored before it is corrected.
"""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from spamfilter.config import load_config
from spamfilter.filter.filter import Filter
from spamfilter.home.database import Database
from spamfilter.home.retraining import refit, train_home
from spamfilter.home.teaching import learn
from spamfilter.labels import Label, Verdict
from spamfilter.mail.headers import arrival
from spamfilter.sources.reader import Reader


def read(folder):
    return list(Reader().read_labelled((), [folder / "ham"], [folder / "spam"]))


def in_order(mails):
    """By arrival if every message has one, else with each class spread evenly in the order of its files."""
    if all(arrival(mail.raw) is not None for mail in mails):
        return sorted(mails, key=lambda mail: arrival(mail.raw))
    totals, seen, places = Counter(mail.label for mail in mails), Counter(), []
    for mail in mails:
        seen[mail.label] += 1
        places.append(seen[mail.label] / totals[mail.label])
    return [mail for _, mail in sorted(zip(places, mails, strict=True), key=lambda pair: pair[0])]


def replay(home, mails, correct, refit_after):
    config = load_config(home=home)
    active, database, tally = Filter(config), Database(config), Counter()
    for mail in mails:
        verdict = active.decide(mail.raw).verdict
        tally[mail.label, verdict] += 1
        if correct and (verdict == Verdict.SPAM) != (mail.label == Label.SPAM):
            tally["corrections"] += learn(database, [mail])
            if refit_after and tally["corrections"] % refit_after == 0:
                refit(database)
            active.refresh()
    return tally


def measure(split, refit_after):
    """The cells of the table's row."""
    mails = in_order(read(split / "test"))
    totals = Counter(mail.label for mail in mails)
    with tempfile.TemporaryDirectory() as folder:
        trained = os.path.join(folder, "trained")
        train_home(Database(load_config(home=trained)), read(split / "train"))
        tallies = [
            replay(shutil.copytree(trained, os.path.join(folder, str(way))), mails, *way)
            for way in ((False, 0), (True, 0), (True, refit_after))
        ]
    missed = [totals[Label.SPAM] - tally[Label.SPAM, Verdict.SPAM] for tally in tallies]
    ham = [tallies[-1][Label.HAM, verdict] for verdict in (Verdict.SPAM, Verdict.UNSURE)]
    return [totals[Label.SPAM], *missed, totals[Label.HAM], *ham]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--refit-after", type=int, default=20, metavar="N", help="corrections (default: 20)")
    options = parser.parse_args()
    os.environ.pop("SPAMFILTER_DATABASE", None)
    corpora, rows = options.corpora, []
    splits = [corpora] if (corpora / "train").is_dir() else sorted(p.parent for p in corpora.glob("*/train"))
    print("| Split | Spam | Missed: fixed model | With corrections | And refits | Ham | Lost | Unsure |")
    for split in splits:
        rows.append(measure(split, options.refit_after))
        print(f"| {split.name} | {' | '.join(f'{cell:,}' for cell in rows[-1])} |", flush=True)
    print(f"| All | {' | '.join(f'{sum(column):,}' for column in zip(*rows, strict=True))} |")


if __name__ == "__main__":
    main()
