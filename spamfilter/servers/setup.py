"""The config of a running service and where it listens: checked at the start, and read again on SIGHUP."""

import contextlib
import os
import socket
import stat
from dataclasses import replace
from typing import Any, NamedTuple

from spamfilter.config import Config, load_config
from spamfilter.errors import ConfigError
from spamfilter.networks import is_local
from spamfilter.parallel import core_count
from spamfilter.protocols.webhooks.courier import courier_for

BACKLOG = 4096
# As open as a loopback port is. The socket's folder is the place to restrict it.
SOCKET_MODE = 0o666

_SECRETS = ("token", "deliver", "webhook_secret", "mailgun_key")
_NEED_A_RESTART = ("database", "model", "http", "spamd", "milter", "workers", "max_size", "timeout")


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


def addresses_of(config: Config) -> dict[str, Address]:
    given = {name: text for name in ("http", "spamd", "milter") if (text := getattr(config, name))}
    return {name: Address.parse(text) for name, text in (given or {"http": "127.0.0.1:8783"}).items()}


def worker_count(config: Config) -> int:
    return config.workers or min(core_count(), 4)


def checked(config: Config) -> Config:
    """With its secrets read, since a worker that is replaced may no longer find the files."""
    secrets: dict[str, Any] = {name: config.secret(name) for name in _SECRETS}
    config = replace(config, **secrets)
    for name, address in addresses_of(config).items():
        if not (address.is_local or config.allow or (name == "http" and config.token)):
            guard = "a token (--token-file or SPAMFILTER_TOKEN), or " if name == "http" else ""
            raise ConfigError(
                f"--{name} {address} is open to other hosts, so it needs {guard}--allow NETWORK"
            )
    courier_for(config)  # fails here, not in each worker
    return config


def reloaded(config: Config) -> tuple[Config, list[str]]:
    """And the settings that have changed but must wait for a restart."""
    new = load_config(**config.flags)
    waiting = {name: old for name in _NEED_A_RESTART if (old := getattr(config, name)) != getattr(new, name)}
    return checked(replace(new, **waiting)), list(waiting)
