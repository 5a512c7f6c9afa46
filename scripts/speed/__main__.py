"""Times spamfilter beside its peers, in one run.

unshare -n python scripts/speed CORPORA [score one service growth scaling features]

CORPORA holds the splits, modern/ and present-day/. It needs Debian's bogofilter, rspamd,
redis-server, spamassassin, spamd and wrk.
Only `service`, `growth` and `features` need the namespace.
"""

import compileall
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import clients
import peers
from features import time_features
from peers import SPAMFILTER
from scaling import time_at_two_sizes
from timing import row, seconds, started, time_and_memory
from workloads import as_folder, as_mbox, files_in, renumbered, spliced

import spamfilter
from spamfilter.home.upkeep import start_refit
from spamfilter.servers.intake import is_quick

MESSAGES = 12_000


class Bench:
    def __init__(self, corpora: Path, folder: Path) -> None:
        self.corpora, self.folder, self.home = corpora, folder, folder / "home"
        self.train = corpora / "spamassassin" / "train"
        self.training_seconds = statistics.median(
            seconds(SPAMFILTER, "train", self.train, "--home", folder / name) for name in ("a", "b", "home")
        )
        self.mail = {
            "old plain mail": files_in(corpora / "spamassassin" / "test"),
            "modern HTML mail": [
                path
                for path in files_in(corpora / "modern")
                if path.suffix == ".eml" and b"text/html" in path.read_bytes().lower()
            ],
            "present-day mail": [path for path in files_in(corpora / "present-day") if path.suffix == ".eml"],
        }

    def listed(self, paths: list[Path]) -> Path:
        (self.folder / "list").write_text("".join(f"{path}\n" for path in paths))
        return self.folder / "list"

    def score(self) -> None:
        bogofilter = ("bogofilter", "-C", "-d", self.folder)
        for flag, label in (("-n", "ham"), ("-s", "spam")):
            seconds(*bogofilter, "-b", flag, stdin=self.listed(files_in(self.train / label)))
        for kind, paths in self.mail.items():
            files = as_folder(renumbered(paths, MESSAGES), self.folder / kind)
            mbox = as_mbox(renumbered(paths, MESSAGES), self.folder / f"{kind}.mbox")
            forms = (("folder", files[0].parent, "-b", self.listed(files)), ("mbox", mbox, "-M", mbox))
            for form, source, flag, stdin in forms:
                theirs = seconds(*bogofilter, flag, "-TT", stdin=stdin, runs=3, allowed=2)
                for jobs in (2, 1):
                    ours = seconds(SPAMFILTER, "score", source, "--home", self.home, "--jobs", jobs, runs=3)
                    rates = (f"{MESSAGES / ours:,.0f}/s", f"bogofilter {MESSAGES / theirs:,.0f}/s")
                    row(f"`score --jobs {jobs}`, {kind}, {form}", *rates, theirs / ours)

    def one(self) -> None:
        bare = (sys.executable, "-c", "import numpy, click")
        for kind, paths in self.mail.items():
            for command in ("score", "filter"):
                pairs = [
                    (seconds(SPAMFILTER, command, "--home", self.home, stdin=path), seconds(*bare))
                    for path in paths[:: len(paths) // 30]
                ]
                ours, floor = map(statistics.median, zip(*pairs, strict=True))
                times = (f"{ours * 1000:.0f} ms", f"`import numpy, click` {floor * 1000:.0f} ms")
                row(f"`{command}`, one message, {kind}", *times, ours / floor)

    def service(self) -> None:
        load = partial(clients.wrk, folder=self.folder)
        quick = [path for path in self.mail["modern HTML mail"] if is_quick(path.read_bytes())]
        kinds = self.mail | {"modern, under 256 KB and without documents": quick}
        with peers.rspamd(self.folder / "rspamd"):
            self._rspamd_learns()
            rspamd = {kind: load(peers.RSPAMD_SCAN, "/checkv2", paths) for kind, paths in kinds.items()}
        raws = [path.read_bytes() for path in self.mail["old plain mail"]]
        checks = list(map(clients.spamd_check, raws))
        spamassassin = self._spamassassin_rate(checks[::10])
        with peers.spamfilter(self.home) as server:
            http = {}
            for route in ("/v1/score", "/checkv2"):
                for kind, paths in kinds.items():
                    ours, theirs = load(peers.HTTP, route, paths), rspamd[kind]
                    http[route, kind] = ours.per_second
                    rates = [f"{each.per_second:,.0f}/s, p99 {each.p99_ms:.1f} ms" for each in (ours, theirs)]
                    row(
                        f"`POST {route}`, {kind}",
                        rates[0],
                        f"Rspamd {rates[1]}",
                        ours.per_second / theirs.per_second,
                    )
            rates = [
                load(peers.HTTP, "/v1/score", self.mail["old plain mail"], 3, 2).per_second for _ in range(6)
            ]
            row(
                "`POST /v1/score`, 2 connections, worst of 6",
                f"{min(rates):,.0f}/s",
                "8 connections",
                min(rates) / http["/v1/score", "old plain mail"],
            )
            rate = clients.per_second(partial(clients.exchange, peers.SPAMD, expected=b"Spam: "), checks * 4)
            row(
                "spamd protocol", f"{rate:,.0f}/s", f"SpamAssassin {spamassassin:,.1f}/s", rate / spamassassin
            )
            sessions = list(map(clients.milter_session, raws)) * 4
            rate = clients.per_second(
                partial(clients.exchange, peers.MILTER, expected=b"X-Spam-Score"), sessions
            )
            row("Milter", f"{rate:,.0f}/s", "our HTTP", rate / http["/v1/score", "old plain mail"])
            children = subprocess.check_output(["ps", "-o", "rss=", "--ppid", str(server.pid)]).split()
            row("The largest worker, after all that", f"{max(map(int, children)) / 1024:.0f} MB")

    def _rspamd_learns(self) -> None:
        paths = sorted(files_in(self.train), key=lambda path: path.name)
        labels = {path.read_bytes(): path.parent.name for path in paths}

        def learn(raw: bytes) -> None:
            clients.post(peers.RSPAMD_LEARN, f"/learn{labels[raw]}", raw, rb"^HTTP/1.. (20.|404)")

        self._training_row("Rspamd", len(labels) / clients.per_second(learn, list(labels)))

    def _spamassassin_rate(self, checks: list[bytes]) -> float:
        folder = self.folder / "spamassassin"
        learn = partial(seconds, "sa-learn", *peers.spamassassin_options(folder))
        self._training_row(
            "`sa-learn`", sum(learn(f"--{label}", self.train / label) for label in ("ham", "spam"))
        )
        with peers.spamassassin(folder):
            send: Callable[[bytes], None] = partial(clients.exchange, peers.SPAMASSASSIN, expected=b"Spam: ")
            send(checks[0])
            return clients.per_second(send, checks)

    def _training_row(self, peer: str, theirs: float) -> None:
        ours = self.training_seconds
        row("`train`, `spamassassin` split", f"{ours:.1f} s", f"{peer} {theirs:.1f} s", theirs / ours)

    def scaling(self) -> None:
        time_at_two_sizes(self.corpora, self.home, self.folder)

    def features(self) -> None:
        time_features(self.corpora, self.home, self.folder)

    def growth(self) -> None:
        times = []
        for count in (10_000, 100_000):
            home, sources = self.folder / f"home-{count}", []
            for label, share in (("ham", 0.7), ("spam", 0.3)):
                raws = spliced(files_in(*self.corpora.glob(f"*/train/{label}")), int(count * share))
                sources += [f"--{label}", as_mbox(raws, self.folder / f"{label}.mbox")]
            elapsed, megabytes = time_and_memory(started(SPAMFILTER, "train", *sources, "--home", home))
            times.append(elapsed)
            row(
                f"`train`, {count:,} messages",
                f"{elapsed:.1f} s, {megabytes:,.0f} MB",
                "",
                elapsed / times[0],
            )
        paths = self.mail["old plain mail"]
        learned = [seconds(SPAMFILTER, "learn", "--spam", path, "--home", home) for path in paths[-9:]]
        row("`learn`, one message into that home", f"{statistics.median(learned):.2f} s")
        elapsed, megabytes = time_and_memory(refit := start_refit(str(home)))
        if "refitted on" not in (outcome := refit.communicate()[0]):
            raise SystemExit(outcome)
        row("The refit that `serve` then makes, on one core", f"{elapsed:.1f} s, {megabytes:,.0f} MB")
        with peers.spamfilter(home):
            learn = partial(clients.post, peers.HTTP, "/v1/learn?label=ham", expected=b'"changed": ?true')
            rates = [clients.per_second(learn, [path.read_bytes()], 1) for path in paths[:41]]
        row("`POST /v1/learn`, the same", f"{1000 / statistics.median(rates):.1f} ms")


PARTS = ("score", "one", "service", "growth", "scaling", "features")


@click.command(help=__doc__)
@click.argument("corpora", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(corpora: Path, parts: tuple[str, ...]) -> None:
    if not parts or {"service", "growth", "features"}.intersection(parts):
        peers.require_isolation()
    compileall.compile_dir(spamfilter.__path__[0], quiet=1)  # as pip does; an editable install may lack it
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # SpamAssassin drops its privileges
        bench = Bench(corpora, Path(folder))
        print("| Work | spamfilter | Beside | Ratio |\n|---|---|---|---|")
        for part in parts or PARTS:
            getattr(bench, part)()


main()
