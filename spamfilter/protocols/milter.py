"""The milter protocol of Postfix and Sendmail, from the filter's side.

A packet is a four-byte length, a command letter and data. We ask the mail server for nothing but
the envelope, headers and body, and to wait for no reply until the message ends.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from spamfilter.errors import ProtocolError
from spamfilter.filter.decision import REJECTION, Decision, Envelope
from spamfilter.mail.stamp import is_verdict_header, without_smuggled
from spamfilter.model.result import verdict_headers
from spamfilter.users import LONGEST_ADDRESS, MAX_RECIPIENTS

_NEWEST_VERSION = 6
_ACTIONS = 0x01 | 0x10  # add headers, change headers
# For each step, the flags that ask not to be sent it and not to have to answer it.
_STEP_FLAGS = {
    b"C": (0, 0x01000),  # connect
    b"H": (0x002, 0x02000),  # HELO
    b"M": (0, 0x04000),  # MAIL
    b"R": (0, 0x08000),  # RCPT
    b"T": (0x200, 0x10000),  # DATA
    b"U": (0x100, 0x20000),  # an unknown SMTP command
    b"L": (0, 0x00080),  # a header
    b"N": (0x040, 0x40000),  # the end of the headers
    b"B": (0, 0x80000),  # a piece of the body
}
_WANTED_FLAGS = sum(unsent | unanswered for unsent, unanswered in _STEP_FLAGS.values())
_MAX_PACKET_BYTES = 2 * 1024 * 1024
_MAX_HEADER_NAMES = 10_000
_MAX_FORGED_HEADERS = 1000
_NUMBER = struct.Struct("!I")
_OPTIONS = struct.Struct("!III")


def packet(command: bytes, data: bytes = b"") -> bytes:
    return _NUMBER.pack(len(data) + 1) + command + data


def _text(data: bytes) -> str:
    return data[:LONGEST_ADDRESS].partition(b"\0")[0].decode(errors="replace")


_CONTINUE = packet(b"c")
TRY_LATER = packet(b"t")


class Arrived(NamedTuple):
    """A message that waits for its verdict."""

    raw: bytes
    envelope: Envelope
    forged: list[bytes]  # for each header to delete or change: its place, its name and what it is to hold


class Session:
    """One connection, which may carry many messages. Keeps the first `max_bytes` of each."""

    def __init__(self, max_bytes: int) -> None:
        self.ended = False
        self._max_bytes = max_bytes
        self._unread = bytearray()
        self._version = 0
        self._answered: set[bytes] = set()
        self._client: str | None = None
        self._start_message()

    @property
    def held(self) -> int:
        return len(self._unread) + len(self._head) + len(self._body)

    @property
    def is_idle(self) -> bool:
        """Negotiated, and between messages."""
        return bool(self._version) and not self.held

    def feed(self, data: bytes) -> Iterator[bytes | Arrived]:
        """Replies to send, and messages to `answer`."""
        self._unread += data
        unread = self._unread
        while len(unread) >= 4 and not self.ended:
            (length,) = _NUMBER.unpack_from(unread)
            if not 0 < length <= _MAX_PACKET_BYTES:
                raise ProtocolError("not a milter packet")
            if len(unread) < 4 + length:
                return
            content = bytes(unread[4 : 4 + length])
            del unread[: 4 + length]
            if event := self._take(content[:1], content[1:]):
                yield event

    def answer(self, message: Arrived, decision: Decision | None) -> bytes:
        """`decision` is None if scoring failed: the message passes, marked as unscanned."""
        if decision and decision.reject:
            return packet(b"y", f"550 5.7.1 {REJECTION}\0".encode())
        # A header is named by its place among those of its name, so the last must go first.
        deletions = [packet(b"m", change) for change in message.forged]
        ours = [
            f"{name}\0{value}\0".encode()
            for name, value in verdict_headers(decision.result if decision else None)
        ]
        if self._version >= _NEWEST_VERSION:
            additions = [packet(b"i", _NUMBER.pack(0) + header) for header in reversed(ours)]
        else:
            additions = [packet(b"h", header) for header in ours]
        return b"".join((*reversed(deletions), *additions, _CONTINUE))

    def _start_message(self) -> None:
        self._head, self._body = bytearray(), bytearray()
        self._whole = True
        self._queue_id: str | None = None
        self._sender: str | None = None
        self._login: str | None = None
        self._recipients: dict[str, None] = {}
        self._forged: list[bytes] = []
        self._places: Counter[bytes] = Counter()

    def _take(self, command: bytes, data: bytes) -> bytes | Arrived | None:
        if command == b"O":
            return self._negotiate(data)
        if not self._version:
            raise ProtocolError("the mail server did not negotiate first")
        if command == b"L":
            name, _, value = data.partition(b"\0")
            self._keep_header(name, value.removesuffix(b"\0"))
        elif command == b"B":
            self._keep(self._body, data)
        elif command == b"E":
            self._keep(self._body, data)
            return self._end_message()
        elif command == b"C":  # a name, a family, a port and an address
            self._client = _text(data.partition(b"\0")[2][3:]) or None
        elif command == b"M":
            self._sender = _text(data).strip("<>")
        elif command == b"R":
            # Those past the limit get the site's verdict.
            self._recipients[_text(data).strip("<>") if len(self._recipients) < MAX_RECIPIENTS else ""] = None
        elif command == b"D":
            self._read_macros(data[1:].split(b"\0"))
        elif command in (b"A", b"K"):  # the message, or the SMTP session, was given up
            self._start_message()
        elif command == b"Q":
            self.ended = True
        elif command not in _STEP_FLAGS:
            raise ProtocolError("an unknown milter command")
        return _CONTINUE if command in self._answered else None

    def _negotiate(self, data: bytes) -> bytes:
        if len(data) < _OPTIONS.size:
            raise ProtocolError("the milter negotiation is too short")
        version, actions, offered = _OPTIONS.unpack_from(data)
        if version < 2 or actions & _ACTIONS != _ACTIONS:
            raise ProtocolError("the mail server does not let a milter add and remove headers")
        self._version = min(version, _NEWEST_VERSION)
        self._answered = {step for step, (_, unanswered) in _STEP_FLAGS.items() if not offered & unanswered}
        return packet(b"O", _OPTIONS.pack(self._version, _ACTIONS, offered & _WANTED_FLAGS))

    def _read_macros(self, fields: list[bytes]) -> None:
        for name, value in zip(fields[::2], fields[1::2], strict=False):
            if name in (b"i", b"{i}"):
                self._queue_id = value[:64].decode("latin-1")
            elif name == b"{auth_authen}":
                self._login = _text(value) or None

    def _keep_header(self, name: bytes, value: bytes) -> None:
        key = name[:1000].lower()
        is_forged = name[:1] in b"xX" and is_verdict_header(name.decode("latin-1"))
        kept = b"" if is_forged else without_smuggled(value)
        if (is_forged or kept != value) and len(self._forged) <= _MAX_FORGED_HEADERS:
            self._forged.append(_NUMBER.pack(self._places[key] + 1) + b"%b\0%b\0" % (name[:1000], kept))
        if len(self._places) <= _MAX_HEADER_NAMES:
            self._places[key] += 1
        self._keep(self._head, b"%b: %b\r\n" % (name, value))

    def _keep(self, part: bytearray, data: bytes) -> None:
        room = self._max_bytes - len(self._head) - len(self._body)
        part += data[:room]
        self._whole &= len(data) <= room

    def _end_message(self) -> bytes | Arrived:
        envelope = Envelope(
            tuple(self._recipients), self._sender, self._client, self._login, self._queue_id, self._whole
        )
        message = Arrived(b"".join((self._head, b"\r\n", self._body)), envelope, self._forged)
        lost_count = len(self._places) > _MAX_HEADER_NAMES and self._forged
        self._start_message()
        return TRY_LATER if lost_count or len(message.forged) > _MAX_FORGED_HEADERS else message
