"""Finding a table's columns of text and labels, and what the labels mean."""

from collections.abc import Iterable

import pandas as pd

from spamfilter.labels import Label
from spamfilter.sources import vocabulary
from spamfilter.sources.item import AmbiguousSourceError, ReadOptions
from spamfilter.sources.tables.grids import Grid
from spamfilter.sources.tables.header_row import split_header
from spamfilter.sources.vocabulary import CLASS_WORDS, LABEL_WORDS, column_key, label_key

_SAMPLE_ROWS = 1000
_SHORT_WORD = 3
_MAX_LABELS = 12
_MAX_LABEL_LENGTH = 40


class Table:
    """`rows` has the data alone. Columns go by position; `names` is empty if there is no header."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self._options = options
        self._separator = grid.separator
        rows = grid.cells.loc[[bool("".join(row).strip()) for row in grid.cells.to_numpy()]]
        header = grid.header
        if header is None:
            header, rows = split_header(rows, options)
        self.rows = rows
        self.names = [name.strip() for name in header]
        self._keys = [column_key(name) for name in self.names]
        # Spread out, since tables are often sorted by label.
        self._sample = rows.iloc[:: len(rows) // _SAMPLE_ROWS + 1]
        self._used: list[int] = [column for column in rows if (rows[column] != "").any()]
        self.subject = self._by_name(vocabulary.SUBJECT_NAMES)

    def is_about_mail(self) -> bool:
        """Whether anything says that this table holds messages, rather than a list of files or accounts."""
        options = self._options
        named = {column_key(name) for name in (options.text_column, options.label_column) if name}
        return (
            any(name.isdigit() for name in named)
            or not named.isdisjoint(self._keys)
            or self._by_name(vocabulary.TEXT_NAMES) is not None
            or any(self._share(column, CLASS_WORDS) > 0.25 for column in self._used)
            or ("label" in self._keys)
        )

    def title(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else str(column + 1)

    def text_column(self, label: int | None) -> int:
        if self._options.text_column:
            return self._chosen(self._options.text_column, "--text-column")
        others = [column for column in self._used if column != label]
        others = [column for column in others if column != self.subject] or others
        prose = {column: self._prose(column) for column in others}
        most = max(prose.values(), default=0)
        for name in vocabulary.TEXT_NAMES:
            # "email" may be an address, and "message" a number.
            for column in others:
                if self._keys and self._keys[column] == name and prose[column] >= most / 4:
                    return column
        spilled = self._spill_start()
        prose = {column: length for column, length in prose.items() if column < spilled}
        most = max(prose.values(), default=0)
        likely = [column for column in prose if prose[column] > most / 2]
        if len(likely) == 1:
            return likely[0]
        raise AmbiguousSourceError(f"name the column of text with --text-column ({self._listing()})")

    def texts(self, column: int) -> pd.Series:
        """Where separators in the last column were left unquoted, its pieces are put together again."""
        start = self._spill_start()
        spill = [other for other in self._used if other >= start]
        if not spill or column >= start:
            return self.rows[column]
        if column == start - 1:
            pieces = self.rows[[column, *range(start, spill[-1] + 1)]].to_numpy()
            joined = [self._separator.join(row).rstrip(self._separator) for row in pieces]
            return pd.Series(joined, index=self.rows.index, dtype=object)
        if self.names and self._options.text_column is None:
            row = (self.rows[spill[0]] != "").idxmax()
            raise AmbiguousSourceError(
                f"row {row} has more cells than the header; quote its text, or name --text-column to read on"
            )
        return self.rows[column]

    def label_column(self) -> int | None:
        """None if no column says clearly that it has the labels."""
        if self._options.label_column:
            return self._chosen(self._options.label_column, "--label-column")
        named = [self._keys.index(name) for name in vocabulary.LABEL_NAMES if name in self._keys]
        columns = [column for column in named if column in self._used]
        columns += [column for column in self._used if column not in named]
        if wanted := {label_key(label) for label in self._options.spam_label}:
            having = [column for column in columns if wanted <= self._few_values(column)]
            if len(having) == 1 or (having and having[0] in named):
                return having[0]
        worded = [column for column in columns if self._share(column, CLASS_WORDS) > 0.8]
        if len(worded) > 1 and not self._agree(worded) and "label" not in self._keys:
            return None
        known = [column for column in columns if self._share(column, LABEL_WORDS) > 0.8]
        if worded and not (known[0] in named and self.title(known[0]).casefold() == "label"):
            return worded[0]
        if known and known[0] in named:
            return known[0]
        if len(known) == 1 and (not self.names or len(self._used) == 2 or self._keys[known[0]].isdigit()):
            return known[0]
        return next((column for column in columns if column in named and self._few_values(column)), None)

    def has_known_labels(self, column: int) -> bool:
        options = self._options
        return bool(options.label_column or options.spam_label) or self._share(column, LABEL_WORDS) > 0.25

    def may_have_labels(self) -> bool:
        return any(1 < len(self._few_values(column)) < len(self.rows) for column in self._used)

    def labels(self, column: int) -> pd.Series:
        """Each row's label; None where it is blank, or one of a few strays."""
        keys = self._label_keys(column)
        counts = keys[keys != ""].value_counts()
        meanings = {key: LABEL_WORDS[key] for key in counts.index if key in LABEL_WORDS}
        wanted = {label_key(label) for label in self._options.spam_label}
        if wanted and wanted <= set(counts.index):
            meanings = {
                key: Label.SPAM if key in wanted else CLASS_WORDS.get(key, Label.HAM) for key in counts.index
            }
        elif not self._explains(column, meanings, counts, classes_only=bool(wanted)):
            raise AmbiguousSourceError(
                f"column {self.title(column)} has the labels {_listed(counts.index)};"
                " say which mean spam with --spam-label, once for each"
            )
        return pd.Series([meanings.get(key) for key in keys], index=keys.index, dtype=object)

    def no_labels(self) -> AmbiguousSourceError:
        choices = [
            f"{self.title(column)} has {_listed(values)}"
            for column in self._used[:_MAX_LABELS]
            if 1 < len(values := self._few_values(column)) < len(self.rows)
        ]
        return AmbiguousSourceError(
            "name the column of labels with --label-column and the spam in it with --spam-label"
            f" ({'; '.join(choices) or self._listing()}), or give the table with --ham or --spam"
        )

    def _explains(
        self, column: int, meanings: dict[str, Label], counts: pd.Series, classes_only: bool
    ) -> bool:
        """Whether the words that we know account for the column."""
        name = self._keys[column] if self._keys else ""
        # Under "is_ham", 1 is not spam.
        inverted = "spam" not in name and any(word in name for word in ("ham", "legit", "good", "valid"))
        inverted = inverted or any(word in name for word in ("notspam", "nonspam", "nospam"))
        if (classes_only or inverted) and not meanings.keys() <= CLASS_WORDS.keys():
            return False
        strays = counts.drop(list(meanings)).sum()
        return not strays or (len(set(meanings.values())) == 2 and strays <= max(1, counts.sum() // 100))

    def _label_keys(self, column: int) -> pd.Series:
        values = self.rows[column]
        return values.map({value: label_key(value[:_MAX_LABEL_LENGTH]) for value in values.unique()})

    def _few_values(self, column: int) -> set[str]:
        """The column's values if they could be labels, else nothing."""
        if self._sample[column].nunique() > 4 * _MAX_LABELS:
            return set()
        values = set(self._label_keys(column)) - {""}
        return values if len(values) <= _MAX_LABELS else set()

    def _share(self, column: int, words: dict[str, Label]) -> float:
        """The share of filled cells that are among `words`, letting one stray pass."""
        values = [value for value in self._sample[column] if value.strip()]
        known = sum(len(value) < _MAX_LABEL_LENGTH and label_key(value) in words for value in values)
        return known / max(1, len(values) - (known > 1))

    def _agree(self, columns: list[int]) -> bool:
        first, *rest = (self._label_keys(column).map(CLASS_WORDS) for column in columns)
        return all(map(first.equals, rest))

    def _spill_start(self) -> int:
        """Where the columns start that can only be more of the text before them."""
        end = len(self.rows.columns)
        if not self._separator:
            return end
        if self.names:
            named = (column for column in range(end) if self._keys[column].partition("unnamed")[0])
            start = max(named, default=end) + 1
        else:
            start = next((column for column in range(end) if self._prose(column) > _SHORT_WORD), end) + 1
        for column in range(start, end):
            is_full = (self._sample[column] != "").mean() > 0.9
            if is_full and (self._options.text_column or self._prose(column) <= _SHORT_WORD):
                start = column + 1
        return start

    def _prose(self, column: int) -> float:
        """The mean number of letters, counting few for a label, address or id, which has no spaces."""
        lengths = [
            sum(map(str.isalpha, cell[:1000]))
            if (" " in cell.strip() or not cell.isascii()) and cell.strip().lower() not in CLASS_WORDS
            else min(sum(map(str.isalpha, cell[:100])), _SHORT_WORD)
            for cell in self._sample[column]
        ]
        return sum(lengths) / len(lengths)

    def _by_name(self, names: tuple[str, ...]) -> int | None:
        return next((self._keys.index(name) for name in names if name in self._keys), None)

    def _chosen(self, name: str, option: str) -> int:
        if name in self.names:
            return self.names.index(name)
        if column_key(name) and column_key(name) in self._keys:
            return self._keys.index(column_key(name))
        if name.isdecimal() and 1 <= int(name) <= len(self.rows.columns):
            return int(name) - 1
        raise AmbiguousSourceError(f"{option} {name}: there is no such column ({self._listing()})")

    def _listing(self) -> str:
        return f"the columns are {_listed([self.title(column) for column in self._used])}"


def _listed(values: Iterable[str]) -> str:
    names = sorted(value[:_MAX_LABEL_LENGTH] for value in values)
    return ", ".join(names[:_MAX_LABELS]) + (", ..." if len(names) > _MAX_LABELS else "")
