"""The config of a running service: checked at the start, and read again on SIGHUP."""

from dataclasses import replace
from typing import Any

from spamfilter.config import Config, load_config
from spamfilter.delivery.courier import courier_for
from spamfilter.errors import ConfigError
from spamfilter.parallel import core_count
from spamfilter.servers.addresses import Address

_SECRETS = ("token", "deliver", "webhook_secret", "mailgun_key")
_NEED_A_RESTART = ("database", "model", "http", "spamd", "milter", "workers", "max_size", "timeout")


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
