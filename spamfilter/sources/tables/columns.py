"""Finding a table's columns of text and labels, and what the labels mean."""

from collections.abc import Iterable

import pandas as pd

from spamfilter.labels import Label
from spamfilter.sources import vocabulary
from spamfilter.sources.item import AmbiguousSourceError, ReadOptions
from spamfilter.sources.tables.grids import Grid
from spamfilter.sources.vocabulary import CLASS_WORDS, LABEL_WORDS, column_key, label_key

_SAMPLE_ROWS = 1000
_SHORT_WORD = 3
_MAX_LABELS = 12
_MAX_LABEL_LENGTH = 40

_MAX_TITLE_ROWS = 20
_ROWS_TO_FIND_A_HEADER = 200
_MAX_NAME_LENGTH = 60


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


def split_header(rows: pd.DataFrame, options: ReadOptions) -> tuple[list[str], pd.DataFrame]:
    """The column names, or none, and the rows of data."""
    top = [
        [label_key(cell[: 2 * _MAX_NAME_LENGTH]) for cell in row]
        for row in rows.to_numpy()[:_ROWS_TO_FIND_A_HEADER]
    ]
    known = {*vocabulary.TEXT_NAMES, *vocabulary.LABEL_NAMES, *vocabulary.SUBJECT_NAMES}
    known |= {column_key(name) for name in (options.text_column, options.label_column) if name}
    known = {name for name in known if not name.isdigit()}
    limit = min(len(top), _MAX_TITLE_ROWS)
    first_data = next((row for row in range(limit) if _is_data(top, row, known)), None)

    scores = [_known_names(row, known) for row in top[: limit if first_data is None else first_data]]
    if any(scores):
        header = max(range(len(scores)), key=lambda row: (scores[row], _filled(top[row]), -row))
        if _filled(top[header]) > 1 or first_data in (None, header + 1):
            return _under(rows, header)
    if not first_data:
        return [], rows
    # A title has one cell. A row of data with a stray label has a long one, or follows no title.
    above = top[first_data - 1]
    if _filled(above) > 1 and max(map(len, above)) <= _MAX_NAME_LENGTH:
        return _under(rows, first_data - 1)
    titles = next((row for row in range(first_data) if _filled(top[row]) > 1), first_data)
    return [], rows.iloc[titles:]


def _under(rows: pd.DataFrame, header: int) -> tuple[list[str], pd.DataFrame]:
    names, data = rows.iloc[header], rows.iloc[header + 1 :]
    # Files that were joined together repeat their header.
    return list(names), data[(data != names).any(axis=1)]


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _known_names(row: list[str], known: set[str]) -> int:
    if max(map(len, row)) > _MAX_NAME_LENGTH:
        return 0
    return sum(column_key(cell) in known for cell in row)


def _is_data(top: list[list[str]], row: int, known: set[str]) -> bool:
    """A row of data has a label, a number, or a value that its column repeats."""
    cells = top[row]
    numbers = [cell for cell in cells if cell]
    if len(numbers) > 1 and numbers == [str(number) for number in range(len(numbers))]:
        return False  # How pandas names columns that have no name.
    if _known_names(cells, known) > 1 and not any(_recurs(top, row, column) for column in range(len(cells))):
        return False
    for column, cell in enumerate(cells):
        below = [other[column] for other in top[row + 1 : row + 4]]
        if cell in vocabulary.LABEL_WORDS:
            # "spam" can head a column of ones and zeros.
            if not (cell in known and below and {"0", "1", "true", "false", "yes", "no"}.issuperset(below)):
                return True
        elif _filled(cells) > 1 and (
            _recurs(top, row, column) or (cell.isdigit() and below and all(map(str.isdigit, below)))
        ):
            return True
    return False


def _recurs(top: list[list[str]], row: int, column: int) -> bool:
    cells = top[row]
    return bool(cells[column]) and any(
        other[column] == cells[column] and other != cells for other in top[row:]
    )
