"""Text and times as people read and type them. Mail never reaches a terminal as control codes."""

import re
import sys
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

import click

EXIT_SPAM = 1
EXIT_ERROR = 2

_AGO = re.compile(r"(\d{1,6}) ?(?=([smhdw]))(?:[smhdw]|(?:sec|second|min|minute|hour|day|week)s?)(?: ago)?")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(line: str = "") -> None:
    click.echo(printable(line))


def say_outcome(outcome: str | None) -> None:
    """Of a refit, which words it for a log."""
    if outcome:
        say(f"{outcome[0].upper()}{outcome[1:]}.")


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


class When(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def __init__(self, is_end: bool = False) -> None:
        self._is_end = is_end  # a day alone then means all of it

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text, today = value.strip().lower(), datetime.now().date()
        if ago := _AGO.fullmatch(text):
            return time.time() - int(ago[1]) * _SECONDS[ago[2]]
        text = re.sub(r"^(?=\d\d?:)", "today ", text)
        text = re.sub("today|yesterday", lambda day: str(today - timedelta(_DAYS_BACK[day[0]])), text)
        text += " 23:59:59.999999" * (self._is_end and len(text) == len("2027-01-31"))
        try:
            return datetime.fromisoformat(
                re.sub(r" (\d:)", r" 0\1", text.replace("/", "-")).upper()
            ).timestamp()
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a time like 2h, 3d, 10:15, 2027-01-31 or '2027-01-31 10:15'")


since_option = click.option("--since", type=When(), help="From this time on: 2h, 3d, 10:15 or 2027-01-31.")


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="milliseconds")
