"""Starts the workers under granian, replaces any that dies, and keeps the home's model fresh."""

import contextlib
import os
import resource
import socket
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.http import HTTP1Settings
from granian.log import LogLevels

from spamfilter.config import MEGABYTE, Config
from spamfilter.deciding.active import Active
from spamfilter.deciding.policy import HAM_TO_REJECT, may_reject
from spamfilter.delivery.courier import courier_for
from spamfilter.errors import ConfigError, SpamFilterError
from spamfilter.parallel import core_count
from spamfilter.scoring.model import Model
from spamfilter.servers.addresses import BACKLOG, SOCKET_MODE, Address, address_of, listen, release
from spamfilter.servers.intake import STOP_SECONDS
from spamfilter.servers.log import log

_SECRETS = ("token", "deliver", "webhook_secret", "mailgun_key")
_OPEN_FILES = 65536
# Left to itself, glibc keeps the memory of replaced models and large messages, in a heap for each thread.
_MALLOC_SETTINGS = {
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(MEGABYTE),
    "MALLOC_TRIM_THRESHOLD_": str(4 * MEGABYTE),
}
_LOG_TO_STDERR = {
    "handlers": {
        name: {"formatter": "generic", "class": "logging.StreamHandler", "stream": "ext://sys.stderr"}
        for name in ("console", "access")
    }
}


def serve(config: Config) -> None:
    """Run until SIGTERM or SIGINT."""
    # Read once, since a worker that is replaced may no longer find the files.
    secrets: dict[str, Any] = {name: config.secret(name) for name in _SECRETS}
    config, workers = replace(config, **secrets), config.workers or min(core_count(), 4)
    given = {name: text for name in ("http", "spamd", "milter") if (text := getattr(config, name))}
    addresses = {name: Address.parse(text) for name, text in (given or {"http": "127.0.0.1:8783"}).items()}
    _check_exposure(config, addresses)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="spamfilter-"))
        os.environ.update({**_MALLOC_SETTINGS, **os.environ, "PROMETHEUS_MULTIPROC_DIR": folder})
        spare = f"{folder}/spare.model"
        _first_model(config).save(spare)
        courier_for(config)  # fails here, not in each worker
        listeners = {}
        for name, address in addresses.items():
            listeners[name] = listen(address)
            stack.callback(release, listeners[name])
        log("listening", **{name: address_of(each) for name, each in listeners.items()}, workers=workers)
        # Granian needs an address even if nobody is to use it.
        http = _hand_over(listeners.pop("http")) if "http" in listeners else Address(path=f"{folder}/http")
        _raise_open_file_limit()
        if config.uses_home:
            # Workers import this module too, and must not pay for the database layer.
            from spamfilter.learning.refreshing import keeping_fresh

            stack.enter_context(
                keeping_fresh(config, lambda line: log("refresh", text=line), STOP_SECONDS, serving=True)
            )
        load = partial(_load_worker, config, spare, listeners, os.getpid())
        try:
            _server(config, http, workers).serve(target_loader=load, wrap_loader=False)
        except SystemExit:
            raise SpamFilterError("a worker keeps failing, so the service has stopped") from None
    log("stopped")


def _check_exposure(config: Config, addresses: dict[str, Address]) -> None:
    for name, address in addresses.items():
        if address.is_local or config.allow or (name == "http" and config.token):
            continue
        guard = "a token (--token-file or SPAMFILTER_TOKEN), or " if name == "http" else ""
        raise ConfigError(f"--{name} {address} is open to other hosts, so it needs {guard}--allow NETWORK")


def _first_model(config: Config) -> Model:
    active = Active(config)
    log("model", model=active.model.id, path=active.path, problem=active.problem)
    if config.reject_at is not None and not may_reject(active.model, config.reject_at):
        log("warning", text=f"nothing is rejected until the model is tuned on {HAM_TO_REJECT} of your ham")
    return active.model


def _hand_over(listener: socket.socket) -> Address:
    """Granian binds for itself, and would silently share a port that is taken. We have shown it is free."""
    address = address_of(listener)
    release(listener)
    return address


def _raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _server(config: Config, http: Address, workers: int) -> Any:
    return Granian(
        "spamfilter",
        address=http.host,
        port=http.port,
        uds=Path(http.path) if http.path else None,
        uds_permissions=SOCKET_MODE,
        interface=Interfaces.RSGI,
        loop=Loops.uvloop,
        http=HTTPModes.http1,
        http1_settings=HTTP1Settings(header_read_timeout=int(config.timeout * 1000)),
        websockets=False,
        workers=workers,
        backlog=BACKLOG,
        backpressure=_OPEN_FILES,  # the intake decides whom to turn away
        respawn_failed_workers=True,
        workers_kill_timeout=STOP_SECONDS,
        log_level=LogLevels.error,
        log_dictconfig=_LOG_TO_STDERR,
    )


def _load_worker(*arguments: Any) -> Any:
    from spamfilter.servers.worker import Worker

    return Worker(*arguments)
