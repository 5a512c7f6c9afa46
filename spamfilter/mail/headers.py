"""Where a header block ends, and what is in it."""

import re

from spamfilter.mail.limits import MAX_FIELD_BYTES, MAX_HEAD_BYTES
from spamfilter.patterns import lazy_pattern

BLANK_LINE = lazy_pattern(rb"\n\r?\n")
_PREAMBLE = lazy_pattern(
    rb"(?:\xef\xbb\xbf)?(?:From \S++ [^\n]*\d:\d\d[^\n]*+\n|From [^\n]*+\n(?=[\w-]++:))?"
)
_BLOCK = lazy_pattern(rb"(?>[!-9;-~]++:[^\n]*+\n?(?>[ \t][^\n]*+\n?)*+)*+(\r?\n)?")
_MIME_FIELD = lazy_pattern(rb"\n(?:content-t[\w-]++|mime-version|message-id|received)[ \t]*+:", re.I)
_PARAMETER = lazy_pattern(r"""[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:"([^"]*+)|([^;]*+))""", re.ASCII)
_COMMENT = lazy_pattern(
    r"""("[^"]*+"?|name=[^";]++|boundary=[^\s";]++)|\((?>[^()\\]|\\.)*+\)""", re.IGNORECASE
)
# No pasted text starts with the first kind of field. It might with one of the second.
_SURE_NAMES = frozenset(("subject", "content-type", "message-id", "mime-version"))
_LIKELY_NAME = lazy_pattern(
    rb"^(?:(received|return-path)|from|to|cc|date|(?:reply|delivered)-to|(?:content|x)-[\w-]++):", re.I | re.M
)

# Only what the sender wrote. Whatever is added on the way (routes, verdicts, mailbox state) differs
# between the mail server's copy and the delivered one, or gives the label away.
SENDERS_HEADERS = (
    "from", "reply-to", "sender", "to", "cc", "message-id", "in-reply-to", "references",
    "x-mailer", "user-agent", "list-id", "list-unsubscribe", "precedence", "organization",
    "x-priority", "importance", "auto-submitted", "mime-version",
)  # fmt: skip
_READ = (*SENDERS_HEADERS, "subject", "content-type", "content-transfer-encoding", "content-disposition")
# With a literal first letter, the search passes over most names at a glance.
_NAMES = "|".join(
    f"{initial}(?i:{'|'.join(name[1:] for name in _READ if name[0] == initial.lower())})"
    for initial in "FRSTCMIXULPOAfrstcmixulpoa"
)
_FIELD = lazy_pattern(
    rf"\n({_NAMES})[ \t]*+:(?:\r?\n(?=[ \t]))?[ \t]*+([^\n]*+(?>\n[ \t][^\n]*+)*+)", re.ASCII
)

_MOST_OF_A_NAME = 30
Fields = dict[str, str]  # unfolded, by lower-case name; each character stands for one byte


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
    """The first of each field that we read, and where the body starts. The blank line may be missing."""
    stop = min(end, start + limit)
    block = _BLOCK.match(raw, start, stop)
    assert block  # the pattern matches the empty string
    body = block.end()
    if not block[1] and body < end:
        blank = BLANK_LINE.search(raw, max(body - 2, start), end)
        # Clients skip a stray line among real headers, but text straight after a header is the body.
        is_too_long = stop < end and body > stop - 100
        if blank and (is_too_long or _MIME_FIELD.search(raw, body, min(blank.start(), stop))):
            body = blank.end()
    head = raw[start:body]
    if len(head) > limit:
        head = head[: limit // 2] + head[len(head) - limit // 2 :]
    fields = {}
    for name, value in reversed(_FIELD.findall("\n" + head.decode("latin-1"))):
        fields[name.lower()] = (_unfolded(value) if "\n" in value else value.rstrip("\r"))[:MAX_FIELD_BYTES]
    return fields, body


def _unfolded(text: str) -> str:
    return text.replace("\r", "").replace("\n\t", " ").replace("\n ", " ")


def is_mail_head(fields: Fields, raw: bytes, start: int, body: int) -> bool:
    """False for pasted text that merely starts with a word and a colon."""
    if not _SURE_NAMES.isdisjoint(fields):
        return True
    traces = _LIKELY_NAME.findall(raw, start, min(body, start + MAX_FIELD_BYTES))
    return any(traces) or len(traces) + raw.endswith((b"\n\n", b"\n\r\n"), 0, body) >= 2


def looks_like_mail(head: bytes) -> bool:
    head = normalised(head)
    fields, body = read_head(head, 0, len(head))
    return is_mail_head(fields, head, 0, body)


def without_comments(value: str) -> str:
    """Parentheses that are quoted, or that touch an unquoted value such as a file's name, are no comment."""
    for _ in range(3 if "(" in value else 0):  # they nest
        value = _COMMENT.sub(lambda found: found[1] or " ", value)
    return value


def parameters(value: str) -> dict[str, str]:
    """The parameters of a MIME field. RFC 2231 pieces are joined, and rewritten as an encoded word."""
    found: dict[str, str] = {}
    extended: dict[str, dict[int, str]] = {}
    for name, star, quoted, bare in _PARAMETER.findall(value):
        name, text = name.lower(), quoted or bare.rstrip(" ")
        if star:
            extended.setdefault(name, {}).setdefault(int(star.strip("*")[:9] or 0), text)
        else:
            found.setdefault(name, text)
    for name, pieces in extended.items():
        text = "".join(pieces[number] for number in sorted(pieces))
        if text.count("'") >= 2:
            charset, _, text = text.split("'", 2)
            if name.endswith("name"):
                text = f"=?{charset or 'utf-8'}?q?{text.replace('_', '%5F').replace('%', '=')}?="
        found[name] = text
    return found


def all_fields(raw: bytes, name: str) -> list[str]:
    """The headers of a lower-case name, topmost first, with any encoded words as they are."""
    return _named(_unfolded_head(raw), name)


def first_fields(raw: bytes, *names: str) -> list[str]:
    """The topmost header of each name. Empty where there is none."""
    head = _unfolded_head(raw)
    return [next(iter(_named(head, name)), "") for name in names]


def _unfolded_head(raw: bytes) -> str:
    raw = normalised(raw[:MAX_HEAD_BYTES])
    blank = BLANK_LINE.search(raw)
    return "\n" + _unfolded(raw[: blank.start() if blank else len(raw)].decode(errors="replace"))


def _named(head: str, name: str) -> list[str]:
    return [
        value[:MAX_FIELD_BYTES].strip()
        for value in re.findall(rf"(?ai)\n{name}:(.*)", head)[:_MOST_OF_A_NAME]
    ]


def arrival(raw: bytes) -> float | None:
    """Unix time from the newest Received header, which the sender cannot forge, else from Date."""
    from email.utils import mktime_tz, parsedate_tz

    for value in first_fields(raw, "received", "date"):
        try:
            if parsed := parsedate_tz(value.rpartition(";")[2][:200]):
                return float(mktime_tz(parsed))
        except (ValueError, OverflowError):
            continue
    return None
