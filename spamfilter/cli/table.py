"""Printing rows in columns."""

from collections.abc import Sequence

from spamfilter.cli.output import say


def say_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has a "<" or a ">" for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True))
        say("  ".join(cells).rstrip())
