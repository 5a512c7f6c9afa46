"""The corrections as scoring reads them: a header, then records of one size, oldest first.

A correction is appended, so its cost does not grow with the file. A record cut short by a crash was never
acknowledged, and is ignored. Forgetting changes the database's epoch, and the file is then written anew.
The header names the version of the features under which the fingerprints were taken.
"""

import os
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.features.recipe import RECIPE
from spamfilter.features.similarity import SKETCH_SIZE
from spamfilter.store.home import Home, HomeError

OPENING_PAIRS = 16
_FIRST_RECORD = np.dtype(
    [
        ("revision", "<u8"),
        ("id", "<u8"),
        ("sender", "<u4"),
        ("links", "<u4"),
        ("is_spam", "?"),
        ("covers_copies", "?"),
        ("sketch", "<u2", SKETCH_SIZE),
        ("opening", "<u2", OPENING_PAIRS),
    ]
)
_PEOPLE = [
    ("user", "<u8"),
    ("is_owners", "?"),  # the home is that user's own, so it also holds where no user is named
    ("author", "<u8"),
    ("origin", "u1"),
]
RECORD = np.dtype(_FIRST_RECORD.descr + _PEOPLE)
Records = NDArray[np.void]

_HEADER = struct.Struct("<8sHHQ")
_MAGIC = b"SFCORREC"
_FIRST_HEADER = struct.pack("<8sHH", _MAGIC, 1, _FIRST_RECORD.itemsize)


class Position(NamedTuple):
    """How far the file has followed the database."""

    epoch: int
    revision: int


def read(home: Home) -> tuple[Records, int]:
    """The records, and the version of their features."""
    try:
        with open(home.corrections, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        data = b""
    except OSError as error:
        raise HomeError(f"cannot read {home.corrections}: {error.strerror}") from error
    if not data:
        return np.empty(0, RECORD), RECIPE.version
    if data.startswith(_FIRST_HEADER) and len(data) >= _HEADER.size:
        first = np.frombuffer(
            data, _FIRST_RECORD, (len(data) - _HEADER.size) // _FIRST_RECORD.itemsize, _HEADER.size
        )
        records = np.zeros(len(first), RECORD)
        records[list(_FIRST_RECORD.names or ())] = first
        return records, 1
    if _epoch(data) is None:
        raise HomeError(
            f"{home.corrections} is damaged or from another release; `spamfilter models sync` writes it again"
        )
    return np.frombuffer(data, RECORD, _whole_records(len(data)), _HEADER.size), _HEADER.unpack_from(data)[1]


def position(home: Home) -> Position | None:
    """None if the file is absent, empty or damaged."""
    try:
        with open(home.corrections, "rb") as file:
            epoch = _epoch(file.read(_HEADER.size))
            if epoch is None:
                return None
            count = _whole_records(os.fstat(file.fileno()).st_size)
            if not count:
                return Position(epoch, 0)
            file.seek(_HEADER.size + (count - 1) * RECORD.itemsize)
            return Position(epoch, int(np.frombuffer(file.read(RECORD.itemsize), RECORD)["revision"][0]))
    except FileNotFoundError:
        return None


def rewrite(home: Home, epoch: int, features_version: int, records: bytes) -> None:
    home.write(home.corrections, _HEADER.pack(_MAGIC, features_version, RECORD.itemsize, epoch) + records)


def append(home: Home, records: bytes) -> None:
    with open(home.corrections, "r+b") as file:
        file.seek(_HEADER.size + _whole_records(os.fstat(file.fileno()).st_size) * RECORD.itemsize)
        file.write(records)
        file.flush()
        os.fsync(file.fileno())


def _epoch(data: bytes) -> int | None:
    if len(data) < _HEADER.size:
        return None
    magic, _, record_size, epoch = _HEADER.unpack_from(data)
    return int(epoch) if (magic, record_size) == (_MAGIC, RECORD.itemsize) else None


def _whole_records(size: int) -> int:
    return (size - _HEADER.size) // RECORD.itemsize
