"""Printing for people. Text from mail and file names never reaches a terminal as control codes."""

import sys

import click

EXIT_SPAM = 1
EXIT_ERROR = 2


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str = "") -> None:
    click.echo(printable(line))


def warn(line: str) -> None:
    click.echo(f"spamfilter: {printable(line)}", err=True)


def show_progress(step: str = "") -> None:
    """Overwrites one line on a terminal. No step clears it."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{step}", err=True, nl=False)
