"""The files in a home: who may read them, and what survives in them."""

import os
import stat
import subprocess
import sys

import pytest

from spamfilter.filter import corrections_file
from spamfilter.filter.files import Home, HomeError
from spamfilter.labels import Label
from tests.conftest import ROOT, require
from tests.homes import Admin, Scoring, copy_trained, database, mails, message, train, words

RAW = message(words("ham", "lesson"))


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_home_is_private(home):
    admin = Admin()
    admin.learn(RAW, Label.HAM)
    train(home, mails(40, 40))
    assert mode(home) == 0o700
    assert {mode(path) for path in home.iterdir()} == {0o600}


def test_an_admins_modes_survive_and_pass_to_the_first_model(home):
    Admin().learn(RAW, Label.HAM)
    home.chmod(0o750)
    (home / "corrections").chmod(0o640)
    Admin().learn(RAW, None)
    Admin().learn(RAW, Label.HAM)
    train(home, mails(40, 40))
    assert mode(home / "active.model") == 0o640
    (home / "active.model").chmod(0o644)
    Admin().rollback()
    names = (".", "corrections", "active.model", "mail.sqlite")
    assert [mode(home / name) for name in names] == [0o750, 0o640, 0o644, 0o600]


def test_what_root_writes_belongs_to_the_homes_owner(home):
    require(root=True)
    home.mkdir()
    os.chown(home, 1234, 1234)
    admin = Admin()
    admin.learn(RAW, Label.HAM)
    train(home, mails(40, 40))
    assert {path.stat().st_uid for path in home.iterdir()} == {1234}


def test_forgetting_leaves_no_trace_even_beside_a_server(home):
    copy_trained(home)
    server, secret = Admin(), message("xyzzy-private " * 2000)
    server.learn(secret, Label.SPAM, source="xyzzy.eml")
    server.learn(secret, Label.HAM)
    server.learn(RAW, Label.HAM)

    def traces():
        # Closing a file in this process would drop SQLite's locks on it.
        return subprocess.run(["grep", "-rl", "xyzzy", home], capture_output=True).stdout

    assert traces()
    Admin().learn(secret, None)
    assert not traces()
    assert len(corrections_file.read(Home(database().config.home))[0]) == 1


def test_attachment_bodies_are_not_kept():
    raw = (
        b"From: a@b.example\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\nSee the file\n"
        b"--x\nContent-Type: application/pdf\nContent-Transfer-Encoding: base64\n\nc2VjcmV0cGxhbnM=\n--x--\n"
    )
    admin = Admin()
    admin.learn(raw, Label.SPAM)
    (kept,) = admin.mail()
    assert b"See the file" in kept.raw and b"c2VjcmV0" not in kept.raw
    assert Scoring().score(raw).learned


def test_a_torn_record_is_ignored_and_then_overwritten(home):
    first, second = mails(1, 1)
    Admin().learn(first.raw, first.label)
    with open(home / "corrections", "ab") as file:
        file.write(b"\xff" * 11)
    assert Scoring().score(first.raw).learned
    Admin().learn(second.raw, second.label)
    assert Scoring().score(first.raw).learned and Scoring().score(second.raw).learned


def test_damaged_files_are_an_error_until_they_are_copied_again(home):
    copy_trained(home)
    admin = Admin()
    admin.learn(RAW, Label.SPAM)
    before = Scoring().score(RAW)
    (home / "corrections").write_bytes(b"junk")
    with pytest.raises(HomeError, match="damaged"):
        Scoring()
    (home / "active.model").write_bytes(b"junk")
    (home / ".active.model.left-by-a-crash.tmp").touch()
    admin.sync()
    assert Scoring().score(RAW) == before
    assert not list(home.glob("*.tmp"))


def test_kills_two_writers_and_a_full_disk_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from crash_test import Trial

    trial = Trial(tmp_path)
    trial.kills(3)
    trial.two_writers(2)
    trial.size_limits([4096])
    assert trial.acknowledged and trial.tally["train refused under a file size limit"]


@pytest.mark.parametrize(
    ("work", "unwanted"),
    [
        (
            "import spamfilter; assert spamfilter.decide(raw).result.learned",
            "sqlalchemy",
        ),
        (
            "from spamfilter.cli.learn import *; from spamfilter.config import load_config; "
            "teaching.learn(Database(load_config()), [Mail('', raw, Label.HAM)])",
            "alembic",
        ),
    ],
)
def test_heavy_libraries_are_left_alone(work, unwanted):
    Admin().learn(RAW, Label.SPAM)
    script = f"import sys; raw = {RAW!r}; {work}; assert not {{{unwanted!r}, 'scipy'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
