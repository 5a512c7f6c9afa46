"""An IMAP account. Nothing here deletes mail or sets a flag, and only `move` opens a folder for writing."""

import contextlib
import hashlib
import ssl
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from spamfilter.errors import SourceError
from spamfilter.sources.loopback import is_loopback

MAX_MESSAGE_BYTES = 64 * 1024 * 1024
BATCH_MESSAGES = 250
_BATCH_BYTES = 16 * 1024 * 1024
_SEARCH_WINDOW = 50_000  # imaplib refuses an answer of over a megabyte
_TIMEOUT_SECONDS = 120
_PORTS = {"imaps": 993, "imap": 143}
# A move keeps these, while a second delivery of the same text has its own.
_DELIVERY_FIELDS = "BODY.PEEK[HEADER.FIELDS (RECEIVED MESSAGE-ID DATE FROM TO SUBJECT)]"


class ImapInterrupted(SourceError):
    """The server could not be reached or did not do as asked. Trying again may help."""


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    ca_file: str | None = None


class Login(NamedTuple):
    user: str
    secret: str
    is_token: bool = False

    def __repr__(self) -> str:
        return f"Login({self.user!r})"


class Folder(NamedTuple):
    """A folder at one moment. Its UIDs mean something only together with `validity`."""

    name: str
    validity: int
    next_uid: int
    size: int


