"""Where webhook mail goes: a Maildir, an SMTP or LMTP relay, or a URL."""

import base64
import contextlib
import http.client
import mailbox
import os
import re
import smtplib
import socket
import ssl
from collections.abc import Callable
from typing import NamedTuple, Protocol
from urllib.parse import SplitResult, quote, unquote, urlsplit

from spamfilter.errors import SpamFilterError
from spamfilter.files import sync_folder
from spamfilter.labels import Verdict
from spamfilter.mail.headers import preamble_length
from spamfilter.networks import is_loopback
from spamfilter.users import LONGEST_ADDRESS

TIMEOUT_SECONDS = 30

_RELAY_PORTS = {"smtp": 25, "smtp+tls": 587, "lmtp": 24}
_ADDRESS = re.compile(r'(?:"(?:[^"\\]|\\.)*"|[^ <>"@]+)(?:@[^ <>"@]+)?')
_SYNTAX_REFUSALS = (500, 501, 553)

Confirm = Callable[[tuple[str, ...]], None]


class DeliveryError(SpamFilterError):
    """The destination is unusable, or has not taken a message for every recipient."""


class Parcel(NamedTuple):
    """A message with its envelope. The addresses are as the provider gave them, so not to be trusted."""

    raw: bytes
    sender: str
    recipients: tuple[str, ...]


class Destination(Protocol):
    def deliver(self, parcel: Parcel, verdict: Verdict, confirm: Confirm) -> None:
        """Call `confirm` with recipients as soon as they have the message, and raise if any has not."""


def open_destination(text: str) -> Destination:
    """What a --deliver value names. Errors never repeat the value, which may hold a password."""
    scheme, _, rest = text.partition(":")
    if scheme == "maildir" and rest:
        return Maildir(os.path.abspath(os.path.expanduser(rest)))
    try:
        url = urlsplit(text)
        has_host = bool(url.hostname) and url.port != 0
    except ValueError:
        raise DeliveryError("--deliver has a malformed host or port") from None
    is_encrypted = url.scheme in ("https", "smtp+tls")
    if url.username and not is_encrypted and not is_loopback(url.hostname or ""):
        raise DeliveryError("--deliver would send its password unencrypted: use https:// or smtp+tls://")
    if has_host and url.scheme in ("http", "https"):
        return Endpoint(url)
    if has_host and url.scheme in _RELAY_PORTS:
        return Relay(url)
    if url.scheme == "lmtp" and not url.netloc and url.path.startswith("/"):
        return Relay(url)
    raise DeliveryError(
        "--deliver takes maildir:PATH, smtp://HOST:PORT, smtp+tls://HOST:PORT, lmtp://HOST:PORT, "
        "lmtp:/SOCKET, an http(s) URL or score-only"
    )


def _is_address(text: str) -> bool:
    return len(text) <= LONGEST_ADDRESS and text.isprintable() and bool(_ADDRESS.fullmatch(text))


class Maildir:
    """One copy for all recipients. Spam goes to the folder Junk."""

    def __init__(self, path: str) -> None:
        self._inbox, self._junk = path, os.path.join(path, ".Junk")
        self._create()

    def _create(self) -> None:
        for folder in (self._inbox, self._junk):
            for name in ("", "tmp", "new", "cur"):
                path = os.path.normpath(os.path.join(folder, name))
                if not os.path.isdir(path):
                    os.makedirs(path, mode=0o700, exist_ok=True)
                    sync_folder(os.path.dirname(path))

    def deliver(self, parcel: Parcel, verdict: Verdict, confirm: Confirm) -> None:
        self._create()  # a mail client may have deleted Junk
        raw = parcel.raw[preamble_length(parcel.raw) :]
        newline = "\r\n" if raw[: raw.find(b"\n")].endswith(b"\r") else "\n"
        envelope = [f"Return-Path: <{parcel.sender if _is_address(parcel.sender) else ''}>"]
        envelope += [f"X-Original-To: {address}" for address in parcel.recipients if _is_address(address)]
        folder = self._junk if verdict is Verdict.SPAM else self._inbox
        mailbox.Maildir(folder, create=False).add(newline.join([*envelope, ""]).encode() + raw)
        sync_folder(os.path.join(folder, "new"))
        confirm(parcel.recipients)


