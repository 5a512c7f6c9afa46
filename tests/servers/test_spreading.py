import http.client
from pathlib import Path

from tests.running import serving
from tests.servers.serving import HAM


def worker_of(connection, workers):
    """The process that holds the other end."""
    port = f":{connection.sock.getsockname()[1]:04X}"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[2].endswith(port)}
    for pid in workers:
        if any(str(each.resolve()).endswith(tuple(sockets)) for each in Path(f"/proc/{pid}/fd").iterdir()):
            return pid
    return None


def ask(connection):
    connection.request("POST", "/v1/score", HAM)
    response = connection.getresponse()
    assert response.status == 200 and b"verdict" in response.read()
    return response.will_close


def test_two_connections_on_one_worker_part_and_then_stay():
    with serving(workers=2) as service:
        held = {}
        while all(len(each) < 2 for each in held.values()):
            ask(connection := http.client.HTTPConnection("127.0.0.1", service.http))
            held.setdefault(worker_of(connection, service.workers()), []).append(connection)
        pair = max(held.values(), key=len)
        closed = [ask(connection) for _ in range(1000) for connection in pair]
        assert any(closed) and not any(closed[-200:])
        assert {worker_of(connection, service.workers()) for connection in pair} == set(service.workers())
