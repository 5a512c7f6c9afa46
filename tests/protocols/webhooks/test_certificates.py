import contextlib
import http.client
import http.server
import threading
import time

import pytest

from spamfilter.errors import ProtocolError
from spamfilter.protocols.webhooks import sns
from tests.protocols.webhooks import amazon


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(302 if self.path == "/moved.pem" else 200)
        self.send_header("Location", "/good.pem")
        self.end_headers()
        with contextlib.suppress(OSError):
            for _ in range(15 * (self.path == "/slow.pem")):
                self.wfile.write(b"\n")
                time.sleep(0.1)
            self.wfile.write(b"<html>" if self.path == "/page.pem" else amazon.certificate())
            self.wfile.write(b"\n" * sns.MAX_BYTES * (self.path == "/large.pem"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(http.client, "HTTPSConnection", http.client.HTTPConnection)
    sns.public_key.cache_clear()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_certificate_gives_its_key(server):
    assert sns.public_key(f"{server.url}/good.pem") == amazon.private_key().public_key()


@pytest.mark.parametrize(
    "path, reason", [("/moved.pem", "was 302"), ("/large.pem", "over"), ("/page.pem", "PEM")]
)
def test_a_bad_answer_is_refused_and_not_cached(server, path, reason):
    for _ in range(2):
        with pytest.raises(ProtocolError, match=reason):
            sns.public_key(server.url + path)
    assert server.asked == [path, path]


def test_an_answer_that_trickles_in_is_given_up(server, monkeypatch):
    monkeypatch.setattr(sns, "TIMEOUT_SECONDS", 0.4)
    with pytest.raises(ProtocolError, match="Timeout"):
        sns.public_key(f"{server.url}/slow.pem")
