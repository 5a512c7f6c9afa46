"""Many distinct messages, made from a few thousand real ones."""

import random
import re
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from spamfilter.sources.mbox import write_mbox


def files_in(*folders: Path) -> list[Path]:
    return sorted(path for folder in folders for path in folder.rglob("*") if path.is_file())


def renumbered(paths: list[Path], count: int) -> Iterator[bytes]:
    """The messages over and over, each time under another subject."""
    raws = [re.sub(rb"\AFrom .*\n", b"", path.read_bytes()) for path in paths]
    random.Random(0).shuffle(raws)
    for number, raw in enumerate(islice(cycle(raws), count)):
        yield re.sub(rb"(?im)^Subject:", b"Subject: %d" % number, raw, count=1)


def spliced(paths: list[Path], count: int) -> Iterator[bytes]:
    """The first half of one message and the second half of another, so that few are near copies."""
    chance = random.Random(0)
    parts = [path.read_bytes()[:20_000].partition(b"\n\n") for path in paths]
    for number in range(count):
        (head, _, first), (_, _, second) = chance.sample(parts, 2)
        yield b"%b\n\n%b %d %b" % (head, first[: len(first) // 2], number, second[len(second) // 2 :])


def as_folder(raws: Iterator[bytes], folder: Path) -> list[Path]:
    folder.mkdir()
    for number, raw in enumerate(raws):
        (folder / f"{number:06}.eml").write_bytes(raw)
    return files_in(folder)


def as_mbox(raws: Iterator[bytes], path: Path) -> Path:
    with path.open("wb") as file:
        write_mbox(file, raws)
    return path
