"""A home with schema 0003, its backup, and its linear model of features 2. Never remake them.

They were made from `corpora/samples`. The archive also holds `probes/`, which are variations on that mail,
and what each command printed for the home.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.homes import Scoring

HERE = Path(__file__).parent
USERS = {"site": (), "ann": ("ann@example.org",), "bob": ("bob@example.org",)}
MADE_AT = 1798913900


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    (folder := tmp_path / "stored").mkdir()
    subprocess.run(["tar", "-xJf", HERE / "schema_0003.txz"], cwd=folder, check=True)
    (folder / "corpora").symlink_to(ROOT / "corpora")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setattr(time, "time", lambda: MADE_AT)  # correspondents expire
    return folder


@pytest.fixture(params=["home", "backup"])
def opened(request, stored, home, cli):
    if request.param == "home":
        shutil.move(stored / "home", home)
    else:
        cli("import", HERE / "schema_0003.backup")


def assert_scores_as_before(active, stored, name, *users):
    for before in rows((stored / f"{name}.jsonl").read_text()):
        result = active.score((stored / before["source"]).read_bytes(), *users)
        assert (result.verdict, result.model) == (before["verdict"], before["model"]), before
        assert result.decided_by == before["decided_by"], before
        if before["decided_by"] == "model":
            assert result.margin == pytest.approx(before["margin"], abs=0.005)


def test_the_model_scores_as_it_did(stored, monkeypatch):
    monkeypatch.delenv("SPAMFILTER_HOME")
    active = Scoring(model=str(stored / "home" / "active.model"))
    assert active.model.neighbours and active.model.features.recipe.version == 2
    assert_scores_as_before(active, stored, "linear")


def test_every_user_gets_the_verdicts_that_they_got(opened, stored, cli):
    for _ in ("as stored", "upgraded"):
        for name, users in USERS.items():
            assert_scores_as_before(Scoring(), stored, name, *users)
        cli("models", "sync")


def test_every_list_is_whole(opened, stored, cli):
    for _ in ("as stored", "upgraded"):
        for name in ("history", "corrections", "rules", "models"):
            listed = cli(name, *["list"] * (name != "history"), "--json").out
            assert rows(listed) == rows((stored / f"{name}.jsonl").read_text())
        cli("models", "sync")


def test_what_a_rollback_set_aside_stays_out_of_the_next_fit(opened, cli):
    assert "4 messages stay out" in cli("train", "--force").out


def test_commands_that_only_read_leave_the_home_as_it_was(stored, home, cli, tmp_path):
    shutil.move(stored / "home", home)
    (home / "spool").write_text('\n{"correspondents": [[1, 2, 3]]}')
    before = {path: path.read_bytes() for path in home.iterdir()}
    assert "from an earlier release" in cli("status").out
    for command in (["history"], ["corrections", "list"], ["rules", "list"], ["export", tmp_path / "saved"]):
        cli(*command)
    assert {path: path.read_bytes() for path in home.iterdir()} == before
