"""One worker process: HTTP, spamd and the milter on one event loop, around one copy of the model."""

import asyncio
import gc
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from spamfilter.config import MEGABYTE, Config
from spamfilter.servers.addresses import BACKLOG
from spamfilter.servers.app import create_app
from spamfilter.servers.gateway import Gateway
from spamfilter.servers.intake import STOP_SECONDS, Intake
from spamfilter.servers.listeners import CONNECTIONS, Shared
from spamfilter.servers.log import log

_SCORING_THREADS = 4
_WAITING_THREADS = 8
# It takes every path that imports something on first use, which would otherwise stall a real request.
_WARM_UP = (
    b"From: a@b.co.uk\nSubject: =?utf-8?q?a?=\nContent-Type: text/html\n\n<p>Gr\xfc\xdfe aus K\xf6ln</p>"
)


class Worker:
    """An application in granian's RSGI interface."""

    def __init__(
        self, config: Config, spare: str, listeners: dict[str, socket.socket], supervisor: int
    ) -> None:
        app = create_app(config, spare)
        app.extensions["spamfilter"].filter.decide(_WARM_UP, explain=True)
        room = max(4 * config.max_bytes, 64 * MEGABYTE)
        self._intakes = {name: Intake(room, config.timeout) for name in ("http", *listeners)}
        scoring, waiting = ThreadPoolExecutor(_SCORING_THREADS), ThreadPoolExecutor(_WAITING_THREADS)
        self.__rsgi__ = Gateway(app, self._intakes["http"], scoring, waiting).handle
        self._shared = Shared(app.extensions["spamfilter"], scoring, waiting, set())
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

    def _tick(self) -> None:
        self._loop.call_later(1, self._tick)
        for intake in self._intakes.values():
            intake.drop_overdue()
        if os.getppid() != self._supervisor:
            os.kill(os.getpid(), signal.SIGTERM)  # an orphan would keep the ports from the next service
