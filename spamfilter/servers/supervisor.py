"""Starts the workers under granian, replaces any that dies, and keeps the home's model fresh."""

import contextlib
import os
import resource
import socket
import tempfile
from functools import partial
from multiprocessing.sharedctypes import RawArray, RawValue
from pathlib import Path
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, Loops
from granian.http import HTTP1Settings
from granian.log import LogLevels

from spamfilter.config import MEGABYTE, Config
from spamfilter.errors import SpamFilterError
from spamfilter.filter.filter import Filter, may_reject
from spamfilter.model.model import Model
from spamfilter.model.recipe import HAM_TO_REJECT
from spamfilter.servers.intake import STOP_SECONDS
from spamfilter.servers.monitoring import METRICS_BYTES, log
from spamfilter.servers.service import Spare
from spamfilter.servers.setup import (
    BACKLOG,
    SOCKET_MODE,
    Address,
    address_of,
    addresses_of,
    checked,
    listen,
    release,
    reloaded,
    worker_count,
)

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


class _Workers:
    """What each worker is given as it starts, as things then stand. None of it is in a temporary file."""

    def __init__(self, config: Config, listeners: dict[str, socket.socket], spare: Spare) -> None:
        self._config, self._listeners, self._spare = config, listeners, spare
        self._metrics, self._reloads = RawArray("b", METRICS_BYTES), RawValue("q")

    def __reduce__(self) -> tuple[Any, ...]:
        shared = (self._metrics, self._reloads, self._reloads.value)
        return partial, (
            _load_worker,
            self._config,
            self._spare,
            self._listeners,
            os.getpid(),
            *shared,
        )

    def reload(self, *_: object) -> None:
        """In place of granian's own answer to SIGHUP, which would end the workers and their connections."""
        try:
            config, waiting = reloaded(self._config)
        except (SpamFilterError, OSError) as error:
            log("not reloaded", error=error)
            return
        vars(self._config).update(vars(config))  # the background work has this object too
        self._reloads.value += 1
        log("reloading", needs_restart=",".join(waiting) or None)


def serve(config: Config) -> None:
    """Run until SIGTERM or SIGINT."""
    config, workers = checked(config), worker_count(config)
    os.environ.update({**_MALLOC_SETTINGS, **os.environ})
    spare = Spare(_first_model(config))
    with contextlib.ExitStack() as stack:
        listeners = {}
        for name, address in addresses_of(config).items():
            listeners[name] = listen(address)
            stack.callback(release, listeners[name])
        log("listening", **{name: address_of(each) for name, each in listeners.items()}, workers=workers)
        if "http" in listeners:
            http = _hand_over(listeners.pop("http"))
        else:  # granian needs an address even if nobody is to use it
            folder = tempfile.TemporaryDirectory(prefix="spamfilter-", ignore_cleanup_errors=True)
            http = Address(path=f"{stack.enter_context(folder)}/http")
        _raise_open_file_limit()
        if config.uses_home:
            # Workers import this module too, and must not pay for the database layer.
            from spamfilter.home.upkeep import keeping_fresh

            stack.enter_context(keeping_fresh(config, lambda line: log("refresh", text=line), STOP_SECONDS))
        server, loader = _server(config, http, workers), _Workers(config, listeners, spare)
        server.signal_handler_reload = loader.reload
        try:
            server.serve(target_loader=loader, wrap_loader=False)
        except SystemExit:
            raise SpamFilterError("a worker keeps failing, so the service has stopped") from None
    log("stopped")


def _first_model(config: Config) -> Model:
    active = Filter(config)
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
