"""Whatever the user names, as a stream of raw mail."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.sources.item import Mail

Paths = Iterable[str | os.PathLike[str]]


class ReadOptions(NamedTuple):
    text_column: str | None = None
    label_column: str | None = None
    spam_label: tuple[str, ...] = ()


class Reader:
    def __init__(self, options: ReadOptions | None = None) -> None:
        self.options = options or ReadOptions()
        self.failures: list[str] = []
        self._counts: Counter[Label | None] = Counter()

    def read(self, paths: Paths) -> Iterator[Mail]:
        return self._read([(os.fspath(path), None) for path in paths])

    def read_labelled(self, sources: Paths = (), ham: Paths = (), spam: Paths = ()) -> Iterator[Mail]:
        groups = ((sources, None), (ham, Label.HAM), (spam, Label.SPAM))
        named = [(os.fspath(path), label) for paths, label in groups for path in paths]
        return (mail for mail in self._read(named) if mail.label)

    def summary(self) -> list[str]:
        return [f"Read {count:,} {label or 'unlabelled'}" for label, count in self._counts.items()]

    def _read(self, named: list[tuple[str, Label | None]]) -> Iterator[Mail]:
        for path, _ in named:
            if path != "-" and not os.path.exists(path):
                raise SourceError(f"{path}: no such file or folder")
        return (mail for path, label in named for mail in self._walk(path, label, label))

    def _walk(self, path: str, given: Label | None, label: Label | None) -> Iterator[Mail]:
        if path == "-":
            yield Mail(path, sys.stdin.buffer.read(), label)
        elif os.path.isdir(path):
            name = os.path.basename(os.path.normpath(path))
            label = given or (Label(name) if name in ("ham", "spam") else label)
            for child in sorted(os.listdir(path)):
                yield from self._walk(os.path.join(path, child), given, label)
        else:
            try:
                with open(path, "rb") as file:
                    raw = file.read()
            except OSError as error:
                self.failures.append(f"{path}: {error.strerror}")
                return
            self._counts[label] += 1
            yield Mail(path, raw, label)
