"""Builds the bundled starter model and background mail, and reports on builds that leave whole sources out.

python scripts/build_starter.py CORPORA

CORPORA holds spamassassin/ and modern/; corpora/README.md describes them.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from spamfilter import FeatureOptions, Label, Model, Settings, Verdict
from spamfilter.labels import Basis
from spamfilter.mail.message import compose
from spamfilter.mail.parse import parse
from spamfilter.model.example import Example, examples_of, hashed
from spamfilter.model.likeness import NO_LONE_SPAM
from spamfilter.model.model import STARTER_PATH
from spamfilter.model.recipe import RECIPE
from spamfilter.model.scorers import LinearScorer
from spamfilter.model.vectorise import Vector, vectorise
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training.corpus import BACKGROUND_PATH, STORED_AS, Corpus
from spamfilter.training.fit import fit

WRITTEN = Path(__file__).parent.parent / "corpora"
OLD = "spamassassin"
OLD_WEIGHT = 0.1  # it would drown today's mail
PARAMS = {"C": 1, "fit_intercept": True}  # no source is like the user's mail, so none is fitted closely
GROUPS = 4
FEWEST_WORDS = 8
# It knows no user: it has no neighbours, the signs keep their weights, and the background is its own mail.
FEATURES = FeatureOptions(
    recipe=RECIPE._replace(most_features=200_000, uses_background=False, sign_discount=0.0, nearest=0)
)
HEADROOM = 0.3  # real shop mail is harder than the templates that set the threshold

PLACEHOLDER = re.compile(rb"\{\{.*?\}\}+|\{%.*?%\}|\{#.*?#\}|<%.*?%>|\*\|\w+\|\*|\$\{.*?\}")
# The corpora's redactions and our reserved domains would each give a label away.
GIVEAWAY = re.compile(r"\S{0,40}(?:redacted|\[removed\])\S{0,40}|\.example\b(?:\.(?:com|org|net)\b)?", re.I)
REDACTED_ADDRESS = re.compile(rb"^(?:From|To|Reply-To):[ ]*(?:\[removed\])?\r?\n(?![ \t])", re.I | re.M)


class TextOnly(Example):
    """Fitted on its bare text and scored whole: most of the ham has no headers, and all the spam does."""

    @property
    def readings(self) -> list[Vector]:
        return super().readings[1:]


class Item(NamedTuple):
    source: str
    raw: bytes
    background: bytes  # what joins every fit. Collected spam has headers that only its collector gets
    example: TextOnly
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
            scored, text_only = examples_of([hashed(each, FEATURES) for each in (whole, bare)])
            weight = OLD_WEIGHT if source == OLD else 1
            example = scored._replace(
                packed=(text_only.packed[0], *scored.packed),
                sketch=text_only.sketch,
                weight=weight,
                basis=Basis.STATED,
            )
            yield Item(source, whole.raw, background.raw, TextOnly(*example), position % 2 == 1)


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
        example = item.example
        runs = enumerate(memoryview(example.sketch if example.is_spam else b"").cast("Q"))
        keys = {example.vector.indices.tobytes(), *((place, run) for place, run in runs if run)}
        if seen.isdisjoint(keys):
            kept.append(item)
        seen |= keys
    return kept


def groups_of_sources(items: list[Item]) -> Iterator[np.ndarray]:
    """Whole sources of present-day mail are dealt into a few groups. Yields which items are in each."""
    for is_spam in (False, True):
        names = sorted({item.source for item in items if item.example.is_spam == is_spam} - {OLD})
        for first in range(min(GROUPS, len(names))):
            yield np.array([item.source in names[first::GROUPS] for item in items])


def build(all_items: list[Item]) -> Model:
    items = once_each(all_items)
    folds = [(np.flatnonzero(~group), np.flatnonzero(group)) for group in groups_of_sources(items)]
    model = fit(
        Corpus(FEATURES, [item.example for item in items]),
        Settings(params=PARAMS, features=FEATURES),
        folds=folds,
    )
    fields, arrays = model.scorer.stored()
    halved = {name: arrays[name].astype(np.float16) for name in ("weights", "scale")}
    return replace(
        model,
        scorer=LinearScorer.restore(fields, arrays | halved),
        thresholds=model.thresholds._replace(spam=model.thresholds.spam + HEADROOM),
        fitted_on=np.array([item.example.id for item in all_items], np.uint64),
        lone_spam=NO_LONE_SPAM,  # none of its spam is a user's report of a forgery
        is_starter=True,
    )


def save_background(items: list[Item]) -> None:
    """The gaps between set cells, bucket by bucket and a byte at a time, compress to a byte for each."""
    rows = [vectorise(parse(item.background), options).indices for options in STORED_AS for item in items]
    cells = np.concatenate([buckets.astype(np.int64) * len(rows) + row for row, buckets in enumerate(rows)])
    gaps = np.diff(np.sort(cells), prepend=0).astype("<u4")
    is_spam = [item.example.is_spam for item in items]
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
    for group in groups_of_sources(items):
        blind = build(list(compress(items, ~group)))
        for item in (item for item in compress(items, group) if item.reported):
            kind = item.source if item.source.startswith("spam/") else item.source.partition("/")[0]
            unseen.setdefault(kind, []).append(blind.score(item.raw).verdict)
    for kind, verdicts in unseen.items():
        say(f"{kind}, from sources left out", verdicts)


if __name__ == "__main__":
    main()
