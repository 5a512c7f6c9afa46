"""Each reader and lesser command, on some mail and on ten times as much."""

import json
import shutil
import sys
from pathlib import Path

import pandas as pd
from peers import SPAMFILTER
from timing import row, seconds
from workloads import as_folder, as_mbox, files_in, spliced

from spamfilter.mail.parse import parse

SIZES = (1000, 10_000)
_LIBRARY = """
import pathlib, sys, spamfilter
model = spamfilter.load_model(sys.argv[1])
for path in pathlib.Path(sys.argv[2]).glob("*/*"):
    model.score(path.read_bytes())
"""


def write_every_form(corpora: Path, count: int, folder: Path) -> None:
    mail = folder / "mail"
    mail.mkdir(parents=True)
    rows = []
    for label in ("ham", "spam"):
        paths = as_folder(spliced(files_in(*corpora.glob(f"*/train/{label}")), count // 2), mail / label)
        texts = (json.dumps(parse(path.read_bytes()).text[:1000]) for path in paths)
        rows += [{"label": label, "text": text} for text in texts]
    as_mbox((path.read_bytes() for path in files_in(mail)), folder / "mail.mbox")
    for kind in ("zip", "gztar", "xztar"):
        shutil.make_archive(str(folder / "mail"), kind, mail)
    table = pd.DataFrame(rows)
    table.to_csv(folder / "mail.csv", index=False)
    table.to_json(folder / "mail.jsonl", orient="records", lines=True)
    table.to_excel(folder / "mail.xlsx", index=False)


def time_at_two_sizes(corpora: Path, home: Path, scratch: Path) -> None:
    stemmed = scratch / "stemmed.model"
    seconds(SPAMFILTER, "train", corpora / "spamassassin" / "train", "--stem", "english", "--model", stemmed)
    times: dict[str, list[float]] = {}
    for count in SIZES:
        folder = scratch / f"forms-{count}"
        write_every_form(corpora, count, folder)
        mail, score = folder / "mail", (SPAMFILTER, "score", "--home", home)
        commands = {f"`score`, {path.name}": (*score, path) for path in sorted(folder.iterdir())} | {
            "`score --explain`": (*score, "--explain", mail),
            "`score`, a model with `--stem`": (SPAMFILTER, "score", "--model", stemmed, mail),
            "`evaluate --report`": (
                SPAMFILTER,
                "evaluate",
                "--home",
                home,
                mail,
                "--report",
                scratch / "r.html",
            ),
            "`compare`": (SPAMFILTER, "compare", mail),
            "The library's `score`, one process": (
                sys.executable,
                "-c",
                _LIBRARY,
                home / "active.model",
                mail,
            ),
        }
        for work, command in commands.items():
            times.setdefault(work, []).append(seconds(*command))
    for work, (small, large) in times.items():
        row(work, f"{small:.2f} s for {SIZES[0]:,}", f"{large:.2f} s for {SIZES[1]:,}", large / small)
