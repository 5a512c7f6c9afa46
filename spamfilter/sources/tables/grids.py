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

import pandas as pd

from spamfilter.errors import SourceError
from spamfilter.mail.decoding import to_text
from spamfilter.sources.formats import UTF16_MARKS

MAX_TABLE_BYTES = 500 << 20
MAX_ROWS = 5_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 50_000_000

# A line above the first record is not JSON, but should be reported as that, not read as CSV.
_JSON_START = re.compile(r'\s*+(?:[#/`][^\n]*+\n)?\s*+\[?\s*+\{\s*+"')
_SEPARATORS = "\t;,|"
_SAMPLE_BYTES = 1 << 18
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
    try:
        text = data.decode(encoding) if encoding else to_text(data)
    except (LookupError, UnicodeError) as error:
        raise SourceError(f"--encoding {encoding} does not fit: {error}") from error
    guessed = not encoding and not data.startswith(UTF16_MARKS) and text.encode() != data
    text = text.replace("\0", "").lstrip("\ufeff")
    if text.startswith("```"):  # copied from Markdown. The line stays, so that rows keep their numbers.
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    grid = _json_grid(text) if _JSON_START.match(text) else _delimited_grid(text.encode(errors="replace"))
    return grid._replace(note="not UTF-8, so the encoding is a guess: see --encoding" if guessed else "")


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
                    grids.append(Grid(_frame(_bounded(rows)), sheet=sheet.title))
    except SourceError:
        raise
    except Exception as error:  # openpyxl has no base class for its errors.
        raise SourceError(f"damaged workbook ({error})") from error
    return grids


def _bounded(records: Iterable[list[str]]) -> list[list[str]]:
    rows, width = [], 0
    for row in records:
        rows.append(row)
        width = max(width, len(row))
        if len(rows) > MAX_ROWS or width > MAX_COLUMNS or len(rows) * width > MAX_CELLS:
            limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
            raise SourceError(f"the table is over the limit of {limits}")
    return rows


def _frame(rows: list[list[str]]) -> pd.DataFrame:
    numbers = [number for number, row in enumerate(rows, 1) if row]
    width = max(map(len, rows), default=0)
    padded = [row if len(row) == width else row + [""] * (width - len(row)) for row in rows if row]
    return pd.DataFrame(padded, index=numbers, dtype=object)


def _trimmed(values: Iterable[Any]) -> list[str]:
    cells = ["" if value is None else str(value) for value in values]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _json_grid(text: str) -> Grid:
    columns: dict[str, None] = {}

    def rows() -> Iterator[list[str]]:
        for number, record in enumerate(_json_records(text), 1):
            if not isinstance(record, dict):
                raise SourceError(f"record {number} is not a JSON object")
            columns.update(dict.fromkeys(record))
            yield ["" if record.get(name) is None else str(record[name]) for name in columns]

    return Grid(_frame(_bounded(rows())), header=list(columns))


def _json_records(text: str) -> Iterator[object]:
    """The items of an array, or values that follow each other."""
    decoder = json.JSONDecoder(strict=False)
    value_start = re.compile(r"[^\s,]")
    position = 0
    while start := value_start.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise SourceError(f"not valid JSON ({error})") from error
        yield from value if isinstance(value, list) else (value,)


def _delimited_grid(data: bytes) -> Grid:
    """`data` is UTF-8."""
    csv.field_size_limit(MAX_TABLE_BYTES)
    if not data or data.isspace():
        return Grid(pd.DataFrame())
    separator = _separator(data)
    return Grid(_frame(_rows(data, separator)), separator=separator)


def _records(data: bytes, separator: str, **dialect: Any) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="")
    return csv.reader(
        lines, delimiter=separator, skipinitialspace=f'{separator} "'.encode() in data, **dialect
    )


def _separator(data: bytes) -> str:
    """The one that splits nearly every row, and most evenly."""

    def fitness(separator: str, quoting: int) -> tuple[float, float]:
        records = _records(data[:_SAMPLE_BYTES], separator, quoting=quoting)
        widths = [len(row) for row in itertools.islice(filter(any, records), _SAMPLE_ROWS)]
        split = Counter(width for width in widths if width > 1)
        return (split.total() / len(widths), max(split.values()) / len(widths)) if split else (0, 0)

    scores = {
        separator: max(fitness(separator, csv.QUOTE_MINIMAL), fitness(separator, csv.QUOTE_NONE))
        for separator in _SEPARATORS
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][0] else ","


def _rows(data: bytes, separator: str) -> list[list[str]]:
    """A well-formed table is read once. pandas would let a stray quote swallow the rows after it."""
    strict = _records(data, separator, strict=True)
    try:
        quoted = _bounded(strict)
    except csv.Error:
        quoted = []
    if quoted and (separator != "\t" or len(quoted) == strict.line_num):
        return quoted
    plain = _bounded(_records(data, separator, quoting=csv.QUOTE_NONE))
    if quoted and not _is_even(plain, titles=0):  # Else two stray quotes have paired up across rows.
        return quoted
    if separator != "\t":
        # Stray quotes do no harm if each row still ends with its line. The added one tests the last row.
        lenient = _bounded(records := _records(data + b"\nend", separator))
        if len(lenient) == records.line_num:
            return lenient[:-1]
    if _is_even(plain, titles=len(plain) // 100 + 2):
        return plain
    raise SourceError(f"a quote is not closed, or not doubled, at or before line {strict.line_num}")


def _is_even(rows: list[list[str]], titles: int) -> bool:
    """Do all lines have the same number of cells, but for blank ones and so many titles?"""
    widths = Counter(map(len, rows))
    return len(widths.keys() - {0, 1}) == 1 and widths[1] <= titles