def parse_server(text: str, ca_file: str | None = None) -> Server:
    """From HOST[:PORT] or imaps://HOST[:PORT] (TLS), or imap://HOST[:PORT] (STARTTLS)."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text if "://" in text else f"imaps://{text}")
        if url.scheme in _PORTS and url.hostname and "@" not in url.netloc and not url.path.strip("/"):
            url.hostname.encode("idna")
            return Server(url.scheme, url.hostname, url.port or _PORTS[url.scheme], ca_file)
    raise SourceError(
        "write the server as HOST[:PORT] or imap://HOST[:PORT], with no user, password or folder"
    )


@contextlib.contextmanager
def connect(server: Server, login: Login) -> Iterator["Account"]:
    if not (login.user + login.secret).isprintable():
        raise SourceError("the user name and the password must each be one line of text")
    try:
        tls = ssl.create_default_context(cafile=server.ca_file)
    except OSError as error:
        raise SourceError(f"{server.ca_file} holds no usable certificate: {error}") from None
    with _talking(f"connect to {server.host} port {server.port}"):
        client = IMAPClient(
            server.host, server.port, ssl=server.scheme == "imaps", ssl_context=tls, timeout=_TIMEOUT_SECONDS
        )
    try:
        with _talking(f"log in to {server.host}"):
            if server.scheme == "imap" and (server.ca_file or not is_loopback(server.host)):
                if not client.has_capability("STARTTLS"):
                    raise SourceError(f"{server.host} offers no STARTTLS, so the password was not sent")
                client.starttls(tls)
            _log_in(client, login)
        yield Account(client)
        with contextlib.suppress(IMAPClientError, OSError):
            client.logout()
    finally:
        with contextlib.suppress(OSError):
            client.shutdown()


def _log_in(client: IMAPClient, login: Login) -> None:
    try:
        if login.is_token:
            client.oauth2_login(login.user, login.secret)
        elif (login.user + login.secret).isascii():
            client.login(login.user, login.secret)
        else:
            client.plain_login(login.user, login.secret)
    except LoginError as error:
        # IMAPClient reports a broken connection as a failed login too.
        if "[UNAVAILABLE]" in str(error) or isinstance(error.__context__, IMAPClient.AbortError):
            raise
        raise SourceError(f"the server refused the login of {login.user}: {error}") from None


@contextlib.contextmanager
def _talking(purpose: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        reason = f"its certificate is not trusted ({error.verify_message}); see --ca-file"
        raise ImapInterrupted(f"cannot {purpose}: {reason}") from None
    except (IMAPClientError, OSError) as error:
        raise ImapInterrupted(f"cannot {purpose}: {error}") from None


class Account:
    def __init__(self, client: IMAPClient) -> None:
        self._client = client

    def find_junk(self) -> str:
        with _talking("list the folders"):
            name: str | None = self._client.find_special_folder(rb"\Junk")
        if name is None:
            raise SourceError("the account has no folder marked as Junk: name one with --junk")
        return name

    def find_sent(self) -> str | None:
        with _talking("list the folders"):
            name: str | None = self._client.find_special_folder(rb"\Sent")
        return name

    def can(self, capability: str) -> bool:
        with _talking("ask what the server can do"):
            return bool(self._client.has_capability(capability))

    def look(self, name: str, writable: bool = False) -> Folder:
        with _talking(f"open the folder {name}"):
            status = self._client.select_folder(name, readonly=not writable)
        return Folder(name, status[b"UIDVALIDITY"], status.get(b"UIDNEXT", 0), status[b"EXISTS"])

    def search(self, folder: Folder, *criteria: str) -> set[int]:
        """The UIDs that match, less those marked as deleted."""
        starts = range(1, folder.size + 1, _SEARCH_WINDOW)
        windows = [
            f"{start}:{'*' if start == starts[-1] else start + _SEARCH_WINDOW - 1}" for start in starts
        ]
        with self._inside(folder):
            # Last first, because an expunge meanwhile shifts messages towards the start.
            return {
                uid
                for window in windows[::-1]
                for uid in self._client.search([window, "UNDELETED", *criteria])
            }

    def delivery_keys(self, folder: Folder, uids: Iterable[int]) -> Iterator[dict[int, str]]:
        """In batches, a name for each message that stays the same in any folder and under any UID."""
        for batch in _batches(uids):
            with self._inside(folder):
                heads = self._fetch(batch, _DELIVERY_FIELDS, b"BODY[")
            yield {
                uid: hashlib.sha256(b"".join(head.split())).hexdigest()[:24] for uid, head in heads.items()
            }

    def heads(self, folder: Folder, uids: Iterable[int]) -> Iterator[bytes]:
        for batch in _batches(uids):
            with self._inside(folder):
                yield from self._fetch(batch, "BODY.PEEK[HEADER]", b"BODY[").values()

    def messages(self, folder: Folder, uids: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Leaves out those that are gone, empty or over MAX_MESSAGE_BYTES."""
        for batch in _batches(uids):
            with self._inside(folder):
                for group in _by_weight(self._fetch(batch, "RFC822.SIZE", b"RFC822.SIZE")):
                    bodies = self._fetch(group, "BODY.PEEK[]", b"BODY[")
                    yield from ((uid, raw) for uid, raw in bodies.items() if raw.strip())

    def move(self, folder: Folder, uids: Iterable[int], destination: str) -> None:
        for batch in _batches(uids):
            with self._inside(folder, writable=True):
                self._client.move(batch, destination)

    def wait(self, folder: Folder, seconds: float) -> None:
        """Until the folder is no longer as it was, or the time is up."""
        if not self.can("IDLE"):
            time.sleep(seconds)
        elif self.look(folder.name) == folder:
            with _talking("wait for mail"):
                self._client.idle()
                self._client.idle_check(seconds)
                self._client.idle_done()

    @contextlib.contextmanager
    def _inside(self, folder: Folder, writable: bool = False) -> Iterator[None]:
        if self.look(folder.name, writable).validity != folder.validity:
            raise ImapInterrupted(f"the server renumbered {folder.name} meanwhile; the next run catches up")
        with _talking(f"{'move mail from' if writable else 'read'} {folder.name}"):
            yield

    def _fetch(self, uids: list[int], item: str, answer: bytes) -> dict[int, Any]:
        # Servers spell the item back in their own way, and mix in news of other messages.
        return {
            uid: value
            for uid, items in sorted(self._client.fetch(uids, [item]).items())
            for name, value in items.items()
            if name.startswith(answer) and value is not None
        }


def _batches(uids: Iterable[int]) -> Iterator[list[int]]:
    ordered = sorted(uids)
    return (ordered[start : start + BATCH_MESSAGES] for start in range(0, len(ordered), BATCH_MESSAGES))


def _by_weight(sizes: dict[int, int]) -> list[list[int]]:
    groups: list[list[int]] = []
    weight = 0
    for uid, size in sizes.items():
        if size <= MAX_MESSAGE_BYTES:
            if not groups or weight + size > _BATCH_BYTES:
                groups.append([])
                weight = 0
            groups[-1].append(uid)
            weight += size
    return groups
