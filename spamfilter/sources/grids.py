"""CSV, TSV, JSON Lines and xlsx as grids of text. The index is the row's number in the file."""

import csv
import io
import itertools
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import charset_normalizer
import pandas as pd

from spamfilter.errors import SourceError

MAX_TABLE_BYTES = 500 << 20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 1 << 18
_SAMPLE_ROWS = 200


class Grid(NamedTuple):
    cells: pd.DataFrame
    header: list[str] | None = None  # None if it is among the rows, or absent.
    separator: str = ""
    sheet: str = ""
    note: str = ""


def check_size(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise SourceError(f"the table is over the limit of {MAX_TABLE_BYTES >> 20} MB; split it")


def text_grid(data: bytes, encoding: str | None) -> Grid:
    check_size(len(data))
    text, encoding = _decode(data, encoding)
    grid = _json_grid(text) if re.match(r'\s*(?:\[\s*)?\{\s*"', text) else _delimited_grid(text)
    return grid if encoding.startswith(("utf", "ascii")) else grid._replace(note=f"encoding {encoding}")


def workbook_grids(file: IO[bytes]) -> list[Grid]:
    # pandas.read_excel pads every row to the widest before a limit could be checked.
    import openpyxl

    grids = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = (_trimmed(row) for row in sheet.iter_rows(values_only=True))
                if sheet.sheet_state == "visible":
                    grids.append(Grid(_frame(enumerate(rows, 1)), sheet=sheet.title))
    except SourceError:
        raise
    except Exception as error:  # openpyxl has no base class for its errors.
        raise SourceError(f"damaged workbook ({error})") from error
    return grids


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return data.decode(encoding).lstrip("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise SourceError(f"--encoding {encoding} does not fit: {error}") from error
    match = charset_normalizer.from_bytes(data, preemptive_behaviour=False).best()
    if match is None:
        raise SourceError("the encoding is unclear; give it with --encoding")
    return str(match).lstrip("\ufeff"), match.encoding


def _check_shape(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise SourceError(
            f"the table is over the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        )


def _frame(rows: Iterable[tuple[int, list[str]]]) -> pd.DataFrame:
    kept, width = {}, 0
    for number, row in rows:
        width = max(width, len(row))
        _check_shape(number, width)
        if row:
            kept[number] = row
    return pd.DataFrame(list(kept.values()), index=list(kept), dtype=object).fillna("")


def _trimmed(values: Iterable[Any]) -> list[str]:
    cells = ["" if value is None else str(value) for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _json_grid(text: str) -> Grid:
    columns: dict[str, None] = {}

    def rows() -> Iterator[tuple[int, list[str]]]:
        for number, record in _json_records(text):
            if not isinstance(record, dict):
                raise SourceError(f"record {number} is not a JSON object")
            columns.update(dict.fromkeys(record))
            yield number, ["" if record.get(name) is None else str(record[name]) for name in columns]

    return Grid(_frame(rows()), header=list(columns))


def _json_records(text: str) -> Iterator[tuple[int, object]]:
    """The items of an array, or values that follow each other."""
    decoder = json.JSONDecoder(strict=False)
    value_start = re.compile(r"[^\s,]")
    position, numbers = 0, itertools.count(1)
    while start := value_start.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise SourceError(f"not valid JSON ({error})") from error
        for record in value if isinstance(value, list) else (value,):
            yield next(numbers), record


def _delimited_grid(text: str) -> Grid:
    csv.field_size_limit(MAX_TABLE_BYTES)
    text = text.replace("\0", "")
    if not text.strip():
        return Grid(pd.DataFrame())
    separator = _separator(text)
    quoting, width = _quoting(text, separator)
    cells = pd.read_csv(
        io.BytesIO(text.encode(errors="replace")),
        sep=separator,
        quoting=quoting,
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    cells.index += 1
    return Grid(cells.fillna(""), separator=separator)


def _records(text: str, separator: str, **dialect: Any) -> Any:
    lines = (line[0] for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _separator(text: str) -> str:
    """The one that splits nearly every row, and most evenly."""

    def fitness(separator: str) -> tuple[float, float]:
        return max(fitness_with(separator, quoting) for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE))

    def fitness_with(separator: str, quoting: int) -> tuple[float, float]:
        records = _records(text[:_SAMPLE_CHARACTERS], separator, quoting=quoting)
        widths = [len(row) for row in itertools.islice(filter(any, records), _SAMPLE_ROWS)]
        split = Counter(width for width in widths if width > 1)
        return (split.total() / len(widths), max(split.values()) / len(widths)) if split else (0, 0)

    best = max(_SEPARATORS, key=fitness)
    return best if fitness(best)[0] > 0 else ","


def _quoting(text: str, separator: str) -> tuple[int, int]:
    """Whether quotes enclose cells or are part of the text, and the widest row either way.

    pandas would let a stray quote swallow the rows after it without a word.
    """
    strict = _records(text, separator, strict=True)
    try:
        quoted = _widths(strict)
    except csv.Error:
        quoted = None
    if quoted and (separator != "\t" or quoted.total() == strict.line_num):
        return csv.QUOTE_MINIMAL, max(quoted)
    plain = _widths(_records(text, separator, quoting=csv.QUOTE_NONE))
    if quoted:
        # Two stray quotes can pair up across lines, each of which is a whole row.
        return (csv.QUOTE_NONE, max(plain)) if _is_even(plain, 0) else (csv.QUOTE_MINIMAL, max(quoted))
    if separator != "\t":
        # The extra line shows up a quote that is still open at the end.
        lenient = _widths(_records(text.rstrip("\r\n") + "\n\n", separator))
        if lenient.total() - lenient[0] == plain.total() - plain[0] and lenient[0]:
            return csv.QUOTE_MINIMAL, max(lenient)
    if _is_even(plain, plain.total() // 100 + 2):
        return csv.QUOTE_NONE, max(plain)
    raise SourceError(f"a quote is not closed, or not doubled, at or before line {strict.line_num}")


def _widths(records: Iterable[list[str]]) -> Counter[int]:
    widths: Counter[int] = Counter()
    widest = 0
    for number, row in enumerate(records, 1):
        widths[len(row)] += 1
        widest = max(widest, len(row))
        _check_shape(number, widest)
    return widths


def _is_even(widths: Counter[int], titles: int) -> bool:
    """Do all lines have the same number of cells, but for blank ones and so many titles?"""
    return len(widths.keys() - {0, 1}) == 1 and widths[1] <= titles
