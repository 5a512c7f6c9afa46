import json
import os
import pty
import shutil
import subprocess

import pytest

from spamfilter import Model, Target
from spamfilter.model.recipe import RECIPE
from tests.conftest import COMMAND, SAMPLES


def test_training_says_what_to_expect_and_activates(cli):
    out = cli("train", SAMPLES, SAMPLES).out
    for phrase in (
        "Using 40 ham and 40 spam",
        "Ham lost",
        "at most 7.2%",
        "Spam caught",
        "Unsure",
        "2,955 more ham",
    ):
        assert phrase in out
    model = json.loads(cli("score", "--json", "--text", "hello").out)["model"]
    assert f"Model {model} " in out
    assert f"Model {model} " not in cli("tune", "--max-ham-loss", "8%").out
    assert model not in cli("score", "--json", "--text", "hello").out


def test_a_model_file_records_its_options_and_touches_no_home(cli, home, tmp_path):
    path = tmp_path / "a.model"
    options = "--classifier logistic --param C=5 --tokens words"
    options += " --weighting tfidf --stem English --min-precision 99%"
    cli("train", "--ham", SAMPLES / "ham", "--spam", SAMPLES / "spam", "--model", path, *options.split())
    model = Model.load(path)
    assert model.settings == (
        "logistic",
        {"C": 5},
        ("words", "tfidf", "english", 20, RECIPE),
        Target(min_precision=0.99),
    )
    assert model.score(b"claiming prizes").margin == model.score(b"claims prize").margin
    assert not home.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--spam", SAMPLES / "spam"], "20 more ham"),
        (["missing"], "missing"),
        ([SAMPLES, "--max-ham-loss", "0.1"], "write 0.1%"),
        ([SAMPLES, "--min-precision", "high"], "not a share"),
        ([SAMPLES, "--stem", "klingon"], "english"),
        ([SAMPLES, "--param", "C=-1"], "'C'"),
    ],
)
def test_bad_input_gets_one_line_and_the_model_stays(cli, sample_model, tmp_path, arguments, cause):
    path = shutil.copy(sample_model, tmp_path)
    done = cli("train", "--model", path, *arguments, code=2)
    assert cause in done.err and len(done.err.splitlines()) == 1
    assert Model.load(path).id == Model.load(sample_model).id


@pytest.mark.parametrize(
    ("name", "cause"),
    [("inbox", "not a model"), (".", "not a model"), ("no/a.model", "folder"), ("inbox/a.model", "folder")],
)
def test_a_wrong_model_path_is_refused_before_the_work(cli, tmp_path, name, cause):
    mail = b"From a@example.org Thu Jan  1 00:00:00 2026\nSubject: hello\n\nDo keep this\n"
    (tmp_path / "inbox").write_bytes(mail)
    done = cli("train", SAMPLES, "--model", tmp_path / name, code=2)
    assert cause in done.err and not done.out
    assert (tmp_path / "inbox").read_bytes() == mail


@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_an_empty_file_or_a_damaged_model_is_replaced(cli, sample_model, tmp_path, kept_bytes):
    path = tmp_path / "a.model"
    path.write_bytes(sample_model.read_bytes()[:kept_bytes])
    cli("train", SAMPLES, "--model", path)
    assert Model.load(path).own_ham == 40


def test_too_little_mail_still_gets_its_account(cli, tmp_path):
    spam = fresh_spam(tmp_path)
    (spam / ".DS_Store").write_bytes(b"\0")
    done = cli("train", "--spam", spam, "--ham", spam / "0", code=2)
    assert "20 more ham" in done.err
    for phrase in ("Read 25 spam", "Skipped 1", "both ham and spam, so left out: 1"):
        assert phrase in done.out


def test_a_failed_first_training_leaves_neither_mail_nor_options(cli):
    cli("train", SAMPLES, "--param", "C=-1", code=2)
    assert "holds no mail yet" in cli("train", code=2).err
    cli("train", SAMPLES)


def test_a_home_that_cannot_be_written_is_named(cli, home):
    home.write_text("a file")
    assert f"the home {home} is not a folder" in cli("train", SAMPLES, code=2).err


def test_training_outlasts_the_reader_of_its_output(home):
    gone, pipe = os.pipe()
    os.close(gone)
    subprocess.run([COMMAND, "train", SAMPLES], stdout=pipe)
    os.close(pipe)
    assert Model.load(home / "active.model").own_ham == 40


@pytest.mark.parametrize("command", ["train", "tune", "evaluate", "compare"])
def test_a_wildcard_after_a_label_is_refused(cli, home, command):
    assert "takes one source" in cli(command, "--ham", *(SAMPLES / "spam").iterdir(), code=2).err
    assert not home.exists()


def test_tuning_uses_only_mail_that_the_model_has_not_seen(cli, sample_model, tmp_path):
    path = shutil.copy(sample_model, tmp_path)
    assert "flatter" in cli("tune", SAMPLES, "--model", path, code=2).out
    cli("tune", "--ham", SAMPLES.parent / "starter-ham", "--spam", fresh_spam(tmp_path), "--model", path)
    before, after = Model.load(sample_model), Model.load(path)
    assert after.own_ham > 300 and after.calibration != before.calibration
    assert after.score(b"hello").margin == before.score(b"hello").margin


def fresh_spam(folder):
    (folder / "spam").mkdir()
    for number in range(25):
        (folder / "spam" / str(number)).write_text(f"Subject: prize {number}\n\nClaim your prize now")
    return folder / "spam"


def test_progress_shows_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run(
        [COMMAND, "train", SAMPLES, "--model", tmp_path / "m"], stderr=theirs, stdout=subprocess.PIPE
    )
    assert b"Fitted" in os.read(ours, 4096)
