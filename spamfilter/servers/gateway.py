"""Between granian and the Flask app: a request gets a thread only once all of it has arrived.

A WSGI server hands over a request as soon as its headers are in, so each stalled upload would hold
a thread. Here bodies are awaited on the event loop, within the limits of the intake.
"""

import asyncio
import contextlib
import copy
import io
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

from flask import Flask
from granian.rsgi.types import RSGIProtocolClosed, RSGIReadError
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, RequestTimeout

from spamfilter.servers import api
from spamfilter.servers.exchange import Environ, Reply, is_json
from spamfilter.servers.intake import Intake, Slot, is_quick
from spamfilter.servers.monitoring import Metrics
from spamfilter.servers.service import Service
from spamfilter.servers.setup import worker_count
from spamfilter.sources.formats import STORED_STARTS

# These wait for a database or a relay. With threads of their own, they cannot hold up scoring.
_WAITING_PATHS = ("/webhooks/", "/v1/learn", "/learn", "/page/")

_ROUND = 50  # requests
_MOST_OF_A_FAIR_SHARE = 1.2


class _Unread(io.RawIOBase):
    """A body that we lack. Reading it raises the reason, which each route answers in its own way."""

    def __init__(self, reason: HTTPException) -> None:
        self._reason = reason

    def readinto(self, buffer: object) -> NoReturn:
        # Raising our own copy would make a cycle, which keeps the reader's buffers until a full collection.
        raise copy.copy(self._reason)


class Gateway:
    def __init__(self, app: Flask, intake: Intake, scoring: ThreadPoolExecutor, waiting: ThreadPoolExecutor):
        self.app: Any = app
        self._intake = intake
        self._scoring, self._waiting = scoring, waiting
        self._spreader = Spreader(self._service.metrics, worker_count(self._service.config))

    @property
    def _service(self) -> Service:
        service: Service = self.app.extensions["spamfilter"]
        return service

    async def handle(self, scope: Any, protocol: Any) -> None:
        task = asyncio.current_task()
        assert task
        slot = self._intake.enter(task.cancel)
        try:
            environ, reader = _environ(scope), protocol.reader()
            body = await self._read(
                reader, slot, int(environ.get("CONTENT_LENGTH", 0)), scope.path == "/checkv2"
            )
            slot.drop = None
            status, headers, reply = await self._answer(environ, body)
            if self._spreader.sends_away(scope.client):
                headers = [*headers, ("Connection", "close")]
            protocol.write_bytes(status, headers, reply)
            if isinstance(body, RequestEntityTooLarge):
                # A client that is still sending would see a broken connection instead of the answer.
                slot.drop = task.cancel
                self._intake.hold(slot, 0)
                while not (await reader.read())[1]:
                    pass
        except (asyncio.CancelledError, RSGIProtocolClosed, RSGIReadError):
            pass
        finally:
            self._intake.leave(slot)

    async def _read(self, reader: Any, slot: Slot, declared: int, may_cut: bool) -> bytes | HTTPException:
        """With `may_cut`, a body past the limit comes as its start, one byte longer than the limit."""
        limit, body, received = self._service.config.max_bytes, io.BytesIO(), 0
        try:
            while may_cut or max(declared, received) <= limit:
                piece, ended = await reader.read()
                body.write(piece[: limit + 1 - body.tell()])
                received += len(piece)
                if not self._intake.hold(slot, body.tell()):
                    await asyncio.sleep(0)  # where being dropped cancels this task
                if (may_cut or received <= limit) and (ended or received == declared > 0):
                    return body.getvalue()
        except asyncio.CancelledError:
            return RequestTimeout("The request came too slowly, or there was no room for it. Try again.")
        except (RSGIProtocolClosed, RSGIReadError):
            return BadRequest("The body is incomplete.")
        return RequestEntityTooLarge("The request is over the size limit.")

    async def _answer(self, environ: Environ, body: bytes | HTTPException) -> Reply:
        environ["wsgi.input"] = io.BytesIO(body) if isinstance(body, bytes) else _Unread(body)
        path = environ["PATH_INFO"]
        if isinstance(body, bytes):
            environ["CONTENT_LENGTH"] = str(len(body))
            is_plain = is_quick(body) and not (body.startswith(STORED_STARTS) or is_json(environ))
            if is_plain and path in api.VERDICT_ROUTES and environ["REQUEST_METHOD"] == "POST":
                return api.answer(self._service, path, environ)
        threads = self._waiting if path == "/" or path.startswith(_WAITING_PATHS) else self._scoring
        return await asyncio.get_running_loop().run_in_executor(threads, self._call_app, environ)

    def _call_app(self, environ: Environ) -> Reply:
        started: list[Any] = []
        with contextlib.closing(self.app(environ, lambda *start: started.extend(start))) as pieces:
            return int(started[0][:3]), started[1], b"".join(pieces)


def _environ(scope: Any) -> Environ:
    host, _, port = scope.server.rpartition(":")
    environ = {
        "REQUEST_METHOD": scope.method,
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string,
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "SERVER_NAME": host or "localhost",
        "SERVER_PORT": port if host else "80",
        "SERVER_PROTOCOL": "HTTP/1.1",
        "wsgi.url_scheme": "http",
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
    }
    for name, value in scope.headers.items():
        if "_" not in name:  # it could pass for the header that has a hyphen there
            key = name.upper().replace("-", "_")
            key = key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"
            environ[key] = f"{environ[key]},{value}" if key == "HTTP_RCPT" and key in environ else value
    if "HTTP_TRANSFER_ENCODING" in environ:
        environ.pop("CONTENT_LENGTH", None)
    return environ


class Spreader:
    """A worker that has several clients and more than its share of the mail asks one to connect again."""

    def __init__(self, metrics: Metrics, workers: int) -> None:
        self._metrics, self._workers = metrics, workers
        self._clients, self._scored = list[str](), metrics.scored()

    def sends_away(self, client: str) -> bool:
        self._clients.append(client)
        if len(self._clients) < _ROUND:
            return False
        before, self._scored = self._scored, self._metrics.scored()
        own, by_all = (now - then for now, then in zip(self._scored, before, strict=True))
        clients, self._clients = set(self._clients), []
        return len(clients) > 1 and own * self._workers > _MOST_OF_A_FAIR_SHARE * by_all
