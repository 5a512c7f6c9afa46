"""The readers as a user meets them, through the installed command."""

import gzip
import json
import os

from tests.conftest import SAMPLES
from tests.sources.made import ENVELOPE, emlx, message, tar, write, zipped


def results(done):
    return [json.loads(line) for line in done.out.splitlines()]


def test_the_same_mail_gets_the_same_margins_in_every_container(cli, sample_model, tmp_path):
    mails = [path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(SAMPLES.rglob("*.eml"))[::8]]
    mails.append(message("quoting", "Hello\n\nFrom here on\n>From there on\n"))
    sources = []
    for name, line_end in (("lf", b"\n"), ("crlf", b"\r\n")):
        box = b"".join(ENVELOPE + raw.replace(b"\nFrom ", b"\n>From ") + b"\n" for raw in mails)
        box = box.replace(b"\n", line_end)
        files = {str(number): raw.replace(b"\n", line_end) for number, raw in enumerate(mails)}
        for key, raw in files.items():
            write(
                tmp_path / name,
                {f"files/{key}": raw, f"maildir/cur/{key}:2,S": raw, f"apple/{key}": emlx(raw)},
            )
        packed = {
            "box": box,
            "box.gz": gzip.compress(box),
            "a.tar.xz": tar(files, "xz"),
            "a.zip": zipped(files),
        }
        sources += write(tmp_path / name, packed).iterdir()
    margins = [item["margin"] for item in results(cli("score", "--json", "--model", sample_model, *sources))]
    assert len(set(margins)) == len(mails) > 3
    assert margins == margins[: len(mails)] * 14


def test_an_unreadable_file_is_named_and_shows_in_the_exit_code(cli, sample_model, tmp_path):
    folder = write(tmp_path / "mail", {"1.gz": gzip.compress(message("a"))[:20], "2": message("b")})
    done = cli("score", "--json", "--model", sample_model, folder, code=3)
    assert [item["source"] for item in results(done)] == [f"{folder}/2"]
    assert f"could not read {folder}/1.gz" in done.err


def test_a_lone_pound_sign_on_standard_input_in_the_c_locale(cli, sample_model):
    done = cli(
        "score", "--json", "--model", sample_model, stdin=b"Win \xa3100", env={**os.environ, "LANG": "C"}
    )
    assert [item["source"] for item in results(done)] == ["-"]


def test_a_table_with_unknown_labels_trains_with_the_option_that_it_names(cli, tmp_path):
    paths = sorted(SAMPLES.rglob("*.eml"))
    rows = [
        {"raw": p.read_text(errors="replace"), "label": 1 if p.parent.name == "spam" else 2} for p in paths
    ]
    (tmp_path / "mail.jsonl").write_text("\n".join(map(json.dumps, rows)))
    train = ("train", tmp_path / "mail.jsonl", "--model", tmp_path / "new.model")
    assert "--spam-label" in cli(*train, code=2).err
    done = cli(*train, "--spam-label", "1")
    assert "labels in label; spam is 1" in done.out + done.err
