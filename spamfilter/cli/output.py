"""Printing for people. Text from mail and file names never reaches a terminal as control codes."""

import sys
from collections.abc import Sequence

import click

EXIT_SPAM = 1
EXIT_ERROR = 2


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str = "") -> None:
    click.echo(printable(line))


def say_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has a "<" or a ">" for each column."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True))
        say("  ".join(cells).rstrip())


def warn(line: str) -> None:
    click.echo(f"spamfilter: {printable(line)}", err=True)


def show_progress(step: str = "") -> None:
    """Overwrites one line on a terminal. No step clears it."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{step}", err=True, nl=False)
