"""The options of every command that reads mail."""

import os
from pathlib import Path
from typing import Any

import click

from spamfilter.cli.options import gathered
from spamfilter.cli.output import warn
from spamfilter.sources.item import ReadOptions
from spamfilter.sources.reader import Paths, Reader

EXIT_UNREAD = 3

_READING_OPTIONS = (
    click.option("--text-column", metavar="COLUMN", help="A table's column of text, by name or number."),
    click.option("--label-column", metavar="COLUMN", help="A table's column of labels, by name or number."),
    click.option(
        "--spam-label",
        metavar="LABEL",
        multiple=True,
        help="A label in a table that means spam; the rest are ham. May be repeated.",
    ),
    click.option("--encoding", metavar="NAME", help="A table's encoding.  [default: detected]"),
)
_SOURCE_OPTIONS = (
    click.argument("sources", metavar="[SOURCE]...", nargs=-1),
    click.option("--ham", metavar="SOURCE", multiple=True, help="Legitimate mail. May be repeated."),
    click.option("--spam", metavar="SOURCE", multiple=True, help="Spam. May be repeated."),
    click.option(
        "--include-filtered", is_flag=True, help="Also take an account's Junk that this filter called spam."
    ),
)


class LabelledCommand(click.Command):
    """The shell turns a glob into several words, of which an option would quietly take only the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            option, before = ["", "", *words][-2:]
            if option in ("--ham", "--spam", "--sent") and _is_one_glob(Path(before), Path(word)):
                if Path(before).name != Path(word).name:
                    raise click.UsageError(
                        f"{option} takes one source, so it would not apply to {word}: name the folder, "
                        f"or repeat {option}. A source with labels of its own goes before {option}"
                    )
                words.append(option)  # as in */.Junk, which can mean nothing else
            words.append(word)
        return super().parse_args(ctx, words)


def _is_one_glob(first: Path, second: Path) -> bool:
    """Whether they could be: two files side by side, or two of a kind at one depth and in order."""
    are_files = os.path.isfile(first) and os.path.isfile(second)
    are_alike = (are_files or (os.path.isdir(first) and os.path.isdir(second))) and len(first.parts) == len(
        second.parts
    )
    is_in_order = str(first).lower() < str(second).lower() or first.name == second.name
    return are_alike and (is_in_order or (are_files and first.parent == second.parent))


def _reader(**given: Any) -> dict[str, Any]:
    return {"reader": Reader(ReadOptions(**given))}


def _labelled(sources: Paths, ham: Paths, spam: Paths, **given: Any) -> dict[str, Any]:
    reader = Reader(ReadOptions(**given))
    return {
        "reader": reader,
        "mails": reader.read_labelled(sources, ham, spam) if sources or ham or spam else None,
    }


# The first passes a command a `reader`. The second also labelled `mails`, or None if no source was given.
reading_options = gathered(_READING_OPTIONS, ReadOptions._fields, _reader)
labelled_sources = gathered(
    _SOURCE_OPTIONS + _READING_OPTIONS, ("sources", "ham", "spam", *ReadOptions._fields), _labelled
)


def exit_if_unread(reader: Reader) -> None:
    for failure in reader.failures:
        warn(f"could not read {failure}")
    if reader.failures:
        click.get_current_context().exit(EXIT_UNREAD)
