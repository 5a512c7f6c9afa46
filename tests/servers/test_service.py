"""`spamfilter serve` as a process, over real sockets."""

import contextlib
import errno
import json
import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spamfilter.protocols.milter import packet
from tests.attachments import attachment, pdf, under
from tests.conftest import SAMPLES
from tests.running import is_listening, serving, wait_for
from tests.servers.serving import BEARER, FORGERY, HAM, SPAM, TOKEN, decisive
from tests.wire import (
    POSTFIX_OFFER,
    ask_milter,
    connect,
    exchange,
    http_request,
    inserted_headers,
    milter_message,
    read_all,
    spamd_points,
    spamd_request,
    stalwart_hook,
)

AS_JSON = {**BEARER, "Content-Type": "application/json"}
PADDING = b"Lorem ipsum dolor sit amet.\n"


def points_everywhere(service, raw):
    hook = service.request("POST", "/hooks/stalwart", json.dumps(stalwart_hook(raw)), AS_JSON)[1]
    added = {change["name"]: change.get("value") for change in json.loads(hook)["modifications"]}
    in_json = service.request("POST", "/v1/score", json.dumps({"message": raw.decode()}), AS_JSON)[1]
    return {
        "raw": service.score(raw)["points"],
        "chunked": service.score(iter([raw[:50], raw[50:]]))["points"],
        "json": json.loads(in_json)["points"],
        "rspamd": service.json("POST", "/checkv2", raw)["score"],
        "stalwart": float(added["X-Spam-Score"]),
        "spamd": spamd_points(exchange(service.spamd, spamd_request("REPORT", raw))),
        "milter": float(inserted_headers(ask_milter(service.milter, raw))["X-Spam-Score"]),
    }


def test_one_message_gets_one_verdict_through_every_interface(service, cli, decisive_model, tmp_path):
    (tmp_path / "large.eml").write_bytes(HAM + PADDING * 15_000)
    scored = cli("score", "--json", "--model", decisive_model, SAMPLES, tmp_path / "large.eml").out
    results = [json.loads(line) for line in scored.splitlines()]
    assert len(results) > 50 and {"ham", "spam"} <= {result["verdict"] for result in results}
    for result in results[::-2]:
        raw = Path(result["source"]).read_bytes()
        assert service.score(raw) == {**result, "source": "request"}
        if raw.decode(errors="ignore").encode() == raw:  # JSON carries only UTF-8
            assert set(points_everywhere(service, raw).values()) == {result["points"]}, result["source"]
    filtered = cli("filter", "--model", decisive_model, stdin=SPAM).stdout
    assert exchange(service.spamd, spamd_request("PROCESS", SPAM)).endswith(b"\r\n\r\n" + filtered)


@pytest.mark.parametrize("padding", [0, 300_000], ids=["on the event loop", "through Flask"])
@pytest.mark.parametrize(
    ("path", "field", "said"), [("/v1/score", "verdict", "spam"), ("/checkv2", "action", "add header")]
)
def test_small_and_large_posts_get_the_same_treatment(service, padding, path, field, said):
    raw = SPAM + b"\n" * padding
    assert service.json("POST", path, raw)[field] == said
    assert service.request("POST", path, raw)[0] == 401
    assert service.request("POST", path, raw, {**BEARER, "Content-Encoding": "gzip"})[0] == 415


def test_workers_open_documents_side_by_side(service):
    raw = under("Enclosed.", attachment(pdf("Claim your lottery prize now, winner"), "a.pdf"))
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda n: service.json("POST", "/v1/score?explain", raw + b"\n" * n), [0, 300_000] * 9)
        )
    assert all("word:prize" in [reason["feature"] for reason in answer["reasons"]] for answer in answers)


def test_a_correction_holds_in_every_worker_and_protocol(service):
    raw = b"From: kim@club.example\nSubject: Saturday\n\nAre you both around for dinner? Let me know.\n"
    tell = spamd_request("TELL", raw, headers="Message-class: spam\r\nSet: local\r\n")
    assert b"DidSet: local" in exchange(service.spamd, tell)
    for _ in range(4):
        assert all(points >= 5 for points in points_everywhere(service, raw).values())
    assert service.json("POST", "/v1/learn?label=forget", raw)["changed"]
    assert max(points_everywhere(service, raw).values()) < 5


def test_metrics_are_summed_over_workers_and_the_log_has_no_mail_or_token(service):
    def counted():
        text = service.request("GET", "/metrics", headers=BEARER)[1].decode()
        return float(re.search(r'spamfilter_verdicts_total\{verdict="spam",via="http"\} (\S+)', text)[1])

    service.score(SPAM)
    before, lines = counted(), service.log().count(" scored ")
    for _ in range(30):
        service.score(SPAM)
    assert counted() == before + 30 and service.log().count(" scored ") == lines + 30
    assert TOKEN not in service.log() and "lottery" not in service.log().lower()


def test_a_message_over_the_limit_is_scored_from_its_start_or_deferred(service):
    huge = SPAM + PADDING * 400_000
    assert service.request("POST", "/v1/score", huge, BEARER)[0] == 413
    for body in (FORGERY + huge, iter([FORGERY + huge])):
        answer = service.json("POST", "/checkv2", body)
        assert answer["score"] >= 2 and "x-spam-flag" in answer["milter"]["remove_headers"]
    assert "X-Spamfilter-Model" in inserted_headers(ask_milter(service.milter, huge))
    assert b"Spam: " in exchange(service.spamd, spamd_request("CHECK", huge))
    assert exchange(service.spamd, spamd_request("PROCESS", huge)).startswith(b"SPAMD/1.0 76 ")


