"""One worker process: HTTP, spamd and the milter on one event loop, around one copy of the model."""

import asyncio
import gc
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from spamfilter.config import MEGABYTE, Config
from spamfilter.errors import SpamFilterError
from spamfilter.servers.app import create_app
from spamfilter.servers.gateway import Gateway
from spamfilter.servers.intake import STOP_SECONDS, Intake
from spamfilter.servers.listeners import CONNECTIONS, Shared
from spamfilter.servers.monitoring import Metrics, log
from spamfilter.servers.service import Spare
from spamfilter.servers.setup import BACKLOG, reloaded

_SCORING_THREADS = 4
_WAITING_THREADS = 8


class Worker:
    """An application in granian's RSGI interface."""

    def __init__(
        self,
        config: Config,
        spare: Spare,
        listeners: dict[str, socket.socket],
        supervisor: int,
        metrics: Any,
        reloads: Any,
        reloads_seen: int,
    ) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the supervisor's business, even if we all are sent it
        app = create_app(config, spare, Metrics(metrics))
        app.extensions["spamfilter"].check()
        room = max(4 * config.max_bytes, 64 * MEGABYTE)
        self._intakes = {name: Intake(room, config.timeout) for name in ("http", *listeners)}
        scoring, waiting = ThreadPoolExecutor(_SCORING_THREADS), ThreadPoolExecutor(_WAITING_THREADS)
        self._gateway = Gateway(app, self._intakes["http"], scoring, waiting)
        self.__rsgi__ = self._gateway.handle
        self._shared = Shared(app.extensions["spamfilter"], scoring, waiting, set())
        self._reloads, self._reloads_seen = reloads, reloads_seen
        self._listeners = listeners
        self._supervisor = supervisor
        self._loop = asyncio.get_event_loop()
        self._servers: list[asyncio.Server] = []

    def __rsgi_init__(self) -> None:
        for name, listener in self._listeners.items():
            accept = partial(CONNECTIONS[name], self._shared, self._intakes[name])
            starting = self._loop.create_server(accept, sock=listener, backlog=BACKLOG)
            self._servers.append(self._loop.run_until_complete(starting))
        self._loop.call_soon(self._tick)
        self._loop.call_soon(partial(log, "ready", worker=os.getpid()))
        gc.freeze()  # what the imports made never becomes garbage, and scanning it delays requests

    def __rsgi_del__(self) -> None:
        """Granian calls this once its own requests are finished."""
        for server in self._servers:
            server.close()
        self._loop.run_until_complete(self._finish_requests())

    async def _finish_requests(self) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            await asyncio.sleep(0.05)  # first, so that connections accepted just now can speak
            if not any(connection.is_busy for connection in self._shared.connections):
                return

    def _reload(self) -> None:
        old = self._shared.service
        try:
            self._gateway.app = create_app(reloaded(old.config)[0], old.spare, old.metrics)
        except (SpamFilterError, OSError) as error:
            log("not reloaded", worker=os.getpid(), error=error)
            return
        self._shared.service = self._gateway.app.extensions["spamfilter"]
        log("reloaded", worker=os.getpid())

    def _tick(self) -> None:
        self._loop.call_later(1, self._tick)
        for intake in self._intakes.values():
            intake.drop_overdue()
        if self._reloads_seen != self._reloads.value:
            self._reloads_seen = self._reloads.value
            self._reload()
        if os.getppid() != self._supervisor:
            os.kill(os.getpid(), signal.SIGTERM)  # an orphan would keep the ports from the next service
