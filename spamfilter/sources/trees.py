"""Walking folders, on disk or in an archive, in an order that is the same everywhere."""

import os
import re
from collections.abc import Iterator
from typing import IO, Protocol

from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.patterns import lazy_pattern
from spamfilter.sources import layout
from spamfilter.sources.item import Tally
from spamfilter.sources.layout import Place

MAX_FOLDER_DEPTH = 100
MAX_INDEX_BYTES = 64 << 20
NOT_MAIL = "not mail"

_NUMBER = lazy_pattern(r"([0-9]{1,18})")
_INDEX_LINE = r"(?i)\s*(ham|spam)[ \t]+(\S*[/.]\S*)\s*"
_NEVER_MAIL = (
    ".git", ".hg", ".svn", ".imap", ".notmuch", ".Trashes", ".Spotlight-V100", ".ipynb_checkpoints",
    "__MACOSX", ".mozmsgs", ".wdseml", "courierimapkeywords",
)  # fmt: skip
_LING_SPAM_COPIES = ("lemm", "lemm_stop", "stop")


class Tree(Protocol):
    def children(self, folder: str) -> dict[str, bool | None]:
        """For each name: True for a folder, False for a file, None for anything else."""

    def open(self, path: str) -> IO[bytes]: ...

    def source(self, path: str) -> str:
        """The path as the user is shown it."""

    def real_path(self, path: str) -> str:
        """The absolute path, with links followed."""


class Disk:
    def children(self, folder: str) -> dict[str, bool | None]:
        with os.scandir(folder) as entries:
            return {entry.name: False if entry.is_file() else _is_folder(entry) for entry in entries}

    def open(self, path: str) -> IO[bytes]:
        # Naming the buffer's size saves a system call.
        return open(path, "rb", buffering=8192)

    def source(self, path: str) -> str:
        return path

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)


def _is_folder(entry: os.DirEntry[str]) -> bool | None:
    if entry.is_dir():
        return True
    # A broken link passes for a file, so that opening it reports it.
    return None if os.path.exists(entry.path) else False


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10."""
    parts: list[str | int] = _NUMBER.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def is_index(head: bytes) -> bool:
    """A TREC-style index has lines such as `spam ../data/inmail.1`."""
    lines = head[:4096].decode("utf-8-sig", "replace").strip().splitlines()[:5]
    return bool(lines) and all(re.fullmatch(_INDEX_LINE, line) for line in lines)


class Walk:
    """Lists the files of a tree, each with its place."""

    def __init__(self, tree: Tree, tally: Tally, labelled: bool) -> None:
        self._tree = tree
        self._tally = tally
        self._labelled = labelled
        self._seen: set[str] = set()

    def files(self, folder: str, name: str, place: Place, depth: int = 0) -> Iterator[tuple[str, Place]]:
        """`name` is the folder's name, or empty if that must not decide anything."""
        tree = self._tree
        try:
            children = self._children(folder, depth)
            index = self._find_index(folder, children) if self._labelled else None
            if index:
                yield from self.indexed(index, place)
                return
        except (OSError, SourceError) as error:
            self._tally.fail(tree.source(folder), error)
            return
        folders = {child for child, is_folder in children.items() if is_folder}
        # Only a folder can be a Maildir's cur or new.
        marks = folders | (children.keys() - {"cur", "new"})
        maildir = layout.is_maildir(marks)
        place = layout.enter(place, name, tree.source(folder), marks)
        prefix = os.path.join(folder, "")
        for child in sorted(children, key=natural_order):
            path = prefix + child
            if children[child] is False:
                yield path, place
            elif reason := self._reason_to_pass(child, folders, maildir):
                self._tally.skip(tree.source(path), reason)
            else:
                inside = place._replace(in_maildir=maildir and child in ("cur", "new"))
                yield from self.files(path, child, inside, depth + 1)

    def indexed(self, index: str, place: Place) -> Iterator[tuple[str, Place]]:
        """The files that a TREC-style index lists, in its order."""
        tree = self._tree
        with tree.open(index) as file:
            data = file.read(MAX_INDEX_BYTES + 1)
        if len(data) > MAX_INDEX_BYTES:
            raise SourceError(f"the index is over the limit of {MAX_INDEX_BYTES >> 20} MB")
        folder = os.path.dirname(index)
        corpus = os.path.join(os.path.dirname(tree.real_path(folder)), "")
        for number, line in enumerate(os.fsdecode(data).lstrip("\ufeff").splitlines(), 1):
            entry = re.fullmatch(_INDEX_LINE, line)
            path = os.path.normpath(os.path.join(folder, entry[2].replace("\\", "/"))) if entry else ""
            if entry and tree.real_path(path).startswith(corpus):
                label = Label(entry[1].lower())
                clash = layout.contradicted(label) if place.given and label is not place.label else None
                yield path, Place(tree.source(index), label, given=True, left_out=clash)
            elif line.strip():
                problem = "names a file outside the corpus" if entry else "is not a label and a path"
                self._tally.fail(tree.source(index), SourceError(f"line {number} {problem}"))

    def _children(self, folder: str, depth: int) -> dict[str, bool | None]:
        if depth > MAX_FOLDER_DEPTH:
            raise SourceError(f"folders are nested over the limit of {MAX_FOLDER_DEPTH}")
        real = self._tree.real_path(folder)
        if real in self._seen:
            self._tally.skip(self._tree.source(folder), "already read through a link")
            return {}
        self._seen.add(real)
        return self._tree.children(folder)

    def _find_index(self, folder: str, children: dict[str, bool | None]) -> str | None:
        if children.get("full"):
            folder = os.path.join(folder, "full")
            children = self._tree.children(folder)
        if children.get("index") is not False:
            return None
        index = os.path.join(folder, "index")
        with self._tree.open(index) as file:
            return index if is_index(file.read(4096)) else None

    def _reason_to_pass(self, name: str, folders: set[str], maildir: bool) -> str | None:
        if name not in folders or name.endswith(_NEVER_MAIL) or (maildir and name == "tmp"):
            return NOT_MAIL
        if name == "Attachments" and "Messages" in folders:  # Apple Mail
            return NOT_MAIL
        if self._labelled and name in _LING_SPAM_COPIES and "bare" in folders:
            return "holding Ling-Spam's other versions of bare/"
        return None
