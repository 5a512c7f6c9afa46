"""The corrections as scoring reads them: a header, then records of one size, oldest first.

A correction is appended, and then counted in the header with its checksum. What lies past the count was
never acknowledged, and is ignored. Forgetting changes the database's epoch, and rewrites the file.
The header names the version of the features under which the fingerprints were taken.
"""

import contextlib
import os
import struct
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamfilter.filter.files import Home, HomeError
from spamfilter.model.likeness import SKETCH_SIZE
from spamfilter.model.recipe import RECIPE

_FIRST_RECORD = np.dtype(
    [
        ("revision", "<u8"),
        ("id", "<u8"),
        ("sender", "<u4"),  # the key of its domain
        ("links", "<u4"),  # the key of its link hosts and attachment types
        ("is_spam", "?"),
        ("covers_copies", "?"),  # false once a rollback has set the message aside
        ("sketch", "<u2", SKETCH_SIZE),
        ("unused", "<u2", 16),
    ]
)
_PEOPLE = [
    ("user", "<u8"),
    ("is_owners", "?"),  # the home is that user's own, so it also holds where no user is named
    ("author", "<u8"),  # the key of its address
    ("origin", "u1"),
    ("leaned", "?"),  # whether the model leaned towards spam when the correction was made
]
RECORD = np.dtype(_FIRST_RECORD.descr + _PEOPLE)
Records = NDArray[np.void]

_MAGIC = b"SFCORREC"
_START = struct.Struct("<8sHHQ")  # the magic, the version of the features, the size of a record, the epoch
_TALLY = struct.Struct("<II")  # how many records, and the CRC of the start and of them
_HEADER_SIZE = _START.size + _TALLY.size
_FIRST_START = struct.pack("<8sHH", _MAGIC, 1, _FIRST_RECORD.itemsize)  # the first release had no tally


class Contents(NamedTuple):
    records: Records
    features_version: int = RECIPE.version
    epoch: int = 0  # of the database that it follows
    can_append: bool = False

    @property
    def revision(self) -> int:
        return int(self.records["revision"][-1]) if len(self.records) else 0


def read(home: Home) -> Contents:
    try:
        with open(home.corrections, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        data = b""
    except OSError as error:
        raise HomeError(f"cannot read {home.corrections}: {error.strerror}") from error
    if not data and not home.expects(home.corrections):
        return Contents(np.empty(0, RECORD))
    with contextlib.suppress(struct.error, ValueError):
        magic, version, size, epoch = _START.unpack_from(data)
        if data.startswith(_FIRST_START):
            first = np.frombuffer(data, _FIRST_RECORD, (len(data) - _START.size) // size, _START.size)
            records = np.zeros(len(first), RECORD)
            records[list(_FIRST_RECORD.names or ())] = first
            return Contents(records, version, epoch)
        count, checksum = _TALLY.unpack_from(data, _START.size)
        records = np.frombuffer(data, RECORD, count, _HEADER_SIZE)
        if (magic, size, checksum) == (
            _MAGIC,
            RECORD.itemsize,
            zlib.crc32(records.data, zlib.crc32(data[: _START.size])),
        ):
            return Contents(records, version, epoch, can_append=True)
    raise HomeError(
        f"{home.corrections} is missing, damaged or from another release; run `spamfilter models sync`"
    )


def rewrite(home: Home, epoch: int, features_version: int, records: bytes) -> None:
    start = _START.pack(_MAGIC, features_version, RECORD.itemsize, epoch)
    tally = _TALLY.pack(len(records) // RECORD.itemsize, zlib.crc32(start + records))
    home.write(home.corrections, start + tally + records)


def append(home: Home, records: bytes) -> None:
    with open(home.corrections, "r+b") as file:
        count, checksum = _TALLY.unpack_from(file.read(_HEADER_SIZE), _START.size)
        tally = _TALLY.pack(count + len(records) // RECORD.itemsize, zlib.crc32(records, checksum))
        for place, data in ((_HEADER_SIZE + count * RECORD.itemsize, records), (_START.size, tally)):
            file.seek(place)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
