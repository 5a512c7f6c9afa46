"""Where the service listens."""

import contextlib
import os
import socket
import stat
from typing import NamedTuple

from spamfilter.errors import ConfigError
from spamfilter.loopback import is_local

BACKLOG = 4096
# As open as a loopback port is. The socket's folder is the place to restrict it.
SOCKET_MODE = 0o666


class Address(NamedTuple):
    """An IP address and port, or the path of a Unix socket."""

    host: str = ""
    port: int = 0
    path: str = ""

    def __str__(self) -> str:
        if self.path:
            return f"unix:{self.path}"
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_local(self) -> bool:
        return is_local(self.host)

    @staticmethod
    def parse(text: str) -> "Address":
        """HOST:PORT, PORT (on loopback), unix:PATH, or a path with a slash in it."""
        if "://" not in text and (text.startswith("unix:") or "/" in text):
            return Address(path=os.path.abspath(text.removeprefix("unix:")))
        host, _, port = text.rpartition(":")
        if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 65536) or "/" in host:
            raise ConfigError(f"{text} is not an address: write HOST:PORT or unix:PATH")
        try:
            found = socket.getaddrinfo(host.strip("[]") or "127.0.0.1", None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise ConfigError(f"cannot find the host in {text}") from None
        ipv4_first = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return Address(str(ipv4_first[4][0]), int(port))


def listen(address: Address) -> socket.socket:
    try:
        if address.path:
            return _listen_at_path(address.path)
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server((address.host, address.port), family=family, backlog=BACKLOG)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise ConfigError(f"cannot listen on {address}: {reason}") from None


def address_of(listener: socket.socket) -> Address:
    """Names the port that the system chose for port 0."""
    name = listener.getsockname()
    return Address(path=name) if isinstance(name, str) else Address(*name[:2])


def release(listener: socket.socket) -> None:
    path = address_of(listener).path if listener.fileno() >= 0 else ""
    listener.close()
    if path:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def _listen_at_path(path: str) -> socket.socket:
    with contextlib.suppress(FileNotFoundError), socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            if stat.S_ISSOCK(os.lstat(path).st_mode):
                os.unlink(path)  # left by a service that was killed
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    os.chmod(path, SOCKET_MODE)
    listener.listen(BACKLOG)
    return listener