def test_a_body_that_is_cut_short_is_not_scored(service):
    head = f"POST /v1/score HTTP/1.1\r\nPassword: {TOKEN}\r\nTransfer-Encoding: chunked\r\n\r\n"
    with connect(service.http) as connection:
        connection.sendall(head.encode() + b"5\r\nhello\r\nbroken off\r\n")
        assert b"The body is incomplete" in read_all(connection)
    assert exchange(service.spamd, spamd_request("CHECK", SPAM)[:-10]).startswith(b"SPAMD/1.0 76 ")


@contextlib.contextmanager
def stalled_clients(service, each):
    starts = each * [
        (service.http, http_request(SPAM)[:-10]),
        (service.http, b"POST /v1/sc"),
        (service.spamd, b""),
        (service.spamd, spamd_request("CHECK", SPAM)[:-10]),
        (service.milter, POSTFIX_OFFER + milter_message(SPAM)[:-10]),
    ]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(connect(port)) for port, _ in starts]
        for connection, (_, start) in zip(connections, starts, strict=True):
            connection.sendall(start)
        yield connections


def test_stalled_clients_hold_up_nobody(service):
    with stalled_clients(service, each=100):
        assert min(points_everywhere(service, SPAM).values()) >= 5


def test_stalled_clients_are_dropped_but_not_an_idle_milter_and_tell_is_off(decisive_model):
    with (
        serving("--model", decisive_model, "--timeout=1", spamd=True, milter=True) as service,
        connect(service.milter) as idle_milter,
    ):
        idle_milter.sendall(POSTFIX_OFFER)
        with stalled_clients(service, each=1) as stalled:
            assert b" 408 " in read_all(stalled[0])
            for connection in stalled:
                with contextlib.suppress(ConnectionResetError):
                    read_all(connection)  # returns only once the service has closed it
        idle_milter.sendall(milter_message(SPAM) + packet(b"Q"))
        assert inserted_headers(read_all(idle_milter))["X-Spam-Flag"] == "YES"
        tell = spamd_request("TELL", HAM, headers="Message-class: spam\r\nSet: local\r\n")
        assert exchange(service.spamd, tell).startswith(b"SPAMD/1.0 77 ")


def test_a_service_outlives_model_swaps_damage_and_a_killed_worker_then_stops_gracefully(
    sample_model, tmp_path
):
    path = tmp_path / "model"
    first, second = decisive(sample_model), decisive(sample_model, spam_above=0.1)
    first.save(path)
    with serving("--model", path, spamd=True, milter=True) as service, ThreadPoolExecutor(2) as clients:
        answers = clients.map(service.score, [SPAM] * 200)
        for model in (second, first, second):
            model.save(path)
            assert service.score(SPAM)["model"] == model.id
        assert {answer["verdict"] for answer in answers} == {"spam"}

        path.write_bytes(first.to_bytes()[:-100])
        assert service.score(SPAM)["model"] == second.id
        os.kill(service.workers()[0], signal.SIGKILL)
        service.wait_until_ready(workers=2)
        health = service.json("GET", "/healthz")
        assert (health["status"], health["model"]) == ("degraded", second.id) and str(path) in health[
            "problem"
        ]
        first.save(path)
        assert service.json("GET", "/healthz")["status"] == "ok"

        requests = {
            service.http: (http_request(SPAM), b'"verdict": "spam"'),
            service.spamd: (spamd_request("CHECK", SPAM), b"Spam: True"),
            service.milter: (POSTFIX_OFFER + milter_message(SPAM) + packet(b"Q"), b"X-Spam-Flag\0YES"),
        }
        connections = {port: connect(port) for port in requests}
        for port, (request, _) in requests.items():
            connections[port].sendall(request[:-20])
        service.score(HAM)
        service.process.terminate()
        wait_for(lambda: not is_listening(service.http))
        for port, (request, verdict) in requests.items():
            with connections[port] as connection:
                connection.sendall(request[-20:])
                assert verdict in read_all(connection)
        assert service.process.wait(30) == 0


def test_unix_sockets_and_workers_that_stop_with_their_supervisor(decisive_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unix")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(folder / "spamd"))
    options = [f"--{name}=unix:{folder / name}" for name in ("http", "spamd", "milter")]
    with serving("--model", decisive_model, *options, http=False) as service:
        assert exchange(folder / "spamd", b"PING SPAMC/1.5\r\n\r\n") == b"SPAMD/1.5 0 PONG\r\n"
        assert inserted_headers(ask_milter(folder / "milter", SPAM))["X-Spam-Flag"] == "YES"
        with connect(folder / "http") as connection:
            connection.sendall(http_request(SPAM))
            assert b'"verdict": "spam"' in read_all(connection)
        service.process.kill()
        with socket.socket(socket.AF_UNIX) as probe:
            wait_for(lambda: probe.connect_ex(str(folder / "spamd")) == errno.ECONNREFUSED)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--http=0.0.0.0:0"], "needs a token"),
        (["--milter=0.0.0.0:0", "--token-file={file}"], "needs --allow"),
        (["--http=127.0.0.1:{taken}"], "already in use"),
        (["--spamd={file}"], "cannot listen"),
        (["--http=localhost"], "HOST:PORT"),
        (["--allow=everyone"], "192.0.2.0/24"),
    ],
)
def test_an_unsafe_or_impossible_start_is_refused(
    cli, service, decisive_model, tmp_path, arguments, complaint
):
    (tmp_path / "token").write_text(TOKEN)
    arguments = [argument.format(file=tmp_path / "token", taken=service.http) for argument in arguments]
    assert complaint in cli("serve", "--model", decisive_model, *arguments, code=2, timeout=60).err
    assert (tmp_path / "token").exists()
