"""Between granian and the Flask app: a request gets a thread only once all of it has arrived.

A WSGI server hands over a request as soon as its headers are in, so each stalled upload would hold
a thread. Here bodies are awaited on the event loop, within the limits of the intake.
"""

import asyncio
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

from flask import Flask
from granian.rsgi.types import RSGIProtocolClosed, RSGIReadError
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, RequestTimeout
from werkzeug.test import run_wsgi_app

from spamfilter.protocols.rspamd import ZSTD_MAGIC
from spamfilter.servers.access import refusal
from spamfilter.servers.api import scored
from spamfilter.servers.context import Context
from spamfilter.servers.intake import SMALL_BYTES, Intake, Slot
from spamfilter.servers.mail_servers import checked

Environ = dict[str, Any]
Reply = tuple[int, list[tuple[str, str]], bytes]

_JSON = [("Content-Type", "application/json")]
# These wait for a database or a relay. With threads of their own, they cannot hold up scoring.
_WAITING_PATHS = ("/webhooks/", "/v1/learn", "/learn", "/page/teach", "/page/relabel/", "/page/rollback")


class _Unread(io.RawIOBase):
    """A body that we lack. Reading it raises the reason, which each route answers in its own way."""

    def __init__(self, reason: HTTPException) -> None:
        self._reason = reason

    def readinto(self, buffer: object) -> NoReturn:
        raise self._reason


class Gateway:
    def __init__(self, app: Flask, intake: Intake, scoring: ThreadPoolExecutor, waiting: ThreadPoolExecutor):
        self._app = app
        self._service: Context = app.extensions["spamfilter"]
        self._intake = intake
        self._scoring, self._waiting = scoring, waiting

    async def handle(self, scope: Any, protocol: Any) -> None:
        task = asyncio.current_task()
        assert task
        slot = self._intake.enter(task.cancel)
        try:
            environ, reader = _environ(scope), protocol.reader()
            body = await self._read(reader, slot, int(environ.get("CONTENT_LENGTH", 0)))
            slot.drop = None
            reply = self._shortcut(environ, body) or await self._through_app(environ, body)
            protocol.write_bytes(*reply)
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

    async def _read(self, reader: Any, slot: Slot, declared: int) -> bytes | HTTPException:
        limit = self._service.config.max_bytes
        body = io.BytesIO()
        try:
            while max(declared, body.tell()) <= limit:
                piece, ended = await reader.read()
                body.write(piece)
                if not self._intake.hold(slot, body.tell()):
                    await asyncio.sleep(0)  # where being dropped cancels this task
                if body.tell() <= limit and (ended or body.tell() == declared > 0):
                    return body.getvalue()
        except asyncio.CancelledError:
            return RequestTimeout("The request came too slowly, or there was no room for it. Try again.")
        except (RSGIProtocolClosed, RSGIReadError):
            return BadRequest("The body is incomplete.")
        return RequestEntityTooLarge("The request is over the size limit.")

    def _shortcut(self, environ: Environ, body: bytes | HTTPException) -> Reply | None:
        """Flask's dispatch costs nearly as much as scoring, so the commonest requests go straight there."""
        if not (
            environ["PATH_INFO"] in ("/v1/score", "/checkv2")
            and environ["REQUEST_METHOD"] == "POST"
            and not environ["QUERY_STRING"]
            and isinstance(body, bytes)
            and 0 < len(body) <= SMALL_BYTES
            and not body.startswith(ZSTD_MAGIC)
            and "json" not in environ.get("CONTENT_TYPE", "").lower()
            and "HTTP_CONTENT_ENCODING" not in environ
            and refusal(self._service.config, environ) is None
        ):
            return None
        try:
            if environ["PATH_INFO"] == "/checkv2":
                answer = checked(self._service, body, environ.get("HTTP_QUEUE_ID"))
            else:
                answer = scored(self._service, body)
            return 200, _JSON, json.dumps(answer).encode() + b"\n"
        except Exception:
            return None  # the app meets the same fault, and reports it

    async def _through_app(self, environ: Environ, body: bytes | HTTPException) -> Reply:
        if isinstance(body, bytes):
            environ["CONTENT_LENGTH"] = str(len(body))
        environ["wsgi.input"] = io.BytesIO(body) if isinstance(body, bytes) else _Unread(body)
        threads = self._waiting if environ["PATH_INFO"].startswith(_WAITING_PATHS) else self._scoring
        return await asyncio.get_running_loop().run_in_executor(threads, self._call_app, environ)

    def _call_app(self, environ: Environ) -> Reply:
        pieces, status, headers = run_wsgi_app(self._app, environ, buffered=True)
        return int(status[:3]), headers.to_wsgi_list(), b"".join(pieces)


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
            environ[key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"] = value
    if "HTTP_TRANSFER_ENCODING" in environ:
        environ.pop("CONTENT_LENGTH", None)
    return environ
