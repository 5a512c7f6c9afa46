"""Runs `spamfilter serve` on free loopback ports for a test."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from tests.conftest import COMMAND


def wait_for(condition, seconds=30):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    """`http`, `spamd` and `milter` are ports, or None."""

    def __init__(self, process, log_path, token):
        self.process, self.token, self._log_path = process, token, log_path
        self.http = self.spamd = self.milter = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.http}"

    def log(self):
        return self._log_path.read_text(errors="replace")

    def workers(self):
        """The process ids of all the workers that were ever started."""
        return [int(pid) for pid in re.findall(r" ready worker=(\d+)", self.log())]

    def request(self, method, path, body=None, headers=None):
        """The status and the body. Sends no token unless it is in `headers`."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.http, timeout=30)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()

    def json(self, method, path, body=None):
        """The answer to a request that carries the token, and must succeed."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        status, answer = self.request(method, path, body, headers)
        assert status == 200, answer
        return json.loads(answer)

    def score(self, raw):
        return self.json("POST", "/v1/score", raw)

    def wait_until_ready(self, workers):
        wait_for(lambda: len(self.workers()) >= workers or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        for name, port in re.findall(r" (http|spamd|milter)=[\d.]+:(\d+)", self.log()):
            setattr(self, name, int(port))
        if self.http:
            wait_for(lambda: is_listening(self.http))


@contextlib.contextmanager
def serving(*arguments, http=True, spamd=False, milter=False, workers=1, token=None, env=None):
    wanted = {"--http": http, "--spamd": spamd, "--milter": milter}
    addresses = [f"{option}=127.0.0.1:0" for option, on in wanted.items() if on]
    command = [COMMAND, "serve", *addresses, f"--workers={workers}", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "ab") as log:
        environment = {**os.environ, "TMPDIR": folder, "SPAMFILTER_TOKEN": token or "", **(env or {})}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        service = Service(process, Path(log.name), token)
        try:
            service.wait_until_ready(workers)
            yield service
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        assert "Traceback" not in service.log(), service.log()
