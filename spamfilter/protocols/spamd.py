"""SpamAssassin's spamd protocol, and the dialect of it that Exim speaks to Rspamd.

A connection carries one request: a line, headers, an empty line and the message. The message
ends at its Content-length or, without one, when the client stops sending.
"""

import io
import re
import zlib
from enum import IntEnum
from typing import NamedTuple

from spamfilter.errors import ProtocolError
from spamfilter.filter.decision import Decision, Envelope
from spamfilter.labels import Label, Verdict
from spamfilter.mail.headers import BLANK_LINE
from spamfilter.mail.stamp import stamp
from spamfilter.model.result import SPAM_POINTS, Result, verdict_headers
from spamfilter.protocols import rspamd
from spamfilter.protocols.rspamd import rows
from spamfilter.users import user_of

PONG = b"SPAMD/1.5 0 PONG\r\n"
_OK = b"SPAMD/1.1 0 EX_OK\r\n"
_MAX_HEAD_BYTES = 64 * 1024
_REQUEST_LINE = re.compile(
    rb"(CHECK|SYMBOLS|REPORT|REPORT_IFSPAM|PROCESS|HEADERS|PING|SKIP|TELL) (R?)SPAMC/(\d)\.(\d)\r?\n"
)


class ExitCode(IntEnum):
    """The numbers of sysexits.h."""

    TEMPFAIL = 75
    PROTOCOL = 76
    NOPERM = 77


class Request(NamedTuple):
    verb: str
    version: tuple[int, int]
    to_rspamd: bool
    headers: dict[str, str]
    message: bytes = b""
    whole: bool = True

    @property
    def envelope(self) -> Envelope:
        """To Rspamd, `User` is the sender's login. To spamd it is whose mail this is, if it is an address."""
        if self.to_rspamd:
            return rspamd.envelope_from(self.headers.get)._replace(whole=self.whole)
        user = user_of(self.headers.get("user", ""))
        return Envelope((user,) if user else (), queue_id=self.headers.get("queue-id"), whole=self.whole)

    @property
    def wants_reasons(self) -> bool:
        return self.to_rspamd or self.verb in ("SYMBOLS", "REPORT", "REPORT_IFSPAM")


