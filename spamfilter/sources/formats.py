"""Telling what a file is from its first bytes, and undoing the forms in which programs store a message."""

import io
import struct
from enum import Enum

from spamfilter.errors import SourceError
from spamfilter.mail.headers import looks_like_mail
from spamfilter.mail.limits import MAX_MESSAGE_BYTES
from spamfilter.patterns import lazy_pattern
from spamfilter.sources.mbox import is_mbox
from spamfilter.sources.vocabulary import looks_like_table

HEAD_BYTES = 1 << 16

_DOVECOT_START, _DOVECOT_CHUNK = 19, 1 << 20
_OUTLOOK_SECONDS = 0.6


class Kind(Enum):
    MAIL = "mail"
    MBOX = "mbox"
    EMLX = "emlx"
    TEXT = "text"
    TABLE = "table"
    BINARY = "binary"
    GZIP = "gzip"
    BZIP2 = "bzip2"
    XZ = "xz"
    ZSTD = "zstd"
    LZ4 = "lz4"
    DOVECOT_LZ4 = "Dovecot's lz4"
    UTF16 = "utf-16"
    OLE = "outlook"
    TAR = "tar"
    ZIP = "zip"
    # Formats that we only recognise, in order to say so.
    PST = "an Outlook mailbox (export it as mbox)"
    ENCRYPTED = "encrypted by Dovecot (fetch it over IMAP, or with doveadm)"
    PARQUET = "a Parquet table (save it as CSV)"
    OTHER_ARCHIVE = "a 7z or RAR file (unpack it)"


COMPRESSED = (Kind.GZIP, Kind.BZIP2, Kind.XZ, Kind.ZSTD, Kind.LZ4)
CONVERTED = (Kind.DOVECOT_LZ4, Kind.UTF16, Kind.OLE)
UNSUPPORTED = (Kind.PST, Kind.ENCRYPTED, Kind.PARQUET, Kind.OTHER_ARCHIVE)

_SIGNATURES = {
    b"\x1f\x8b\x08": Kind.GZIP,
    **{b"BZh%d1AY&SY" % level: Kind.BZIP2 for level in range(1, 10)},
    b"\xfd7zXZ\0": Kind.XZ,
    b"PK\x03\x04": Kind.ZIP,
    b"PK\x05\x06": Kind.ZIP,
    b"!BDN": Kind.PST,
    b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": Kind.OLE,
    b"PAR1\x15": Kind.PARQUET,
    b"7z\xbc\xaf\x27\x1c": Kind.OTHER_ARCHIVE,
    b"Rar!\x1a\x07": Kind.OTHER_ARCHIVE,
    b"\x28\xb5\x2f\xfd": Kind.ZSTD,
    b"\x04\x22\x4d\x18": Kind.LZ4,
    b"Dovecot-LZ4\r*\x9b\xc5": Kind.DOVECOT_LZ4,
    b"CRYPTED\3\7": Kind.ENCRYPTED,
}
_ANY_SIGNATURE = tuple(_SIGNATURES)
_TAR_SIGNATURES = (b"ustar\0", b"ustar  \0")
_TAR_SIGNATURE_OFFSET = 257
UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
STORED_STARTS = _ANY_SIGNATURE + UTF16_MARKS
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".jsonl", ".ndjson")
# These spare most mail the cost of reading its headers twice.
_USUAL_STARTS = (b"Return-Path:", b"Received:", b"Delivered-To:", b"Subject:", b"MIME-Version:")
_EMLX_LENGTH = lazy_pattern(rb"(\d{1,10}) {0,10}(?:\r\n?|\n)")


def kind_of(head: bytes, name: str) -> Kind:
    if head.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET) and b"\n" not in head[:_TAR_SIGNATURE_OFFSET]:
        return Kind.TAR
    if head.startswith(_ANY_SIGNATURE):
        return next(kind for signature, kind in _SIGNATURES.items() if head.startswith(signature))
    if head.startswith(UTF16_MARKS):
        inside = kind_of(head.decode("utf-16", "replace").encode(), name)
        return inside if inside is Kind.TABLE else Kind.UTF16
    if is_mbox(head):
        return Kind.MBOX
    name = name.lower()
    length = _EMLX_LENGTH.match(head)
    if length and (name.endswith(".emlx") or looks_like_mail(head[length.end() :])):
        return Kind.EMLX
    named_table = name.endswith(_TABLE_SUFFIXES)
    if name.endswith(".eml") or head.startswith(_USUAL_STARTS) or looks_like_mail(head):
        # A table's title can look like a header.
        return Kind.TABLE if named_table and looks_like_table(head) else Kind.MAIL
    if named_table or looks_like_table(head):
        return Kind.TABLE
    return Kind.BINARY if b"\0" in head[:1024] else Kind.TEXT


def emlx_message(data: bytes) -> bytes:
    """Apple Mail's file is a byte count, the message, and a property list."""
    length = _EMLX_LENGTH.match(data)
    if not length:
        return data
    start = length.end()
    end = start + int(length[1])
    if data.startswith(b"<?xml", end):
        return data[start:end]
    # The count goes stale when line ends are converted.
    properties = data.rfind(b"<?xml") if b"</plist>" in data[-16:] else -1
    return data[start:properties] if properties >= 0 else data[start:]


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
