"""Where a header block ends, and what is in it."""

import re

from spamfilter.mail.addresses import mailbox_of
from spamfilter.mail.limits import MAX_FIELD_BYTES, MAX_HEAD_BYTES

BLANK_LINE = re.compile(rb"\n\r?\n")
_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?(?:From \S++ [^\n]*\d:\d\d[^\n]*+\n|From [^\n]*+\n(?=[\w-]++:))?")
_FIELD = re.compile(rb"\n([!-9;-~]++)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)")
_BLOCK = re.compile(rb"(?:[!-9;-~]++:[^\n]*+\n?(?:[ \t][^\n]*+\n?)*+)*+(\r?\n)?")
_MIME_FIELD = re.compile(rb"\n(?:content-t[\w-]++|mime-version|message-id|received)[ \t]*+:", re.I)
_KNOWN_NAMES = frozenset(
    (b"subject", b"content-type", b"received", b"message-id", b"mime-version", b"return-path")
)
_AMBIGUOUS_NAMES = (b"from", b"to", b"cc", b"date", b"reply-to", b"delivered-to", b"content-", b"x-")
_PARAMETER = re.compile(rb"""[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)|([^;\r\n]*+))""")

Fields = dict[bytes, bytes]


def preamble_length(raw: bytes) -> int:
    """The length of a byte order mark and an mbox `From ` line, if the message starts with them."""
    found = _PREAMBLE.match(raw, 0, MAX_FIELD_BYTES)
    return found.end() if found else 0


def has_cr_line_ends(raw: bytes) -> bool:
    return raw.find(b"\n", 0, MAX_FIELD_BYTES) < 0 <= raw.find(b"\r", 0, MAX_FIELD_BYTES - 1)


def normalised(raw: bytes) -> bytes:
    """The message from its first header on, with lines that end in LF or CRLF."""
    if has_cr_line_ends(raw):
        raw = raw.replace(b"\r", b"\n")
    return raw[preamble_length(raw) :]


def read_head(raw: bytes, start: int, end: int, limit: int = MAX_HEAD_BYTES) -> tuple[Fields, int]:
    """The first field of each lower-case name, and where the body starts. The blank line may be missing."""
    stop = min(end, start + limit)
    block = _BLOCK.match(raw, start, stop)
    assert block  # the pattern matches the empty string
    body = block.end()
    if not block[1] and body < end:
        blank = BLANK_LINE.search(raw, max(body - 2, start), end)
        # Clients skip a stray line among real headers, but text straight after a header is the body.
        if blank and (body == stop or _MIME_FIELD.search(raw, body, min(blank.start(), stop))):
            body = blank.end()
    head = raw[start:body]
    if len(head) > limit:
        head = head[: limit // 2] + head[len(head) - limit // 2 :]
    return {name.lower(): value for name, value in reversed(_FIELD.findall(b"\n" + head))}, body


def is_mail_head(fields: Fields, raw: bytes, body: int) -> bool:
    """False for pasted text that merely starts with a word and a colon."""
    if not _KNOWN_NAMES.isdisjoint(fields):
        return True
    evidence = sum(name.startswith(_AMBIGUOUS_NAMES) and _is_whole_name(name) for name in fields)
    return evidence + raw.endswith((b"\n\n", b"\n\r\n"), 0, body) >= 2


def _is_whole_name(name: bytes) -> bool:
    return name in _AMBIGUOUS_NAMES or b"-" in name


def looks_like_mail(head: bytes) -> bool:
    head = normalised(head)
    fields, body = read_head(head, 0, len(head))
    return is_mail_head(fields, head, body)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a MIME field. RFC 2231 pieces are joined, and rewritten as an encoded word."""
    found: dict[bytes, bytes] = {}
    extended: dict[bytes, bytes] = {}
    for name, star, quoted, bare in _PARAMETER.findall(value, 0, MAX_FIELD_BYTES):
        name, text = name.lower(), quoted or bare.strip()
        if star:
            extended[name] = extended.get(name, b"") + text
        else:
            found.setdefault(name, text)
    for name, text in extended.items():
        if text.count(b"'") >= 2:
            charset, _, text = text.split(b"'", 2)
            if name.endswith(b"name"):
                text = b"=?%b?q?%b?=" % (charset or b"utf-8", text.replace(b"_", b"%5F").replace(b"%", b"="))
        found[name] = text
    return found


def sender_of(fields: Fields) -> str:
    return mailbox_of(fields.get(b"from", b"")[:MAX_FIELD_BYTES].decode("latin-1"))


def fields_of(raw: bytes) -> Fields:
    raw = normalised(raw[:MAX_HEAD_BYTES])
    return read_head(raw, 0, len(raw))[0]


def arrival(raw: bytes) -> float | None:
    """Unix time from the newest Received header, which the sender cannot forge, else from Date."""
    from email.utils import mktime_tz, parsedate_tz

    fields = fields_of(raw)
    for stamp in (fields.get(b"received", b"").rpartition(b";")[2], fields.get(b"date", b"")):
        try:
            if parsed := parsedate_tz(stamp[:200].decode("latin-1")):
                return float(mktime_tz(parsed))
        except (ValueError, OverflowError):
            continue
    return None
