"""Builds the bundled starter model and background mail, and reports on builds that leave whole sources out.

python scripts/build_starter.py CORPORA

CORPORA holds spamassassin/ and modern/; corpora/README.md describes them.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from spamfilter import FeatureOptions, Label, Model, Settings, Verdict
from spamfilter.mail.message import compose
from spamfilter.mail.parse import parse
from spamfilter.model.model import STARTER_PATH
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.signs import SIGNS
from spamfilter.model.tuning import Footing, HeldOut, Thresholds
from spamfilter.model.vectorise import vectorise
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.background import BACKGROUND_PATH, STORED_AS
from spamfilter.training.classifiers import CLASSIFIERS, make_estimator
from spamfilter.training.corpus import margins_of
from spamfilter.training.example import Example, examples_of, hashed
from spamfilter.training.matrix import choose_columns, to_matrix, to_scorer
from spamfilter.training.threshold import calibrate, choose_thresholds

WRITTEN = Path(__file__).parent.parent / "corpora"
OLD = "spamassassin"
OLD_WEIGHT = 0.1  # it would drown today's mail
PARAMS = {"C": 1, "fit_intercept": True}  # no source is like the user's mail, so none is fitted closely
GROUPS = 4
KEPT_FEATURES = 200_000  # at 8 bytes each
FEWEST_WORDS = 8
HEADROOM = 0.3  # real shop mail is harder than the templates that set the threshold

PLACEHOLDER = re.compile(rb"\{\{.*?\}\}+|\{%.*?%\}|\{#.*?#\}|<%.*?%>|\*\|\w+\|\*|\$\{.*?\}")
# The corpora's redactions and our reserved domains would each give a label away.
GIVEAWAY = re.compile(r"\S{0,40}(?:redacted|\[removed\])\S{0,40}|\.example\b(?:\.(?:com|org|net)\b)?", re.I)
REDACTED_ADDRESS = re.compile(rb"^(?:From|To|Reply-To):[ ]*(?:\[removed\])?\r?\n(?![ \t])", re.I | re.M)


class Item(NamedTuple):
    source: str
    raw: bytes
    background: bytes  # what joins every fit. Collected spam has headers that only its collector gets
    whole: Example  # as it would be scored
    text: Example  # what is fitted: most of the ham has no headers and all the spam does
    reported: bool  # every second message of a source; the recipe was chosen on the others


def restored(mail: Mail) -> bytes:
    """The message less what its corpus did to it."""
    raw = REDACTED_ADDRESS.sub(b"", mail.raw).replace(b"hxxp", b"http").replace(b"[.]", b".")
    if mail.source.endswith((".html", ".txt")):
        kind = b"html" if mail.source.endswith(".html") else b"plain"
        return b"Content-Type: text/%b; charset=utf-8\n\n%b" % (kind, PLACEHOLDER.sub(b"", raw))
    return raw


def items_of(source: str, mails: Iterator[Mail]) -> Iterator[Item]:
    for position, mail in enumerate(mails):
        whole = mail._replace(raw=restored(mail))
        message = parse(whole.raw)
        text = GIVEAWAY.sub(
            "", f"{message.subject}\n{message.text}".replace("[.]", ".").replace("hxxp", "http")
        )
        # A template that is all placeholders is no message.
        if mail.label is Label.SPAM or len(text.split()) >= FEWEST_WORDS or not text.isascii():
            bare = mail._replace(raw=compose(text))
            background = whole if mail.label is Label.HAM or source.startswith("starter-") else bare
            both = examples_of([hashed(each, FeatureOptions()) for each in (whole, bare)])
            yield Item(source, whole.raw, background.raw, *both, position % 2 == 1)


def read_items(corpora: Path) -> list[Item]:
    items = list(items_of(OLD, Reader().read_labelled([corpora / OLD])))
    for label in Label:
        for path in sorted(
            [*(corpora / "modern" / label).iterdir(), *(WRITTEN / f"starter-{label}").iterdir()]
        ):
            mails = (mail._replace(label=label) for mail in Reader().read([path]))
            items += items_of(f"{path.parent.name}/{path.name}", mails)
    return items


def once_each(items: list[Item]) -> list[Item]:
    """Of a campaign's near copies, only the first."""
    kept, seen = [], set()
    for item in items:
        keys = {item.text.id, *memoryview(item.text.bands if item.text.is_spam else b"").cast("Q")}
        if seen.isdisjoint(keys):
            kept.append(item)
        seen |= keys
    return kept


