"""Single messages that a program has stored in a form of its own."""

import io
import struct

from spamfilter.errors import SourceError
from spamfilter.mail.limits import MAX_MESSAGE_BYTES
from spamfilter.sources.formats import COMPRESSED, HEAD_BYTES, UNSUPPORTED, Kind, kind_of

_DOVECOT_START, _DOVECOT_CHUNK = 19, 1 << 20
_OUTLOOK_SECONDS = 0.6


def as_mail(data: bytes, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    """For an upload: the message in a compressed, Outlook or UTF-16 file, or else the data as it is."""
    kind = kind_of(data[:HEAD_BYTES], "")
    if kind in UNSUPPORTED:
        raise SourceError(f"this is {kind.value}")
    if kind in COMPRESSED:
        from spamfilter.sources.archives import Allowance, decompress

        try:
            data = decompress(kind, file := io.BytesIO(data), Allowance(file)).read(limit + 1)
        except OSError as error:
            raise SourceError(f"damaged or cut short ({error})") from error
    else:
        data = converted(kind, data, limit)
    if len(data) > limit:
        raise SourceError(f"the message is over the limit of {limit >> 20} MB once it is unpacked")
    return data


def converted(kind: Kind, data: bytes, limit: int = MAX_MESSAGE_BYTES) -> bytes:
    if kind is Kind.UTF16:
        return data.decode("utf-16", "replace").encode()
    if kind is Kind.DOVECOT_LZ4:
        return _from_dovecot_lz4(data, limit)
    return _from_outlook(data) if kind is Kind.OLE else data


def _from_outlook(data: bytes) -> bytes:
    from spamfilter.mail.documents import from_outlook
    from spamfilter.mail.isolation import isolated

    if raw := isolated(from_outlook, "oxmsg", data, _OUTLOOK_SECONDS, MAX_MESSAGE_BYTES + 1):
        return raw
    raise SourceError("this is an old Office file or a damaged Outlook .msg (save it as .eml or .xlsx)")


def _from_dovecot_lz4(data: bytes, limit: int) -> bytes:
    """After the signature comes the size of the largest chunk, and then each chunk behind its length."""
    from lz4.block import LZ4BlockError, decompress

    message, position = bytearray(), _DOVECOT_START
    try:
        (largest,) = struct.unpack_from(">I", data, position - 4)
        while position < len(data) and len(message) <= limit:
            (size,) = struct.unpack_from(">I", data, position)
            position += 4 + size
            message += decompress(data[position - size : position], min(largest, _DOVECOT_CHUNK))
    except (struct.error, LZ4BlockError, ValueError) as error:
        raise SourceError(f"damaged or cut short ({error})") from error
    return bytes(message)
