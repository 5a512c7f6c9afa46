"""The model file: a versioned JSON header and plain arrays, under a checksum. Nothing in it is run."""

import json
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from spamfilter.errors import ModelError

FORMAT_VERSION = 2
MAGIC = b"SPAMFILT"
_PREFIX = struct.Struct("<8sII")  # magic, format version, length of the header
_CHECKSUM_BYTES = 16
_ALIGNMENT = 16

Arrays = dict[str, NDArray[Any]]


def pack(header: dict[str, Any], arrays: Arrays) -> bytes:
    stored = {name: array.astype(array.dtype.newbyteorder("<"), copy=False) for name, array in arrays.items()}
    layout = [[name, array.dtype.str, array.shape] for name, array in stored.items()]
    text = json.dumps({**header, "arrays": layout}, sort_keys=True).encode()
    blocks = [text, *(array.tobytes() for array in stored.values())]
    padded = [piece for block in blocks for piece in (block, bytes(-len(block) % _ALIGNMENT))]
    body = b"".join([_PREFIX.pack(MAGIC, FORMAT_VERSION, len(text)), *padded])
    return body + xxh3_128_digest(body)


def unpack(data: bytes) -> tuple[dict[str, Any], Arrays]:
    if len(data) < _PREFIX.size + _CHECKSUM_BYTES or not data.startswith(MAGIC):
        raise ModelError("not a spamfilter model, or a damaged one")
    _, version, length = _PREFIX.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ModelError(f"the model has format {version}, from a later release; upgrade spamfilter")
    if xxh3_128_digest(memoryview(data)[:-_CHECKSUM_BYTES]) != data[-_CHECKSUM_BYTES:]:
        raise ModelError("the model is damaged: its checksum is wrong")
    position = _PREFIX.size + length
    header = json.loads(data[_PREFIX.size : position])
    arrays = {}
    for name, dtype, shape in header.pop("arrays"):
        position += -position % _ALIGNMENT
        arrays[name] = np.ndarray(shape, np.dtype(dtype), data, position)
        position += arrays[name].nbytes
    return header, arrays


def id_of(data: bytes) -> str:
    return data[-_CHECKSUM_BYTES:][:6].hex()
