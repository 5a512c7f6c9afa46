"""Load for the servers: wrk for HTTP, and small socket clients for the rest. A wrong reply stops the run."""

import re
import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from peers import TOKEN

from spamfilter.protocols.milter import packet

_WRK_SCRIPT = """
local requests, turn = {}, 0
function init(args)
  for path in io.lines(args[1]) do
    local file = io.open(path, "rb")
    requests[#requests + 1] = wrk.format("POST", nil, {Authorization = "Bearer " .. args[2]}, file:read("*a"))
    file:close()
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
"""
_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


class Load(NamedTuple):
    per_second: float
    p99_ms: float


def wrk(
    port: int, route: str, paths: list[Path], seconds: int = 8, connections: int = 8, *, folder: Path
) -> Load:
    (folder / "post.lua").write_text(_WRK_SCRIPT)
    (folder / "paths").write_text("".join(f"{path}\n" for path in paths))
    options = ["-t1", f"-c{connections}", "--latency", "-s", f"{folder}/post.lua"]
    arguments = [*options, f"http://127.0.0.1:{port}{route}", f"{folder}/paths", TOKEN]
    subprocess.check_output(["wrk", "-d2s", *arguments])  # to warm up
    out = subprocess.check_output(["wrk", f"-d{seconds}s", *arguments], text=True)
    if "Non-2xx" in out:
        raise SystemExit(out)
    ((value, unit),) = re.findall(r"99%\s+([\d.]+)(\w+)", out)
    return Load(float(re.findall(r"Requests/sec:\s+([\d.]+)", out)[0]), float(value) * _MILLISECONDS[unit])


def exchange(port: int, request: bytes, expected: bytes, half_close: bool = True) -> None:
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", port))
        connection.sendall(request)
        if half_close:
            connection.shutdown(socket.SHUT_WR)
        reply = b"".join(iter(lambda: connection.recv(65536), b""))
    if not re.search(expected, reply):
        raise SystemExit(f"unexpected reply on port {port}: {reply[:200]!r}")


def post(port: int, route: str, raw: bytes, expected: bytes) -> None:
    head = f"POST {route} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {len(raw)}\r\n\r\n"
    exchange(port, head.encode() + raw, expected, half_close=False)


def spamd_check(raw: bytes) -> bytes:
    return b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw)


def milter_session(raw: bytes) -> bytes:
    """One message on a connection of its own, with the steps that Postfix sends us."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    fields = (
        field.partition(b":") for field in re.split(rb"\n(?![ \t])", head) if not field.startswith(b"From ")
    )
    body = body.replace(b"\n", b"\r\n")
    return b"".join(
        [
            packet(b"O", b"".join(number.to_bytes(4) for number in (6, 0x1FF, 0x1FFFFF))),
            *(packet(b"L", b"%b\0%b\0" % (name, value)) for name, _, value in fields),
            *(packet(b"B", body[start : start + 65535]) for start in range(0, len(body), 65535)),
            packet(b"E"),
            packet(b"Q"),
        ]
    )


def per_second(send: Callable[[bytes], None], requests: list[bytes], connections: int = 4) -> float:
    def send_all(share: list[bytes]) -> None:
        for request in share:
            send(request)

    start = time.perf_counter()
    with ThreadPoolExecutor(connections) as pool:
        list(pool.map(send_all, [requests[first::connections] for first in range(connections)]))
    return len(requests) / (time.perf_counter() - start)
