"""Starts the workers under granian, replaces any that dies, and keeps the home's model fresh."""

import contextlib
import os
import resource
import socket
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.http import HTTP1Settings
from granian.log import LogLevels

from spamfilter.errors import SpamFilterError
from spamfilter.scoring.model import Model
from spamfilter.servers.addresses import BACKLOG, SOCKET_MODE, Address, address_of, listen, release
from spamfilter.servers.config import MEGABYTE, STOP_SECONDS, ConfigError, ServerConfig
from spamfilter.servers.log import log
from spamfilter.service.active import ActiveFilter
from spamfilter.service.delivery.courier import open_courier
from spamfilter.service.policy import HAM_TO_REJECT, Policy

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


def serve(config: ServerConfig, addresses: dict[str, Address], workers: int) -> None:
    """Run until SIGTERM or SIGINT. The keys of `addresses` are http, spamd and milter."""
    _check_exposure(config, addresses)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="spamfilter-"))
        os.environ.update({**_MALLOC_SETTINGS, **os.environ, "PROMETHEUS_MULTIPROC_DIR": folder})
        spare = f"{folder}/spare.model"
        _first_model(config).save(spare)
        if config.webhooks and config.webhooks.target:
            open_courier(config.webhooks.target, config.home)  # fails here, not in each worker
        listeners = {}
        for name, address in addresses.items():
            listeners[name] = listen(address)
            stack.callback(release, listeners[name])
        log("listening", **{name: address_of(each) for name, each in listeners.items()}, workers=workers)
        # Granian needs an address even if nobody is to use it.
        http = _hand_over(listeners.pop("http")) if "http" in listeners else Address(path=f"{folder}/http")
        _raise_open_file_limit()
        if not config.model_path:
            stack.enter_context(_keeping_fresh(config.home))
        load = partial(_load_worker, config._replace(spare_model=spare), listeners, os.getpid())
        try:
            _server(config, http, workers).serve(target_loader=load, wrap_loader=False)
        except SystemExit:
            raise SpamFilterError("a worker keeps failing, so the service has stopped") from None
    log("stopped")


def _check_exposure(config: ServerConfig, addresses: dict[str, Address]) -> None:
    for name, address in addresses.items():
        if address.is_local or config.allowed or (name == "http" and config.token):
            continue
        guard = "a token (--token-file or SPAMFILTER_TOKEN), or " if name == "http" else ""
        raise ConfigError(f"--{name} {address} is open to other hosts, so it needs {guard}--allow NETWORK")


def _first_model(config: ServerConfig) -> Model:
    active = ActiveFilter(config.home, config.model_path)
    log("model", model=active.model.id, path=active.path, problem=active.problem)
    if config.reject_at is not None and not Policy(config.reject_at).rejects_with(active.model):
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


def _keeping_fresh(home: str | None) -> contextlib.AbstractContextManager[None]:
    # Workers import this module too, and must not pay for the database layer.
    from spamfilter.service.refreshing import keeping_fresh

    return keeping_fresh(home, lambda line: log("refresh", text=line), STOP_SECONDS)


def _server(config: ServerConfig, http: Address, workers: int) -> Any:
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


def _load_worker(config: ServerConfig, listeners: dict[str, socket.socket], supervisor: int) -> Any:
    from spamfilter.servers.worker import Worker

    return Worker(config, listeners, supervisor)