class Relay:
    """One transaction for each recipient, so that each has its own answer, in SMTP as in LMTP."""

    def __init__(self, url: SplitResult) -> None:
        self._url = url

    def deliver(self, parcel: Parcel, verdict: Verdict, confirm: Confirm) -> None:
        if not parcel.recipients:
            raise DeliveryError("the provider named no recipient")
        # Some servers take a lone CR for a line end, which would let a message add headers or end early.
        data = parcel.raw.replace(b"\r\n", b"\n").replace(b"\r", b" ").replace(b"\n", b"\r\n")
        refusals = []
        with contextlib.closing(self._connect()) as relay:
            self._greet(relay)
            for recipient in parcel.recipients:
                try:
                    _send(relay, parcel.sender, recipient, data)
                except smtplib.SMTPResponseException as refusal:
                    refusals.append(f"{recipient!r}: {refusal.smtp_code} {refusal.smtp_error!r}")
                    relay.rset()
                else:
                    confirm((recipient,))
            with contextlib.suppress(OSError):
                relay.quit()
        if refusals:
            count = f"{len(refusals)} of {len(parcel.recipients)}"
            raise DeliveryError(f"the relay refused {count} recipients, first {refusals[0]}")

    def _connect(self) -> smtplib.SMTP:
        url = self._url
        client = smtplib.LMTP if url.scheme == "lmtp" else smtplib.SMTP
        port = url.port or _RELAY_PORTS[url.scheme]
        return client(url.hostname or url.path, port, socket.gethostname(), timeout=TIMEOUT_SECONDS)

    def _greet(self, relay: smtplib.SMTP) -> None:
        if self._url.scheme == "smtp+tls":
            relay.starttls(context=ssl.create_default_context())
        relay.ehlo_or_helo_if_needed()
        if self._url.username:
            relay.login(unquote(self._url.username), unquote(self._url.password or ""))
        relay.command_encoding = "utf-8"


def _send(relay: smtplib.SMTP, sender: str, recipient: str, data: bytes) -> None:
    def can_carry(address: str) -> bool:
        return _is_address(address) and (address.isascii() or relay.has_extn("smtputf8"))

    if not can_carry(recipient):
        raise smtplib.SMTPResponseException(553, "not an address that this relay can take")
    # An odd sender is no reason to lose the message: it goes with the null sender.
    for address in (sender, "") if can_carry(sender) else ("",):
        options = " BODY=8BITMIME" if relay.has_extn("8bitmime") and not data.isascii() else ""
        options += "" if (address + recipient).isascii() else " SMTPUTF8"
        reply = relay.docmd("MAIL", f"FROM:<{address}>{options}")
        if reply[0] not in _SYNTAX_REFUSALS:
            break
    _expect_success(reply)
    _expect_success(relay.docmd("RCPT", f"TO:<{recipient}>"))
    _expect_success(relay.data(data))


def _expect_success(reply: tuple[int, bytes]) -> None:
    if reply[0] // 100 != 2:
        raise smtplib.SMTPResponseException(*reply)


class Endpoint:
    """A POST of the message. A redirect is a failure: following it could lose the body or leak it."""

    def __init__(self, url: SplitResult) -> None:
        self._url = url

    def deliver(self, parcel: Parcel, verdict: Verdict, confirm: Confirm) -> None:
        url = self._url
        headers = {
            "Content-Type": "message/rfc822",
            "X-Envelope-From": quote(parcel.sender, "@+="),
            "X-Envelope-To": ",".join(quote(address, "@+=") for address in parcel.recipients),
            "X-Spamfilter-Verdict": verdict.value,
        }
        if url.username:
            credentials = unquote(f"{url.username}:{url.password or ''}")
            headers["Authorization"] = "Basic " + base64.b64encode(credentials.encode()).decode()
        client = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        path = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), "%/?&=:@+,;$!*'()")
        connection = client(url.netloc.rpartition("@")[2], timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            try:
                connection.request("POST", path, parcel.raw, headers)
                status = connection.getresponse().status
            except http.client.HTTPException as error:
                raise DeliveryError(f"the URL gave no HTTP answer ({type(error).__name__})") from None
        if status // 100 != 2:
            raise DeliveryError(f"the URL answered {status}")
        confirm(parcel.recipients)
