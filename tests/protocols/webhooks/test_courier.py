import contextlib
import http.server
import os
import shutil
import socket
import socketserver
import ssl
import threading
import time

import pytest

from spamfilter.labels import Verdict
from spamfilter.model.result import Result
from spamfilter.protocols.webhooks.courier import KEPT_SECONDS, Courier, DeliveryRecord, fingerprint
from spamfilter.protocols.webhooks.destinations import DeliveryError, Parcel, open_destination
from tests.dovecot import Dovecot, make_certificate
from tests.posts import LATIN_1_MAIL

ANN, BOB = "ann@example.test", "bob@example.test"
PARCEL = Parcel(LATIN_1_MAIL, "zoe@sender.test", (ANN,))
KEY = fingerprint(b"one message")


@pytest.fixture
def deliver(tmp_path):
    """Each call is like another worker, or a restart: it shares nothing but the disk."""

    def run(target, verdict=Verdict.HAM, key=KEY, **changes):
        result = Result(verdict, 0.0, 0.5, 1.0, "model", None, False)
        courier = Courier(open_destination(target), DeliveryRecord(str(tmp_path / "record")))
        return courier.deliver(key, PARCEL._replace(**changes), lambda raw: result)

    return run


@contextlib.contextmanager
def listening(handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        server.seen, server.replies, server.address = [], {}, f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class ScriptedRelay(socketserver.StreamRequestHandler):
    """Agrees to every line but those in `replies`."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        while line := self.rfile.readline():
            self.server.seen.append(line)
            if line.upper() == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                self.server.seen.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                line = b"."
            if line.upper() == b"STARTTLS\r\n":
                self.wfile.write(b"220 go on\r\n")
                secured = self.server.tls.wrap_socket(self.connection, server_side=True)
                self.rfile, self.wfile = secured.makefile("rb"), secured.makefile("wb", buffering=0)
                continue
            self.wfile.write(self.server.replies.get(line.strip(), b"250 ok") + b"\r\n")


class ScriptedSite(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.seen.append(
            (self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response(self.server.replies.get(self.path, 204))
        self.send_header("Location", "/elsewhere")
        self.end_headers()


@pytest.fixture
def relay():
    with listening(ScriptedRelay) as server:
        yield server


def stored(folder):
    return [path.read_bytes() for path in (folder / "new").glob("*")]


@pytest.mark.parametrize("verdict", Verdict)
def test_only_spam_goes_to_junk(deliver, tmp_path, verdict):
    box = tmp_path / "box"
    deliver(f"maildir:{box}", verdict, raw=b"x-spam-flag: forged\r\n" + LATIN_1_MAIL)
    [message] = stored(box / ".Junk" if verdict is Verdict.SPAM else box)
    assert message.startswith(b"Return-Path: <zoe@sender.test>\r\nX-Original-To: ann@example.test\r\nX-Spam")
    assert message.endswith(LATIN_1_MAIL) and b"forged" not in message
    assert box.stat().st_mode & 0o077 == 0


def test_an_mbox_line_does_not_end_up_among_the_headers(deliver, tmp_path):
    deliver(f"maildir:{tmp_path}", raw=b"From zoe@sender.test Thu Jan  1 10:00:00 2026\r\n" + LATIN_1_MAIL)
    [message] = stored(tmp_path)
    assert message.endswith(LATIN_1_MAIL) and b"Thu Jan  1" not in message


def test_the_envelope_cannot_add_headers(deliver, tmp_path):
    deliver(f"maildir:{tmp_path}", sender="a@b\r\nBcc: x", recipients=("c@d\nBcc: x",))
    [message] = stored(tmp_path)
    assert b"Bcc" not in message


@pytest.mark.parametrize("recipients", [(ANN,), ()])
def test_a_retry_is_not_delivered_again(deliver, tmp_path, recipients):
    assert deliver(f"maildir:{tmp_path}", recipients=recipients)
    assert deliver(f"maildir:{tmp_path}", recipients=recipients) is None
    assert deliver(f"maildir:{tmp_path}", recipients=(BOB,))
    assert len(stored(tmp_path)) == 2


def test_two_workers_cannot_deliver_one_message_at_once(deliver, tmp_path):
    with DeliveryRecord(str(tmp_path / "record")).hold(KEY), pytest.raises(DeliveryError, match="still"):
        deliver(f"maildir:{tmp_path}")
    assert deliver(f"maildir:{tmp_path}")


def test_the_record_forgets_when_retries_are_over(deliver, tmp_path):
    deliver(f"maildir:{tmp_path}")
    [entry] = (tmp_path / "record").glob("*/*/*")
    os.utime(entry, (0, time.time() - KEPT_SECONDS - 1))
    deliver(f"maildir:{tmp_path}", key=KEY[:2] + "neighbour")
    assert not entry.exists()


def test_a_deleted_junk_folder_comes_back(tmp_path):
    target = open_destination(f"maildir:{tmp_path}")
    shutil.rmtree(tmp_path / ".Junk")
    target.deliver(PARCEL, Verdict.SPAM, lambda done: None)
    assert len(stored(tmp_path / ".Junk")) == 1


@pytest.mark.parametrize("refusal", [b"450 busy", b"550 unknown"])
def test_a_retry_goes_only_to_those_who_were_refused(deliver, relay, refusal):
    relay.replies[b"RCPT TO:<ann@example.test>"] = refusal
    with pytest.raises(DeliveryError, match="1 of 2"):
        deliver(f"smtp://{relay.address}", recipients=(ANN, BOB))
    relay.replies.clear()
    deliver(f"smtp://{relay.address}", recipients=(ANN, BOB))
    assert [line[9:12] for line in relay.seen if line.startswith(b"RCPT")] == [b"ann", b"bob", b"ann"]
    assert sum(b"caf\xe9" in line for line in relay.seen) == 2


def test_a_message_refused_at_its_end_is_not_recorded(deliver, relay):
    relay.replies[b"."] = b"452 disk full"
    with pytest.raises(DeliveryError, match="disk full"):
        deliver(f"smtp://{relay.address}")
    relay.replies.clear()
    assert deliver(f"smtp://{relay.address}")


@pytest.mark.parametrize("odd", ["a@b>\r\nRCPT TO:<c@d", "a@b> NOTIFY=NEVER", '"a\n"@b', "é@b"])
def test_the_envelope_cannot_add_commands(deliver, relay, odd):
    with pytest.raises(DeliveryError, match="1 of 2"):
        deliver(f"smtp://{relay.address}", sender=odd, recipients=(odd, ANN))
    commands = [line for line in relay.seen if line.startswith((b"MAIL", b"RCPT"))]
    assert commands == [b"MAIL FROM:<>\r\n", b"RCPT TO:<ann@example.test>\r\n"]


def test_the_body_cannot_end_the_transaction(deliver, relay):
    deliver(f"smtp://{relay.address}", raw=b"Subject: a\rX-Spam: no\n\nb\n.\nc\r.\rd\r\n.\r\nQUIT")
    assert relay.seen[-2].endswith(b"\r\n\r\nb\r\n..\r\nc . d\r\n..\r\nQUIT\r\n")
    assert b"\nX-Spam:" not in relay.seen[-2]


def test_a_relay_without_starttls_gets_no_mail(deliver, relay):
    with pytest.raises(OSError, match="STARTTLS"):
        deliver(f"smtp+tls://user:password@{relay.address}")
    assert len(relay.seen) == 1


def test_dovecot_takes_mail_by_lmtp(deliver):
    with Dovecot() as dovecot:
        dovecot.start()
        recipients = (ANN, "nobody@unknown.test", BOB)
        for target in (f"lmtp://127.0.0.1:{dovecot.lmtp}", f"lmtp:{dovecot.folder}/run/lmtp"):
            with pytest.raises(DeliveryError, match="550"):
                deliver(target, recipients=recipients, sender="odd@sender..test,")
        for user in (ANN, BOB):
            [message] = stored(dovecot.maildir(user))
            assert message.endswith(LATIN_1_MAIL.replace(b"\r\n", b"\n"))
            assert b"X-Spamfilter-Verdict: ham" in message


def test_a_url_gets_the_message_and_its_envelope(deliver):
    with listening(ScriptedSite) as site:
        deliver(f"http://me:p%40ss@{site.address}/in?a=b", sender="z@s\r\nA: b", recipients=(ANN, BOB))
    [(path, headers, body)] = site.seen
    assert (path, headers["Authorization"]) == ("/in?a=b", "Basic bWU6cEBzcw==")
    assert (headers["X-Envelope-From"], headers["X-Envelope-To"]) == ("z@s%0D%0AA%3A%20b", f"{ANN},{BOB}")
    assert body.startswith(b"X-Spam") and body.endswith(LATIN_1_MAIL)


@pytest.mark.parametrize("status", [302, 307, 404, 500])
def test_a_redirect_or_an_error_is_no_delivery(deliver, status):
    with listening(ScriptedSite) as site:
        site.replies["/"] = status
        with pytest.raises(DeliveryError, match=str(status)):
            deliver(f"http://{site.address}")
    assert len(site.seen) == 1


@pytest.fixture
def tls(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*make_certificate(tmp_path))
    return context


def test_starttls_is_verified_before_the_password_is_sent(deliver, relay, tls, tmp_path, monkeypatch):
    login = b"AUTH PLAIN AG1lAHB3"
    relay.tls = tls
    relay.replies[f"ehlo {socket.gethostname()}".encode()] = b"250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN"
    relay.replies[login] = b"235 welcome"
    with pytest.raises(ssl.SSLCertVerificationError):
        deliver(f"smtp+tls://me:pw@{relay.address}")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    assert deliver(f"smtp+tls://me:pw@{relay.address}")
    assert relay.seen.count(login + b"\r\n") == 1


def test_https_is_verified(deliver, tls, tmp_path, monkeypatch):
    def secure_site(connection, *others):
        with contextlib.suppress(ssl.SSLError), tls.wrap_socket(connection, server_side=True) as secured:
            ScriptedSite(secured, *others)

    with listening(secure_site) as site:
        with pytest.raises(ssl.SSLCertVerificationError):
            deliver(f"https://{site.address}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
        assert deliver(f"https://{site.address}")


@pytest.mark.parametrize(
    "target",
    ["", "Maildir", "maildir:", "ftp://a", "smtp://", "smtp://a:port", "lmtp:socket", "http://u:hush@a.test"],
)
def test_a_bad_target_is_refused_without_being_quoted(target):
    with pytest.raises(DeliveryError) as refusal:
        open_destination(target)
    assert "hush" not in str(refusal.value)
