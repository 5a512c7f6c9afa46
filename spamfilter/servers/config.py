"""What the admin chose for the service. Light to import: the command line reads its defaults."""

import ipaddress
import os
from collections.abc import Iterable
from typing import NamedTuple

from spamfilter.errors import SpamFilterError
from spamfilter.servers.webhooks.config import WebhookConfig, webhook_config
from spamfilter.sources.loopback import is_loopback, parse_ip

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

MEGABYTE = 1024 * 1024
DEFAULT_MAX_MEGABYTES = 64
DEFAULT_TIMEOUT = 60.0
STOP_SECONDS = 20
_SHORTEST_TOKEN = 8


class ConfigError(SpamFilterError):
    """The service cannot run as it is set up."""


class ServerConfig(NamedTuple):
    home: str | None = None
    model_path: str | None = None
    token: str | None = None
    allowed: tuple[Network, ...] = ()
    reject_at: float | None = None
    allow_tell: bool = False
    max_bytes: int = DEFAULT_MAX_MEGABYTES * MEGABYTE
    timeout: float = DEFAULT_TIMEOUT
    webhooks: WebhookConfig | None = None
    spare_model: str | None = None  # a copy of the last good model, for a worker that starts beside a bad one

    def __repr__(self) -> str:
        return "ServerConfig(...)"  # It holds secrets.

    def allows(self, peer: str) -> bool:
        """Whether the admin listed this client's network."""
        address = parse_ip(peer)
        return address is not None and any(address in network for network in self.allowed)


def config_from_environment() -> ServerConfig:
    """For an app that another WSGI server runs, where there is no command line of ours."""
    environment = os.environ.get
    try:
        reject_at = environment("SPAMFILTER_REJECT_AT")
        return ServerConfig(
            home=environment("SPAMFILTER_HOME"),
            model_path=environment("SPAMFILTER_MODEL"),
            token=read_token(),
            allowed=parse_networks(environment("SPAMFILTER_ALLOW", "").split()),
            reject_at=float(reject_at) if reject_at else None,
            max_bytes=int(environment("SPAMFILTER_MAX_SIZE", DEFAULT_MAX_MEGABYTES)) * MEGABYTE,
            webhooks=read_webhooks(),
        )
    except ValueError as error:
        raise ConfigError(f"a SPAMFILTER_ variable is not a number: {error}") from None


def read_secret(variable: str, path: str | None = None) -> str | None:
    """A secret from `path`, else from the file that $VARIABLE_FILE names, else from $VARIABLE."""
    path = path or os.environ.get(f"{variable}_FILE")
    if not path:
        return os.environ.get(variable, "").strip() or None
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        secret = file.read().strip()
    if not secret:
        raise ConfigError(f"{path} is empty: it should hold a secret")
    return secret


def read_token(path: str | None = None) -> str | None:
    token = read_secret("SPAMFILTER_TOKEN", path)
    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable()):
        raise ConfigError(f"the token must be one line of at least {_SHORTEST_TOKEN} ASCII characters")
    return token


def read_webhooks(
    deliver: str | None = None, secret_path: str | None = None, mailgun_key_path: str | None = None
) -> WebhookConfig | None:
    return webhook_config(
        deliver or read_secret("SPAMFILTER_DELIVER"),
        read_secret("SPAMFILTER_WEBHOOK_SECRET", secret_path),
        read_secret("SPAMFILTER_MAILGUN_KEY", mailgun_key_path),
    )


def parse_networks(texts: Iterable[str]) -> tuple[Network, ...]:
    try:
        return tuple(ipaddress.ip_network(part.strip()) for text in texts for part in text.split(","))
    except ValueError as error:
        raise ConfigError(f"{error}; write an allowed network like 192.0.2.0/24") from None


def is_local(peer: str) -> bool:
    """Whether a client came over loopback, or over a Unix socket (which gives no address)."""
    return peer in ("127.0.0.1", "") or is_loopback(peer)
