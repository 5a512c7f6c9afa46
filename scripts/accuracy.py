"""Measures ranking and verdicts on splits laid out as NAME/{train,test}/{ham,spam}.

python scripts/accuracy.py CORPORA                   # report: fit on train, measure on test
python scripts/accuracy.py CORPORA --inside-train    # for choosing features and settings
python scripts/accuracy.py CORPORA --per-class 50    # a point of the learning curve
python scripts/accuracy.py CORPORA --also SPLIT      # one more split, left out of the means

A second table has the share of every other split's ham that each model calls spam.
"""

from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from spamfilter import Label, Model, Settings, Verdict
from spamfilter.cli.settings import Amend, settings_options
from spamfilter.mail.message import Message
from spamfilter.mail.parse import parse
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import Corpus, collect
from spamfilter.training.fit import fit
from spamfilter.training.measures import missed_at, roc_auc

DRAWS = 5
Half = dict[str, tuple[Message, bool]]  # by source: the message, and whether it is spam


def read(folder: Path) -> Half:
    """Every message counts, repeats included, as they do for the peers."""
    return {m.source: (parse(m.raw), m.label is Label.SPAM) for m in Reader().read_labelled([folder])}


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


def measure(model: Model, later: list[tuple[Message, bool]]) -> list[float]:
    results = model.score_messages([message for message, _ in later])
    margins, is_spam = [result.margin for result in results], np.array([is_spam for _, is_spam in later])
    flagged, unsure = (np.array([r.verdict is v for r in results]) for v in (Verdict.SPAM, Verdict.UNSURE))
    shares = [
        1 - roc_auc(margins, is_spam),
        missed_at(margins, is_spam, 0.001),
        1 - flagged[is_spam].mean(),
        unsure[~is_spam].mean(),
    ]
    return [*(100 * np.array(shares)), flagged[~is_spam].sum(), (~is_spam).sum()]


def line(name: str, row: np.ndarray) -> str:
    area, at_cut, missed, unsure, lost, ham = row
    return f"| {name} | {area:.3f} | {at_cut:.1f} | {lost:g} of {ham:,.0f} | {missed:.1f} | {unsure:.1f} |"


def ham_lost(model: Model, half: Half) -> str:
    results = model.score_messages([message for message, is_spam in half.values() if not is_spam])
    return f"{np.mean([result.verdict is Verdict.SPAM for result in results]):.2%}"


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, path_type=Path))
@click.option("--also", multiple=True, type=click.Path(exists=True, path_type=Path))
@click.option("--inside-train", is_flag=True)
@click.option("--per-class", type=int)
@settings_options
def main(
    corpora: Path, also: tuple[Path, ...], inside_train: bool, per_class: int | None, settings: Amend
) -> None:
    splits = [corpora] if (corpora / "train").is_dir() else sorted(p.parent for p in corpora.glob("*/train"))
    halves = {split: read(split / ("train" if inside_train else "test")) for split in (*splits, *also)}
    chosen, models, rows = settings(Settings()), {}, []
    print("| Split | 1-AUC % | Missed at the 0.1% cut % | Ham lost | Spam missed % | Ham unsure % |")
    for split, half in halves.items():
        corpus, measured = collect(Reader().read_labelled([split / "train"]), chosen.features), []
        for fitted, rest in trials(corpus, inside_train, per_class):
            models[split] = Model.from_bytes(fit(fitted, chosen).to_bytes())
            measured.append(measure(models[split], [half[source] for source in rest.sources or half]))
        rows.append(np.mean(measured, axis=0))
        print(line(split.name, rows[-1]), flush=True)
    counted = rows[: len(splits)]
    print(line("all", np.concatenate([np.mean(counted, axis=0)[:4], np.sum(counted, axis=0)[4:]])))
    if len(models) > 1:
        print(f"\n| Trained on | {' | '.join(split.name for split in halves)} |")
        for own, model in models.items():
            cells = ("" if split == own else ham_lost(model, half) for split, half in halves.items())
            print(f"| {own.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
