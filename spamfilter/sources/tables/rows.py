"""The rows of a table as mail."""

import re
from collections.abc import Iterator

from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.mail.headers import looks_like_mail
from spamfilter.mail.limits import MAX_MESSAGE_BYTES
from spamfilter.mail.message import compose
from spamfilter.sources import layout
from spamfilter.sources.item import Mail, ReadOptions, Tally
from spamfilter.sources.layout import Place
from spamfilter.sources.mbox import header_end
from spamfilter.sources.tables.columns import Table
from spamfilter.sources.tables.grids import Grid
from spamfilter.sources.vocabulary import CLASS_WORDS, label_key


def read_tables(
    grids: list[Grid], source: str, named: bool, place: Place | None, options: ReadOptions, tally: Tally
) -> Iterator[Mail]:
    """`place` is None if no labels are needed. A table that is not `named` must show that it holds mail."""
    sheets = [(grid, Table(grid, options)) for grid in grids if not grid.cells.empty]
    sheets = [(grid, table) for grid, table in sheets if not table.rows.empty]
    if named and not sheets:
        raise SourceError("the table has no rows")
    wanted = [(grid, table) for grid, table in sheets if table.is_about_mail()] or sheets[: int(named)]
    for grid, table in sheets:
        where = f"{source}:{grid.sheet}" if len(sheets) > 1 else source
        if any(table is other for _, other in wanted):
            yield from _rows(table, where, grid.note, place, tally)
        else:
            tally.skip(where, "with no known column of text or labels (see --text-column)")


def _rows(table: Table, where: str, note: str, place: Place | None, tally: Tally) -> Iterator[Mail]:
    label_column = table.label_column()
    text_column = table.text_column(label_column)
    texts = table.texts(text_column)
    notes = [f"text in column {table.title(text_column)}"]
    subjects = [""] * len(texts)
    if table.subject not in (None, text_column, label_column):
        subjects = table.rows[table.subject].tolist()
        notes.append(f"subject in {table.title(table.subject)}")
    labels: list[Label | None] = [None] * len(texts)
    if place and label_column is not None and (not place.given or table.has_known_labels(label_column)):
        found = table.labels(label_column)
        labels = found.tolist()
        spam = sorted(set(table.rows[label_column][found == Label.SPAM].str.strip()))[:5]
        notes.append(f"labels in {table.title(label_column)}")
        if any(label_key(word) not in CLASS_WORDS for word in spam):
            notes.append(f"spam is {', '.join(spam)}")
    elif place and (place.given or (place.label and not table.may_have_labels())):
        labels = [place.label] * len(texts)
    elif place:
        raise table.no_labels()
    tally.notes[where] = "; ".join(filter(None, [*notes, note]))

    for number, text, subject, label in zip(texts.index, texts, subjects, labels, strict=True):
        source = f"{where}:{number}"
        if place and (reason := _reason_to_skip(text + subject, label, place)):
            tally.skip(source, reason)
        else:
            tally.read[where, label] += 1
            yield Mail(source, _as_mail(text, subject)[: MAX_MESSAGE_BYTES + 1], label)


def _reason_to_skip(text: str, label: Label | None, place: Place) -> str | None:
    if label is None:
        return "with a blank or unknown label"
    if place.given and label is not place.label:
        return layout.contradicted(label)
    return None if text.strip() else "empty"


def _as_mail(text: str, subject: str) -> bytes:
    raw = text.encode(errors="replace")
    body = header_end(raw)
    if body < len(raw) and looks_like_mail(raw):
        # One line such as "Subject: hello" is how a text may start. A whole message has a sender and more.
        names = re.findall(rb"(?m)^([a-z-]+):", raw[:body].lower())
        if len(names) > 1 and (b"from" in names or b"received" in names):
            return raw
    return compose(text, subject)
