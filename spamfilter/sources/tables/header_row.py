"""Telling a table's header from the titles above it and the data below."""

import pandas as pd

from spamfilter.sources import vocabulary
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.vocabulary import column_key, label_key

_MAX_TITLE_ROWS = 20
_SAMPLE_ROWS = 200
_MAX_NAME_LENGTH = 60


def split_header(rows: pd.DataFrame, options: ReadOptions) -> tuple[list[str], pd.DataFrame]:
    """The column names, or none, and the rows of data."""
    top = [
        [label_key(cell[: 2 * _MAX_NAME_LENGTH]) for cell in row] for row in rows.to_numpy()[:_SAMPLE_ROWS]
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
