"""Transfer encodings, charsets and encoded words. Nothing here raises on damaged input."""

import binascii
from functools import lru_cache

import stringzilla as sz
import webencodings

from spamfilter.patterns import lazy_pattern

# Mail clients read these, but the WHATWG table refuses them.
_MAIL_ONLY_CODECS = {"utf-7": "utf-7", "iso-2022-kr": "iso2022_kr", "hz-gb-2312": "hz"}
_UNLABELLED_CODECS = ["cp1252", "gb18030", "cp949", "cp932", "euc_jp", "big5", "koi8_r", "cp1251", "utf_16"]
_BASE64_FOOTER = lazy_pattern(rb"\n(?:--|__|\r?\n[^ \n]++ \S)")
_BLANKS_AFTER_SOFT_BREAK = lazy_pattern(rb"=[ \t]++(?=\r?\n)")
_ISO_2022 = lazy_pattern(rb"\x1b\$([@AB]|\([CD]|\)[AC])")
_TOP_BIT = bytes(byte | 128 if 32 < byte < 127 else byte for byte in range(256))
_MAX_BASE64_RUNS = 1000
_lookup = lru_cache(100)(webencodings.lookup)


def to_text(data: bytes, charset: str = "") -> str:
    if b"\x1b" in data and (designation := _ISO_2022.search(data)):  # whatever its label says
        return _from_iso_2022(data, designation[1])
    if charset in _MAIL_ONLY_CODECS:
        return data.decode(_MAIL_ONLY_CODECS[charset], "replace")
    if charset and (encoding := _lookup(charset)):
        text: str = webencodings.decode(data, encoding)[0]
        return text
    try:
        return data.decode()  # RFC 6532: unlabelled 8-bit mail is UTF-8
    except UnicodeDecodeError:
        import charset_normalizer

        return str(charset_normalizer.from_bytes(data, cp_isolation=_UNLABELLED_CODECS).best() or "") or (
            data.decode(errors="replace")
        )


def _from_iso_2022(data: bytes, designation: bytes) -> str:
    if designation == b")C":
        return data.decode("iso2022_kr", "replace")
    if designation != b")A":
        return data.decode("iso2022_jp_ext" if b"\x1b(I" in data else "iso2022_jp_2", "replace")
    # Python lacks ISO-2022-CN. Between SO and SI it is GB2312 without the top bits.
    pieces = data.replace(b"\x1b$)A", b"").split(b"\x0e")
    runs = (run.partition(b"\x0f") for run in pieces[1:])
    return b"".join([pieces[0], *(wide.translate(_TOP_BIT) + rest for wide, _, rest in runs)]).decode(
        "gb18030", "replace"
    )


def undo_transfer_encoding(data: bytes, encoding: str) -> bytes:
    if encoding == "quoted-printable":
        has_blanks = sz.contains(data, b"= ") or sz.contains(data, b"=\t")
        return binascii.a2b_qp(_BLANKS_AFTER_SOFT_BREAK.sub(b"=", data) if has_blanks else data)
    if encoding != "base64":
        return data
    footer = b""
    if found := _BASE64_FOOTER.search(data):  # mailing lists append theirs in plain text
        data, footer = data[: found.start()], data[found.start() :]
    # Some mailers pad every line, and decoders stop at the first padding.
    return b"".join(map(_decode_base64_run, data.split(b"=", _MAX_BASE64_RUNS))) + footer


def _decode_base64_run(run: bytes) -> bytes:
    try:
        return binascii.a2b_base64(run + b"==")
    except binascii.Error:  # one character is left over
        return binascii.a2b_base64(run + b"A==")[:-1]


def header_text(field: str, charset: str = "") -> str:
    """Raw bytes that are not UTF-8 are taken to be in `charset`, the body's."""
    if "=?" not in field:
        return (
            field
            if field.isascii() and "\x1b" not in field
            else _raw_header_text(field.encode("latin-1"), charset)
        )
    value = b" ".join(field.encode("latin-1").split())
    from email.errors import HeaderParseError
    from email.header import decode_header

    try:
        # Latin-1 carries raw bytes through, but for 0x85, which would be taken for a line end.
        runs = decode_header(value.decode("latin-1").replace("\x85", "\\x85"))
    except HeaderParseError:
        return _raw_header_text(value, charset)
    if isinstance(runs[0][0], str):
        return _raw_header_text(value, charset)
    return "".join(
        to_text(run, label.partition("*")[0])
        if label
        else _raw_header_text(run.replace(b"\\x85", b"\x85"), charset)
        for run, label in runs
    )


def _raw_header_text(value: bytes, charset: str) -> str:
    try:
        return to_text(value) if b"\x1b" in value else value.decode()
    except UnicodeDecodeError:
        return to_text(value, charset)