def fit_small(items: list[Item]) -> LinearScorer:
    items, name = once_each(items), Settings().classifier
    examples = [item.text for item in items]
    is_spam = np.array([example.is_spam for example in examples])
    columns = choose_columns(examples, is_spam, FeatureOptions(), None, False)
    counts = np.bincount(np.concatenate([example.vector.indices for example in examples]))
    counts[: len(SIGNS)] = 0
    commonest = np.argsort(-counts, kind="stable")[:KEPT_FEATURES]
    columns.scale[np.setdiff1d(columns.buckets, commonest)] = columns.other_scale
    columns = columns._replace(buckets=np.intersect1d(columns.buckets, commonest).astype(np.uint32))
    weights = [OLD_WEIGHT if item.source == OLD else 1 for item in items]
    estimator = make_estimator(name, PARAMS).fit(to_matrix(examples, columns), is_spam, weights)
    fields, arrays = to_scorer(estimator, CLASSIFIERS[name], columns).stored()
    halved = {name: arrays[name].astype(np.float16) for name in ("weights", "scale")}
    return LinearScorer.restore({**fields, "rules": SIGNS.values()}, {**arrays, **halved})


def without_each_group(items: list[Item]) -> Iterator[tuple[list[Item], list[Item]]]:
    """Whole sources of present-day mail are dealt into a few groups. Yields the rest, and the group."""
    for is_spam in (False, True):
        names = sorted({item.source for item in items if item.whole.is_spam == is_spam} - {OLD})
        for group in (names[first::GROUPS] for first in range(min(GROUPS, len(names)))):
            yield [i for i in items if i.source not in group], [i for i in items if i.source in group]


def build(items: list[Item]) -> Model:
    margins, held = [], []
    for rest, group in without_each_group(items):
        margins.append(margins_of([item.whole for item in group], fit_small(rest)))
        held += [item.whole for item in group]
    is_spam, ids = np.array([each.is_spam for each in held]), np.array([each.id for each in held], np.uint64)
    held_out = HeldOut(np.concatenate(margins), is_spam, ids)
    footing = Footing(int((~is_spam).sum()))
    unsure, spam = choose_thresholds(held_out, Settings().target, footing, svm_scale=True)
    fitted_on = np.array([item.whole.id for item in items], np.uint64)
    thresholds = Thresholds(unsure, spam + HEADROOM)
    scripts = frozenset().union(*(item.whole.scripts for item in items if not item.whole.is_spam))
    parts = (thresholds, calibrate(held_out), held_out, fitted_on, footing, scripts)
    return Model(Settings(), fit_small(items), *parts, is_starter=True)


def save_background(items: list[Item]) -> None:
    """The gaps between set cells, bucket by bucket and a byte at a time, compress to a byte for each."""
    rows = [vectorise(parse(item.background), options).indices for options in STORED_AS for item in items]
    cells = np.concatenate([buckets.astype(np.int64) * len(rows) + row for row, buckets in enumerate(rows)])
    gaps = np.diff(np.sort(cells), prepend=0).astype("<u4")
    is_spam = [item.whole.is_spam for item in items]
    np.savez_compressed(BACKGROUND_PATH, is_spam=is_spam, gaps=gaps.view(np.uint8).reshape(-1, 4).T.copy())


def say(what: str, verdicts: list[Verdict]) -> None:
    print(f"{what}: " + ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in Verdict), flush=True)


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, path_type=Path))
@click.option("--report/--no-report", default=True, help="Also measure builds without each group of sources.")
def main(corpora: Path, report: bool) -> None:
    items = read_items(corpora)
    save_background(once_each([item for item in items if item.source != OLD]))
    model = build(items)
    model.save(STARTER_PATH)
    print(f"{model.id}: {len(items):,} messages, {len(model.to_bytes()):,} bytes, {model.thresholds}")
    if not report:
        return
    say(
        "check-ham", [model.score(mail.raw).verdict for mail in Reader().read([corpora / "modern/check-ham"])]
    )
    unseen: dict[str, list[Verdict]] = {}
    for rest, group in without_each_group(items):
        blind = build(rest)
        for item in (item for item in group if item.reported):
            kind = item.source if item.source.startswith("spam/") else item.source.partition("/")[0]
            unseen.setdefault(kind, []).append(blind.score(item.raw).verdict)
    for kind, verdicts in unseen.items():
        say(f"{kind}, from sources left out", verdicts)


if __name__ == "__main__":
    main()
