"""Starts Debian's Rspamd and SpamAssassin on loopback, with their network checks off, and our own service."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SPAMFILTER = str(Path(sys.executable).with_name("spamfilter"))
WORKERS = 2
RSPAMD_SCAN, RSPAMD_LEARN, REDIS, SPAMASSASSIN = 11333, 11334, 6390, 7830
HTTP, SPAMD, MILTER = 18025, 18783, 18892
TOKEN = "a-token-for-the-benchmark"

_RSPAMD_BAYES_ONLY = """
.include "/etc/rspamd/metrics.conf"
.include "/etc/rspamd/actions.conf"
.include "/etc/rspamd/groups.conf"
.include "/etc/rspamd/statistic.conf"
redis {{ servers = "127.0.0.1:{redis}"; timeout = 20s; }}
options {{
  pidfile = "{folder}/pid"; tempdir = "{folder}"; hs_cache_dir = "{folder}"; filters = "";
  url_tld = "/usr/share/rspamd/effective_tld_names.dat"; words_decay = 600; allow_raw_input = true;
  classify_headers = ["User-Agent", "X-Mailer", "Content-Type", "X-MimeOLE"];
  dns {{ nameserver = "127.0.0.1"; timeout = 0.01s; retransmits = 1; }}
}}
logging {{ type = "file"; filename = "{folder}/log"; level = "error"; }}
worker "normal" {{ bind_socket = "127.0.0.1:{scan}"; count = {workers}; mime = true; }}
worker "controller" {{ bind_socket = "127.0.0.1:{learn}"; count = 1; secure_ip = "127.0.0.1"; }}
"""


def require_isolation() -> None:
    """The peers' defaults query outside servers, so there must be no way out."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("run this under `unshare -n`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextmanager
def listening(command: list[str], log: Path, *ports: int) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("ab") as file:
        process = subprocess.Popen(
            command, stdout=file, stderr=file, env={**os.environ, "SPAMFILTER_TOKEN": TOKEN}
        )
    try:
        for port in ports:
            _await_port(port, log)
        yield process
    finally:
        process.terminate()
        process.wait()


def _await_port(port: int, log: Path) -> None:
    for _ in range(600):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise SystemExit(f"nothing listens on {port}: {log.read_text()[-500:]}")


@contextmanager
def rspamd(folder: Path) -> Iterator[None]:
    folder.mkdir()
    ports = {"redis": REDIS, "scan": RSPAMD_SCAN, "learn": RSPAMD_LEARN}
    (folder / "conf").write_text(_RSPAMD_BAYES_ONLY.format(folder=folder, workers=WORKERS, **ports))
    redis = ["redis-server", "--port", str(REDIS), "--bind", "127.0.0.1", "--save", "", "--dir", str(folder)]
    server = ["rspamd", "-f", "-i", "-c", f"{folder}/conf", f"--var=DBDIR={folder}"]
    with (
        listening(redis, folder / "out", REDIS),
        listening(server, folder / "out", RSPAMD_SCAN, RSPAMD_LEARN),
    ):
        time.sleep(3)  # it listens before its workers are ready
        yield


def spamassassin_options(folder: Path) -> list[str]:
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    settings = (
        f"bayes_path {folder}/bayes",
        "bayes_file_mode 0777",
        "bayes_auto_learn 0",
        "dns_available no",
    )
    return ["-L", *(f"--cf={setting}" for setting in settings)]


@contextmanager
def spamassassin(folder: Path) -> Iterator[None]:
    server = [
        "spamd",
        "-x",
        "-u",
        "nobody",
        "-i",
        f"127.0.0.1:{SPAMASSASSIN}",
        "-m",
        str(WORKERS),
        "-s",
        "null",
    ]
    with listening(server + spamassassin_options(folder), folder / "out", SPAMASSASSIN):
        yield


@contextmanager
def spamfilter(home: Path) -> Iterator[subprocess.Popen[bytes]]:
    ports = {"http": HTTP, "spamd": SPAMD, "milter": MILTER}
    addresses = [f"--{name}=127.0.0.1:{port}" for name, port in ports.items()]
    command = [SPAMFILTER, "serve", f"--home={home}", f"--workers={WORKERS}", *addresses]
    with listening(command, home.parent / "serve.log", *ports.values()) as process:
        time.sleep(2)  # until every worker is up
        yield process
