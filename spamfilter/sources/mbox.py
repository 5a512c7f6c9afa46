"""The mbox format, with or without `>From` quoting and Content-Length.

Many writers leave a body's `From ` lines unquoted, so such a line starts a message only if it
is shaped like an envelope, and lies outside a body whose Content-Length proves right.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import stringzilla as sz

from spamfilter.mail.headers import BLANK_LINE, has_cr_line_ends
from spamfilter.mail.limits import MAX_MESSAGE_BYTES
from spamfilter.patterns import lazy_pattern

_BLOCK_BYTES = 1 << 20
_LOOKAHEAD = 1024  # More than _SEPARATOR can match.
_HEADER_BYTES = 1 << 16
_MAX_QUOTED_LINES = 100_000  # Each costs memory. The parser ignores any quoting that is left.

# It starts with the line end before it, which lets the search skip ahead quickly.
_SEPARATOR = lazy_pattern(
    rb"""\nFrom\ (?:
        [^\r\n]{0,320}? [A-Z][a-z]{2}\ [A-Z][a-z]{2}\ [\ \d]?\d\ [\ \d]\d:\d\d:\d\d   # a ctime date is proof
        (?:\ [-+\w]{1,6}){0,2}\ \d{4} (?:\ [-+\w]{1,6})?\ {0,9}\r?\n
      | (?: - | MAILER-DAEMON | <> | [^\s@]{1,160}@\S{1,160}                      # else a header must follow
          | [^\r\n]{0,320}? (?: \d:\d\d:\d\d | \d:\d\d\ (?:[-+A-Z\d]{1,5}\ )?\d{4} ) [^\r\n]{0,80}
        )? \ {0,9}\r?\n (?= >From\  | [!-9;-~]{1,80}: )
    )""",
    re.VERBOSE,
)
_CONTENT_LENGTH = lazy_pattern(rb"\ncontent-length:[ \t]*(\d{1,12})\s", re.IGNORECASE)


def is_mbox(head: bytes | bytearray) -> bool:
    return _first_separator(head) is not None


def sole_message(data: bytes) -> bytes | None:
    """The message of a whole mbox that plainly has just one. Corpora are full of such files."""
    start = data.find(b"\n") + 1
    if not data.startswith(b"From ") or data.find(b"From ", start) >= 0:
        return None
    return data[start : _before_blank_line(data, len(data))]


def read_mbox(head: bytes, read: Callable[[int], bytes]) -> Iterator[bytes]:
    """The messages of the mbox that starts with `head` and goes on with `read`."""
    return _Splitter(head, read).messages()


def write_mbox(file: IO[bytes], raws: Iterable[bytes]) -> None:
    for raw in raws:
        quoted = re.sub(rb"(?m)^(?=>*From )", b">", raw[_first_separator(raw) or 0 :])
        file.write(b"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\n")
        file.write(quoted)
        file.write(b"\n" if quoted.endswith(b"\n") else b"\n\n")


def header_end(raw: bytes | bytearray) -> int:
    """Where the body starts, looking no further than real headers reach."""
    blank_line = BLANK_LINE.search(raw, 0, _HEADER_BYTES)
    return blank_line.end() if blank_line else min(len(raw), _HEADER_BYTES)


def _first_separator(head: bytes | bytearray) -> int | None:
    """Where the separator line that opens `head` ends."""
    top = head[:_LOOKAHEAD]
    line = top.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if not line.startswith(b"From "):
        return None
    separator = _SEPARATOR.match(b"\n" + (line if b"\n" in line else line.replace(b"\r", b"\n")))
    return len(top) - len(line) + separator.end() - 1 if separator else None


class _Splitter:
    """The buffer always starts at the current message."""

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self._cr_line_ends = has_cr_line_ends(head)
        self._buffer = bytearray(self._with_line_feeds(head))
        self._read = read
        self._ended = False

    def messages(self) -> Iterator[bytes]:
        self._fill(_LOOKAHEAD)
        start = _first_separator(self._buffer)
        while start is not None:
            del self._buffer[:start]
            end, start = self._bounds()
            with memoryview(self._buffer) as view:
                raw = bytes(view[: min(end, MAX_MESSAGE_BYTES + 1)])
            yield raw if len(raw) > MAX_MESSAGE_BYTES else _unquoted(raw)

    def _bounds(self) -> tuple[int, int | None]:
        """Where this message ends, and where the next one starts."""
        buffer = self._buffer
        position = self._declared_end()
        while True:
            if separator := _SEPARATOR.search(buffer, position):
                return _before_blank_line(buffer, separator.start() + 1), separator.end()
            if self._ended:
                return _before_blank_line(buffer, len(buffer)), None
            del buffer[MAX_MESSAGE_BYTES + _LOOKAHEAD : -_LOOKAHEAD]
            position = max(position, len(buffer) - _LOOKAHEAD)
            self._fill(len(buffer) + 1)

    def _declared_end(self) -> int:
        """Just before the end that Content-Length gives, if a separator or the file's end is there."""
        buffer = self._buffer
        self._fill(_HEADER_BYTES)
        body = header_end(buffer)
        headers = b"\n" + buffer[:body]
        length = _CONTENT_LENGTH.search(headers)
        # A message with no body may run into the next one's headers.
        if not length or int(length[1]) > MAX_MESSAGE_BYTES or b"\nFrom " in headers:
            return 0
        end = body + int(length[1])
        self._fill(end + _LOOKAHEAD)
        if end > len(buffer):
            return 0
        following = buffer[end : end + _LOOKAHEAD]
        return end - 1 if not following.strip() or is_mbox(following) else 0

    def _fill(self, size: int) -> None:
        while len(self._buffer) < size and not self._ended:
            block = self._read(_BLOCK_BYTES)
            self._buffer += self._with_line_feeds(block)
            self._ended = not block

    def _with_line_feeds(self, block: bytes) -> bytes:
        return block.replace(b"\r", b"\n") if self._cr_line_ends else block


def _before_blank_line(data: bytes | bytearray, end: int) -> int:
    if data.endswith(b"\n\n", 0, end):
        return end - 1
    return end - 2 if data.endswith(b"\n\r\n", 0, end) else end


def _unquoted(raw: bytes) -> bytes:
    return (
        re.sub(rb"(?m)^>(?=>*From )", b"", raw, count=_MAX_QUOTED_LINES)
        if sz.contains(raw, b">From ")
        else raw
    )