class RequestReader:
    """Keeps the first `max_bytes` of the message, and reads past the rest."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._head = b""
        self._request: Request | None = None
        self._unread: int | None = None
        self._inflater: zlib._Decompress | None = None
        self._message = io.BytesIO()

    @property
    def held(self) -> int:
        return len(self._head) + self._message.tell()

    def feed(self, data: bytes) -> Request | None:
        """The request, once it is complete. Empty `data` says that the client has stopped sending."""
        ended = not data
        if self._request is None:
            self._request, data = self._read_head(data)
        if self._request is not None:
            self._keep(data)
            if self._unread == 0 or (ended and self._unread is None):
                return self._finish(self._request)
        if ended:
            raise ProtocolError("the request ends too soon")
        return None

    def _read_head(self, data: bytes) -> tuple[Request | None, bytes]:
        searched = max(len(self._head) - 2, 0)
        head = self._head = self._head + data
        line = _REQUEST_LINE.match(head)
        if not line:
            if b"\n" in head or len(head) > 32:
                raise ProtocolError("not a spamd request")
            return None, b""
        request = Request(line[1].decode(), (int(line[3]), int(line[4])), bool(line[2]), {})
        if request.verb in ("PING", "SKIP"):
            self._unread = 0
            return request, b""
        blank = BLANK_LINE.search(head, searched, _MAX_HEAD_BYTES)
        if not blank:
            if len(head) >= _MAX_HEAD_BYTES:
                raise ProtocolError("the request's headers are too long")
            return None, b""
        for field in head[line.end() : blank.start()].splitlines():
            name, colon, value = field.decode(errors="replace").partition(":")
            if not colon:
                raise ProtocolError("a request header has no colon")
            name, value = name.strip().lower(), value.strip()
            request.headers[name] = (
                f"{request.headers[name]},{value}" if name == "rcpt" and name in request.headers else value
            )
        self._prepare_for_message(request.headers)
        self._head = b""
        return request, head[blank.end() :]

    def _prepare_for_message(self, headers: dict[str, str]) -> None:
        if (length := headers.get("content-length")) is not None:
            if not (length.isascii() and length.isdigit() and len(length) < 16):
                raise ProtocolError("Content-length is not a number")
            self._unread = int(length)
        if (compression := headers.get("compress")) is not None:
            if compression.lower() != "zlib":
                raise ProtocolError("the only compression is zlib")
            self._inflater = zlib.decompressobj()

    def _keep(self, data: bytes) -> None:
        if self._unread is not None:
            data = data[: self._unread]
            self._unread -= len(data)
        room = self._max_bytes + 1 - self._message.tell()  # one byte more shows that the limit was passed
        if not (room and data):
            return
        if self._inflater and self._inflater.eof:
            raise ProtocolError("bytes follow the compressed message")
        try:
            piece = self._inflater.decompress(data, room) if self._inflater else data[:room]
        except zlib.error:
            raise ProtocolError("the compressed message is damaged") from None
        self._message.write(piece)

    def _finish(self, request: Request) -> Request:
        whole = self._message.tell() <= self._max_bytes
        if whole and self._inflater and not self._inflater.eof:
            raise ProtocolError("the compressed message ends too soon")
        if not whole and request.verb in ("PROCESS", "TELL"):
            raise ProtocolError("the message is over the size limit")
        return request._replace(message=self._message.getvalue(), whole=whole)


def reply(request: Request, decision: Decision | None) -> bytes:
    """`decision` is None if scoring failed."""
    result = decision.result if decision else None
    if request.verb in ("PROCESS", "HEADERS") and not request.to_rspamd:
        return _marked_up(request, result)
    if decision is None:
        return refusal(ExitCode.TEMPFAIL, "the message could not be scored")
    if request.to_rspamd:
        return _rspamd_reply(decision)
    result = decision.result
    if request.verb == "CHECK":
        return _OK + _spam_header(result) + b"\r\n"
    if request.verb == "SYMBOLS":
        text = ",".join(row.name for row in rows(decision)) + ("\r\n" if request.version < (1, 3) else "")
    else:
        text = _report(decision) if request.verb == "REPORT" or result.verdict is Verdict.SPAM else ""
    # Exim, which says it is 1.2, cannot parse a Content-length and then lets the mail pass unscanned.
    length = b"Content-length: %d\r\n" % len(text) if request.version >= (1, 3) else b""
    return b"".join((_OK, length, _spam_header(result), b"\r\n", text.encode()))


def refusal(status: ExitCode, reason: str) -> bytes:
    return f"SPAMD/1.0 {status} {reason}\r\n".encode()


def told_label(request: Request) -> Label | None:
    """What a TELL request says that its message is. None asks us to forget it."""
    if "local" in request.headers.get("remove", "").lower():
        return None
    label = request.headers.get("message-class", "").lower()
    if "local" not in request.headers.get("set", "").lower() or label not in tuple(Label):
        raise ProtocolError("TELL needs 'Remove: local', or 'Set: local' and a Message-class")
    return Label(label)


def told_reply(label: Label | None, changed: bool) -> bytes:
    done = b"DidSet: local\r\n" if label else b"DidRemove: local\r\n"
    return _OK + (done if changed else b"") + b"\r\n\r\n"


def _spam_header(result: Result | None) -> bytes:
    is_spam = result is not None and result.verdict is Verdict.SPAM
    return f"Spam: {is_spam} ; {result.points if result else 0:.1f} / {SPAM_POINTS:.1f}\r\n".encode()


def _marked_up(request: Request, result: Result | None) -> bytes:
    message = stamp(request.message, verdict_headers(result))
    if request.verb == "HEADERS" and (blank := BLANK_LINE.search(message)):
        message = message[: blank.end()]
    verdict = _spam_header(result) if request.version >= (1, 3) else b""
    return b"".join((_OK, b"Content-length: %d\r\n" % len(message), verdict, b"\r\n", message))


def _report(decision: Decision) -> str:
    result = decision.result
    # Clients find the table by these very words and dashes.
    lines = [
        f"spamfilter: {result.verdict}, by model {result.model}",
        "",
        f"Content analysis details:   ({result.points:.1f} points, {SPAM_POINTS:.1f} required)",
        "",
        " pts rule name              description",
        "---- ---------------------- -----------",
        *(f"{row.points:4.1f} {row.name:22} {row.description}" for row in rows(decision)),
    ]
    return "\n".join(lines) + "\n"


def _rspamd_reply(decision: Decision) -> bytes:
    result = decision.result
    lines = [
        "RSPAMD/1.3 0 EX_OK",
        f"Metric: default; {result.verdict is Verdict.SPAM}; {result.points:.2f} / {SPAM_POINTS:.2f} / 0.0",
        f"Action: {rspamd.action(decision)}",
        *(f"Symbol: {row.name}({row.points:.2f})" for row in rows(decision)),
    ]
    return "".join(f"{line}\r\n" for line in lines).encode()
