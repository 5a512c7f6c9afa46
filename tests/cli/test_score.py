import csv
import json
import os
import pty
import subprocess
import sys

import pytest

from tests.conftest import COMMAND, SAMPLES

SPAM = SAMPLES / "spam" / "phishing-link-names-another-host.eml"
HAM = SAMPLES / "ham" / "work-budget-attachment.eml"


def test_the_starter_scores_says_so_and_creates_nothing(cli, home):
    done = cli("score", SAMPLES)
    assert len(done.out.splitlines()) == 80
    assert "starter" in done.err and "spamfilter train" in done.err
    assert not home.exists()


def test_json_from_a_file_and_from_standard_input(cli, sample_model):
    from_file = json.loads(cli("score", "--json", "--explain", "--model", sample_model, SPAM).out)
    piped = json.loads(cli("score", "--json", "--model", sample_model, stdin=SPAM.read_bytes()).out)
    assert " ".join(from_file) == "source verdict margin probability points model decided_by reasons"
    assert (from_file["source"], from_file["verdict"], from_file["margin"]) == (
        str(SPAM),
        "spam",
        piped["margin"],
    )


def test_check_exits_1_for_spam_only(cli, sample_model):
    assert cli("score", "--check", "--model", sample_model, HAM, code=0).out.startswith("ham")
    assert cli("score", "--check", "--model", sample_model, HAM, SPAM, code=1).out.count("\n") == 2


@pytest.mark.parametrize(
    "arguments",
    [["missing.eml"], ["--model", HAM, HAM], ["--model", "missing", HAM], ["--jobs", "0"], ["--bad"]],
)
def test_a_fault_is_one_line_and_never_looks_like_a_verdict(cli, arguments):
    done = cli("score", "--check", *arguments, code=2)
    assert not done.out and len(done.err.splitlines()) == 1


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert "'score'" in cli("scor", code=2).err


def test_a_terminal_is_not_waited_on():
    _, terminal = pty.openpty()
    done = subprocess.run([COMMAND, "score"], stdin=terminal, capture_output=True, timeout=30)
    assert done.returncode == 2 and b"--text" in done.stderr


def test_an_undeclared_byte_under_the_c_locale(cli):
    done = cli("score", "--json", stdin=b"Only \xa35 today", env={**os.environ, "LANG": "C", "LC_ALL": "C"})
    assert json.loads(done.out)["verdict"] in ("ham", "unsure", "spam")


def test_names_do_not_reach_the_terminal_as_control_codes(cli, tmp_path):
    path = tmp_path / os.fsdecode(b"a\x1b[2J\n\xff.eml")
    path.write_bytes(HAM.read_bytes())
    out = cli("score", path).out
    assert "\x1b" not in out and out.count("\n") == 1


def test_a_large_batch_keeps_its_order_on_several_cores(cli, tmp_path):
    for number in range(700):
        (tmp_path / f"{number}.eml").write_text(f"Subject: offer {number}\n\nmeeting {number}")
    assert (
        cli("score", "--json", "--jobs", 2, tmp_path).out == cli("score", "--json", "--jobs", 1, tmp_path).out
    )


@pytest.mark.parametrize("command", ["score", "filter"])
def test_scoring_imports_nothing_heavy(sample_model, command):
    arguments = [sys.executable, "-X", "importtime", COMMAND, command, "--model", sample_model]
    log = subprocess.run(arguments, input=SPAM.read_bytes(), capture_output=True, check=True).stderr.decode()
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "scipy", "pandas", "nltk", "flask", "sqlalchemy"}


def test_csv_cells_stay_text_in_a_spreadsheet(cli, tmp_path):
    names = ["+1.eml", '=cmd,"a".eml', "@x.eml", "a;=b\n.eml"]
    for name in names:
        (tmp_path / name).write_text("Subject: Lunch\n\nShall we meet at noon?")
    rows = list(csv.DictReader(cli("score", "--csv", "--explain", *names, cwd=tmp_path).out.splitlines()))
    assert [row["source"] for row in rows] == ["'+1.eml", '\'=cmd,"a".eml', "'@x.eml", "a;'=b\\n.eml"]
    assert {(row["verdict"], row["decided_by"]) for row in rows} == {("ham", "model")}
    assert float(rows[0]["margin"]) < 0 and "word:" in rows[0]["reasons"]
