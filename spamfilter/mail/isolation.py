"""Running a library on a stranger's file, so that a crash, a loop or a bomb costs only that file.

One helper process takes file after file, since starting one costs several times what most files do.
"""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import Connection, Pipe

_MORE_MEMORY = 150 << 20  # for each file; a helper that keeps as much starts afresh
_LONGEST_WAIT_SECONDS = 5
# Under some WSGI servers, `sys.executable` is the server.
_COMMAND = [
    f"{sys.exec_prefix}/bin/python3.{sys.version_info.minor}",
    "-P",
    "-m",
    "spamfilter.mail.isolation",
]


class _Helper:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._turn, self._running = threading.Lock(), list[tuple[subprocess.Popen[bytes], Connection]]()

    def run(self, order: str, data: bytes) -> bytes:
        with self._turn:
            process, line = self._running.pop() if self._running else self._start()
            if process.poll() is not None:
                process, line = self._start()
            try:
                line.send_bytes(order.encode())
                line.recv_bytes()
            except (EOFError, OSError):
                raise OSError(f"the process that opens documents cannot run {order}") from None
            try:
                line.send_bytes(data)
                answer = line.recv_bytes()
            except (EOFError, OSError):
                process.wait()
                return b""
            self._running.append((process, line))
            return answer

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                _COMMAND,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                start_new_session=True,
            )
        return process, ours


_helper = _Helper()
os.register_at_fork(after_in_child=_helper.reset)


def isolated(
    convert: Callable[[bytes], bytes], library: str, data: bytes, seconds: float, most: int
) -> bytes:
    """Up to `most` bytes of `convert(data)`; none if it fails or needs too much. Importing is not timed."""
    return _helper.run(f"{convert.__module__} {convert.__name__} {library} {seconds} {most}", data)


def _serve(line: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    at_first, (usual, hard) = _size(), resource.getrlimit(resource.RLIMIT_AS)
    while _size() < at_first + _MORE_MEMORY:
        module, name, library, seconds, most = line.recv_bytes().decode().split()
        convert, answer = getattr(import_module(module), name), b""
        import_module(library)
        line.send_bytes(b"")
        data = line.recv_bytes()
        with contextlib.suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_AS, (_size() + _MORE_MEMORY, hard))
        # Processor time, so that a busy machine reads the same mail as an idle one.
        _die_after(float(seconds), _LONGEST_WAIT_SECONDS)
        with contextlib.suppress(Exception):
            answer = bytes(convert(data)[: int(most)])
        _die_after(0, 0)
        resource.setrlimit(resource.RLIMIT_AS, (usual, hard))
        line.send_bytes(answer)
    os.execv(_COMMAND[0], _COMMAND)


def _die_after(cpu_seconds: float, seconds: float) -> None:
    for number, timer, limit in (
        (signal.SIGPROF, signal.ITIMER_PROF, cpu_seconds),
        (signal.SIGALRM, signal.ITIMER_REAL, seconds),
    ):
        signal.signal(number, signal.SIG_DFL)
        signal.setitimer(timer, limit)


def _size() -> int:
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[0]) * resource.getpagesize()


if __name__ == "__main__":
    _serve(Connection(sys.stdin.fileno()))
