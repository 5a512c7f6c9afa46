"""Replay a split's test mail in order of arrival, correcting errors as they occur, beside a fixed model.

    python scripts/replay.py CORPUS      # CORPUS/{train,test}/{ham,spam}

An error is spam that is not called spam, or ham that is. Each message is scored before it is corrected.
"""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from spamfilter.config import load_config
from spamfilter.deciding.filter import Filter
from spamfilter.labels import Label, Verdict
from spamfilter.learning.retraining import refit, train_home
from spamfilter.learning.teaching import learn
from spamfilter.mail.headers import arrival
from spamfilter.sources.reader import Reader
from spamfilter.store.database import Database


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
                before = active.model.id
                refit(database)
                active.refresh()
                tally["activated" if active.model.id != before else "refused"] += 1
            active.refresh()
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--refit-after", type=int, default=20, metavar="N", help="corrections (default: 20)")
    options = parser.parse_args()
    os.environ.pop("SPAMFILTER_DATABASE", None)
    mails = in_order(read(options.corpus / "test"))
    totals = Counter(mail.label for mail in mails)
    print(
        f"| Filter | Spam missed of {totals[Label.SPAM]:,} | Ham lost of {totals[Label.HAM]:,} "
        "| Ham unsure | Refits (refused) |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        trained = os.path.join(folder, "trained")
        train_home(
            Database(load_config(home=trained)), read(options.corpus / "train"), lambda settings: settings
        )
        for name, correct, refit_after in (
            ("Fixed model", False, 0),
            ("Corrections alone", True, 0),
            (f"Corrections, and a refit after every {options.refit_after}", True, options.refit_after),
        ):
            tally = replay(shutil.copytree(trained, os.path.join(folder, name)), mails, correct, refit_after)
            missed = totals[Label.SPAM] - tally[Label.SPAM, Verdict.SPAM]
            ham = f"{tally[Label.HAM, Verdict.SPAM]} | {tally[Label.HAM, Verdict.UNSURE]}"
            refits = f"{tally['activated'] + tally['refused']} ({tally['refused']})"
            print(f"| {name} | {missed} | {ham} | {refits} |", flush=True)


if __name__ == "__main__":
    main()
