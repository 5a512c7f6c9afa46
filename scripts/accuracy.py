"""Measures ranking and thresholds on splits laid out as NAME/{train,test}/{ham,spam}.

python scripts/accuracy.py CORPORA                   # report: fit on train, measure on test
python scripts/accuracy.py CORPORA --inside-train    # for choosing features and settings
python scripts/accuracy.py CORPORA --per-class 50    # a point of the learning curve
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from spamfilter import Label, Model, Settings
from spamfilter.cli.settings import Amend, settings_options
from spamfilter.features.vectorise import vectorise
from spamfilter.mail.parse import parse
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import Corpus, collect
from spamfilter.training.fit import fit
from spamfilter.training.metrics import missed_at, roc_auc

DRAWS = 5


def trials(corpus: Corpus, inside_train: bool, per_class: int | None) -> Iterator[tuple[Corpus, Corpus]]:
    """The mail to fit on, and what is left of `train`."""
    parts = [corpus.age <= 0.7, corpus.age > 0.3] if inside_train else [corpus.age > 0]
    for part in parts:
        if not per_class:
            yield corpus.subset(part), corpus.subset(~part)
        for seed in range(DRAWS if per_class else 0):
            random = np.random.default_rng(seed)
            classes = (np.flatnonzero(part & (corpus.is_spam == is_spam)) for is_spam in (False, True))
            drawn = np.concatenate([np.sort(random.permutation(rows)[:per_class]) for rows in classes])
            yield corpus.subset(drawn), corpus.subset(~part)


def measure(split: Path, settings: Settings, inside_train: bool, per_class: int | None) -> np.ndarray:
    corpus = collect(Reader().read_labelled([split / "train"]), settings.features)
    # Every test message counts, repeats included, as they do for the peers.
    mails = [] if inside_train else list(Reader().read_labelled([split / "test"]))
    test = [(vectorise(parse(mail.raw), settings.features), mail.label is Label.SPAM) for mail in mails]
    rows = []
    for fitted, rest in trials(corpus, inside_train, per_class):
        model = Model.from_bytes(fit(fitted, settings).to_bytes())
        later = test or [(example.vector, example.is_spam) for example in rest.examples]
        margins = np.array([model.scorer.margin(vector) for vector, _ in later])
        is_spam = np.array([is_spam for _, is_spam in later])
        flagged = margins > model.thresholds.spam
        unsure = (margins > model.thresholds.unsure) & ~flagged
        shares = [
            1 - roc_auc(margins, is_spam),
            missed_at(margins, is_spam, 0.001),
            1 - flagged[is_spam].mean(),
            unsure[~is_spam].mean(),
        ]
        rows.append([*(100 * np.array(shares)), flagged[~is_spam].sum(), (~is_spam).sum()])
    return np.mean(rows, axis=0)


def line(name: str, row: np.ndarray) -> str:
    area, at_cut, missed, unsure, lost, ham = row
    return f"| {name} | {area:.3f} | {at_cut:.1f} | {lost:g} of {ham:,.0f} | {missed:.1f} | {unsure:.1f} |"


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, path_type=Path))
@click.option("--inside-train", is_flag=True)
@click.option("--per-class", type=int)
@settings_options
def main(corpora: Path, inside_train: bool, per_class: int | None, settings: Amend) -> None:
    splits = [corpora] if (corpora / "train").is_dir() else sorted(p.parent for p in corpora.glob("*/train"))
    print("| Split | 1-AUC % | Missed at the 0.1% cut % | Ham lost | Spam missed % | Ham unsure % |")
    rows = []
    for split in splits:
        rows.append(measure(split, settings(Settings()), inside_train, per_class))
        print(line(split.name, rows[-1]), flush=True)
    print(line("all", np.concatenate([np.mean(rows, axis=0)[:4], np.sum(rows, axis=0)[4:]])))


if __name__ == "__main__":
    main()
