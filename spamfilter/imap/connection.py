"""Reaching an IMAP server and logging in, and what its refusals mean."""

import contextlib
import os
import re
import signal
import ssl
import subprocess
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from spamfilter.errors import SourceError
from spamfilter.networks import is_loopback

_TIMEOUT_SECONDS = 120
_PORTS = {"imaps": 993, "imap": 143}
_BACK_OFF = re.compile(r"Backoff Time: *(\d{1,9}) *milliseconds", re.IGNORECASE)  # Microsoft's wording
_THROTTLED = re.compile(r"throttled|\[OVERQUOTA\]|bandwidth limits", re.IGNORECASE)

TIME_LIMIT_SECONDS = 60


class ImapInterrupted(SourceError):
    """The server could not be reached or did not do as asked. Trying again may help."""

    @property
    def back_off_seconds(self) -> float:
        """How long the server asked to be left alone, or 0."""
        named = _BACK_OFF.search(str(self))
        return int(named[1]) / 1000 if named else 0

    @property
    def is_throttling(self) -> bool:
        return bool(self.back_off_seconds or _THROTTLED.search(str(self)))

    @property
    def blames_password(self) -> bool:
        return "[AUTHENTICATIONFAILED]" in str(self).upper() and not self.is_throttling


class Server(NamedTuple):
    scheme: str
    host: str
    port: int
    ca_file: str | None = None


class Login(NamedTuple):
    user: str
    secret: Callable[[], str]  # asked at each connection, since a token may have been renewed
    is_token: bool = False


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


class Connection:
    def __init__(self, server: Server, login: Login) -> None:
        self._server, self._login = server, login
        self.client = self._open()

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            with contextlib.suppress(IMAPClientError, OSError):
                self.client.logout()
        _hang_up(self.client)

    def reopen(self) -> None:
        _hang_up(self.client)
        self.client = self._open()

    def _open(self) -> IMAPClient:
        server, secret = self._server, self._login.secret()
        if not (self._login.user + secret).isprintable():
            raise SourceError("the user name and the password must each be one line of text")
        try:
            tls = ssl.create_default_context(cafile=server.ca_file)
        except OSError as error:
            raise SourceError(f"{server.ca_file} holds no usable certificate: {error}") from None
        with talking(f"connect to {server.host} port {server.port}"):
            client = IMAPClient(
                server.host,
                server.port,
                ssl=server.scheme == "imaps",
                ssl_context=tls,
                timeout=_TIMEOUT_SECONDS,
            )
        try:
            with talking(f"log in to {server.host}"):
                if server.scheme == "imap" and (server.ca_file or not is_loopback(server.host)):
                    if not client.has_capability("STARTTLS"):
                        raise SourceError(f"{server.host} offers no STARTTLS, so the password was not sent")
                    client.starttls(tls)
                self._log_in(client, secret)
        except BaseException:
            _hang_up(client)
            raise
        return client

    def _log_in(self, client: IMAPClient, secret: str) -> None:
        user = self._login.user
        try:
            if self._login.is_token:
                client.oauth2_login(user, secret)
            elif (user + secret).isascii():
                client.login(user, secret)
            else:
                client.plain_login(user, secret)
        except LoginError as error:
            answer = str(error).replace(secret, "...")  # a server may quote the command
            # IMAPClient reports a broken connection as a failed login too.
            if isinstance(error.__context__, IMAPClient.AbortError):
                raise LoginError(answer) from None
            raise ImapInterrupted(f"the server refused the login of {user}: {answer}") from None


def _hang_up(client: IMAPClient) -> None:
    with contextlib.suppress(OSError):
        client.shutdown()


@contextlib.contextmanager
def talking(purpose: str) -> Iterator[None]:
    try:
        yield
    except ssl.SSLCertVerificationError as error:
        reason = f"its certificate is not trusted ({error.verify_message}); see --ca-file"
        raise ImapInterrupted(f"cannot {purpose}: {reason}") from None
    except (IMAPClientError, OSError) as error:
        raise ImapInterrupted(f"cannot {purpose}: {error}") from None


def password_from(command: str) -> str:
    """The first line that it prints. No error quotes the command or its output: either may hold a secret."""
    with subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that its children can be stopped with it
    ) as process:
        try:
            output, _ = process.communicate(timeout=TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise _failure(f"took over {TIME_LIMIT_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise _failure(f"exited with {process.returncode}")
    password = output.decode("utf-8-sig", "replace").partition("\n")[0].strip()
    if not password or not password.isprintable():
        raise _failure("printed no password on its first line")
    return password


def _failure(what: str) -> ImapInterrupted:
    return ImapInterrupted(f"the password command {what}; run it by hand to see why")
