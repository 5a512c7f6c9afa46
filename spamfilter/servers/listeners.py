"""spamd and milter connections on a worker's event loop."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import cast

from spamfilter.errors import ProtocolError
from spamfilter.networks import is_local
from spamfilter.protocols import milter, spamd
from spamfilter.servers.exchange import is_allowed
from spamfilter.servers.intake import Intake, is_quick
from spamfilter.servers.monitoring import log
from spamfilter.servers.service import Service

# A mail server holds its milter connection, silent, for as long as an SMTP client takes.
_MILTER_IDLE_SECONDS = 2 * 60 * 60


@dataclass
class Shared:
    """What the connections of one worker have in common."""

    service: Service
    scoring: ThreadPoolExecutor
    waiting: ThreadPoolExecutor
    connections: "set[MailServerConnection]"


class MailServerConnection(asyncio.Protocol):
    via: str

    def __init__(self, shared: Shared, intake: Intake) -> None:
        self._shared = shared
        self._intake = intake

    @property
    def _service(self) -> Service:
        return self._shared.service  # a reload replaces it

    @property
    def is_busy(self) -> bool:
        """Whether stopping the service now would cut a request short."""
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._slot = self._intake.enter(self._drop)
        self._shared.connections.add(self)
        peer = transport.get_extra_info("peername")
        self._peer = peer[0] if isinstance(peer, tuple) else ""
        is_known = bool(self._peer) or isinstance(transport.get_extra_info("sockname"), str)
        if not (is_known and (is_local(self._peer) or is_allowed(self._service.config, self._peer))):
            self._log_refusal("not on an allowed network")
            self._transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._shared.connections.discard(self)
        if self._slot.drop:
            self._leave()

    def _leave(self) -> None:
        self._intake.leave(self._slot)
        self._slot.drop = None  # the cycle would keep our buffers until the next garbage collection

    def _drop(self) -> None:
        if self.is_busy:
            self._log_refusal("too slow, or no room for it")
        self._transport.abort()

    def _log_refusal(self, reason: str) -> None:
        log("refused", via=self.via, client=self._peer or None, reason=reason)

    def _in_thread(
        self, threads: ThreadPoolExecutor, work: Callable[[], bytes], then: Callable[[bytes], None]
    ) -> None:
        def finished(future: asyncio.Future[bytes]) -> None:
            if self._transport.is_closing():
                self._leave()
            else:
                self._slot.drop = self._drop
                self._intake.renew(self._slot)
                then(future.result())

        self._slot.drop = None
        asyncio.get_running_loop().run_in_executor(threads, work).add_done_callback(finished)


class SpamdConnection(MailServerConnection):
    via = "spamd"

    def __init__(self, shared: Shared, intake: Intake) -> None:
        super().__init__(shared, intake)
        self._reader: spamd.RequestReader | None = spamd.RequestReader(shared.service.config.max_bytes)
        self._started = self._replied = self._client_ended = False

    @property
    def is_busy(self) -> bool:
        return self._started and (not self._replied or self._transport.get_write_buffer_size() > 0)

    def data_received(self, data: bytes) -> None:
        if self._reader is None:
            return
        self._started = True
        try:
            request = self._reader.feed(data)
        except ProtocolError as error:
            self._reader = None
            self._send(self._refusal(spamd.ExitCode.PROTOCOL, str(error)))
            return
        if self._intake.hold(self._slot, self._reader.held) and request:
            self._reader = None
            self._start(request)

    def eof_received(self) -> bool:
        """True keeps the connection open for a reply that is not ready."""
        self._client_ended = True
        if self._started:
            self.data_received(b"")
        return self._started and not self._replied

    def _start(self, request: spamd.Request) -> None:
        if request.verb in ("PING", "SKIP"):
            self._send(spamd.PONG if request.verb == "PING" else b"")
        elif request.verb == "TELL":
            self._in_thread(self._shared.waiting, lambda: self._learn(request), self._send)
        elif not is_quick(request.message):
            self._in_thread(self._shared.scoring, lambda: self._score(request), self._send)
        else:
            self._send(self._score(request))

    def _score(self, request: spamd.Request) -> bytes:
        decision = self._service.try_to_decide(
            request.message, self.via, request.envelope, request.wants_reasons
        )
        return spamd.reply(request, decision)

    def _learn(self, request: spamd.Request) -> bytes:
        if not self._service.config.allow_tell:
            return self._refusal(spamd.ExitCode.NOPERM, "TELL is off; start the service with --allow-tell")
        try:
            label = spamd.told_label(request)
            return spamd.told_reply(
                label, self._service.learn(request.message, label, self.via, *request.envelope.users[:1])
            )
        except ProtocolError as error:
            return self._refusal(spamd.ExitCode.PROTOCOL, str(error))
        except Exception as error:
            self._service.fault(self.via, error)
            return spamd.refusal(spamd.ExitCode.TEMPFAIL, "the correction could not be stored")

    def _refusal(self, status: spamd.ExitCode, reason: str) -> bytes:
        self._log_refusal(reason)
        return spamd.refusal(status, reason)

    def _send(self, reply: bytes) -> None:
        self._replied = True
        self._transport.write(reply)
        if self._client_ended:
            self._transport.close()
        elif not self._transport.is_closing():
            self._transport.write_eof()  # closing on unread input could lose the reply


class MilterConnection(MailServerConnection):
    via = "milter"

    def __init__(self, shared: Shared, intake: Intake) -> None:
        super().__init__(shared, intake)
        self._session = milter.Session(shared.service.config.max_bytes)

    @property
    def is_busy(self) -> bool:
        return self._slot.drop is None or self._session.held > 0

    def data_received(self, data: bytes) -> None:
        if self._session.is_idle:
            self._intake.renew(self._slot)
        try:
            finished = self._answer(self._session.feed(data))
        except ProtocolError as error:
            self._log_refusal(str(error))
            self._transport.abort()
            return
        if self._session.ended:
            self._transport.close()
        elif finished and self._intake.hold(self._slot, self._session.held) and self._session.is_idle:
            self._intake.renew(self._slot, _MILTER_IDLE_SECONDS)

    def pause_writing(self) -> None:
        """Our replies are short, so only a client that never reads them can fill the buffer."""
        self._transport.abort()

    def _answer(self, events: Iterator[bytes | milter.Arrived]) -> bool:
        """False if the rest must wait for a message that went to a thread."""
        for event in events:
            if self._transport.is_closing():
                return False
            if isinstance(event, bytes):
                self._transport.write(event)
            elif is_quick(event.raw):
                self._transport.write(self._score(event))
            else:
                self._transport.pause_reading()
                self._in_thread(self._shared.scoring, partial(self._score, event), self._resume)
                return False
        return True

    def _resume(self, reply: bytes) -> None:
        self._transport.resume_reading()
        self._transport.write(reply)
        self.data_received(b"")

    def _score(self, message: milter.Arrived) -> bytes:
        return self._session.answer(
            message, self._service.try_to_decide(message.raw, self.via, message.envelope)
        )


CONNECTIONS: dict[str, type[MailServerConnection]] = {"spamd": SpamdConnection, "milter": MilterConnection}
