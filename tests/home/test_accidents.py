"""Files that are damaged, missing or read-only, and commands that are killed."""

import gzip
import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamfilter.filter.files import HomeError
from spamfilter.labels import Label
from spamfilter.sources.item import Mail
from tests.conftest import COMMAND, require
from tests.homes import Admin, Scoring, copy_trained, message, words
from tests.running import wait_for

TAUGHT = [Mail("", message(words("ham", f"lesson {number}")), Label.SPAM) for number in range(4)]


@pytest.fixture
def taught(home):
    Admin(copy_trained(home)).learn_many(TAUGHT)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_any_damage_to_the_corrections_is_an_error_until_they_are_copied_again(taught, home, data):
    whole = (home / "corrections").read_bytes()
    place = data.draw(st.integers(0, len(whole) - 1))
    flipped = whole[:place] + bytes([whole[place] ^ 1 << data.draw(st.integers(0, 7))]) + whole[place + 1 :]
    (home / "corrections").write_bytes(data.draw(st.sampled_from([whole[:place], flipped])))
    with pytest.raises(HomeError, match="damaged"):
        Scoring()
    Admin().sync()
    assert (home / "corrections").read_bytes() == whole


@pytest.mark.parametrize("lose", [os.unlink, lambda path: os.truncate(path, 0)], ids=["missing", "emptied"])
def test_a_lost_database_does_not_take_the_corrections_with_it(home, cli, tmp_path, lose):
    cli("learn", "--spam", stdin=TAUGHT[0].raw)
    cli("export", tmp_path / "saved")
    lose(home / "mail.sqlite")
    for command in (["learn", "--ham"], ["rules", "allow", "a.test"], ["models", "sync"], ["status"]):
        assert "missing or empty" in cli(*command, stdin=TAUGHT[1].raw, code=2).err
    assert Scoring().score(TAUGHT[0].raw).learned
    cli("import", tmp_path / "saved")
    cli("learn", "--ham", stdin=TAUGHT[1].raw)
    assert Admin().in_force().corrections == 2


def test_a_read_only_home_can_be_looked_at(home, cli):
    require("unshare", root=True)
    if subprocess.run(["unshare", "-m", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    copy_trained(home)
    cli("learn", "--spam", stdin=TAUGHT[0].raw)

    def run(command):
        script = f'mount --bind -o ro "$0" "$0" && exec "$1" {command}'
        return subprocess.run(
            ["unshare", "-m", "sh", "-c", script, home, COMMAND], capture_output=True, text=True, input="Hi"
        )

    for command in ("status", "models list", "corrections list", "rules list", "history", "score"):
        assert (done := run(command)).returncode == 0, done.stderr
    assert (done := run("learn --ham")).returncode == 2 and "internal" not in done.stderr


def test_workers_die_with_a_parent_that_is_killed():
    code = (
        "import os, time; from spamfilter.parallel import map_in_order\n"
        "list(map_in_order(lambda _: print(os.getpid(), flush=True) or time.sleep(60), range(9), 2))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline()
        parent.kill()
        os.set_blocking(parent.stdout.fileno(), False)
        wait_for(lambda: parent.stdout.read() == b"", seconds=20)  # the pipe ends with its last writer


def test_a_table_that_expands_like_a_bomb_is_refused(cli, tmp_path):
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(b"label,text\n" + b"ham,a a a a a\n" * 2_000_000))
    assert "table expands past the limit" in cli("score", tmp_path / "table.csv.gz", code=None).err


@pytest.mark.parametrize("name", ["corrections", "rules", "correspondents"])
def test_a_deleted_file_is_a_fault_on_which_mail_passes(name, home, cli, tmp_path):
    (tmp_path / "sent.eml").write_bytes(b"From: ann@example.org\nTo: lee@a.test\nSubject: Hi\n\nHello\n")
    cli("train", "--sent", tmp_path / "sent.eml")
    cli("rules", "allow", "lee@a.test")
    running, raw = Scoring(), message("Hello", "lee@a.test")
    (home / name).unlink()
    running.refresh()
    assert name in running.problem and running.score(raw).decided_by == "rule"
    assert "X-Spamfilter-Verdict: unscanned" in cli("filter", stdin=raw).out
    cli("models", "sync")
    assert Scoring().score(raw).decided_by == "rule"
