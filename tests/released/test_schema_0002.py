"""A home with schema 0002 and its backup, made from `corpora/samples`. Never remake it."""

import shutil
import subprocess
from pathlib import Path

import pytest

from spamfilter.home import people
from tests.conftest import SAMPLES
from tests.homes import Admin, Scoring, message, train

ANN = "ann@example.org"


@pytest.mark.parametrize("form", ["home", "backup"])
def test_it_opens_whole_and_is_fitted_again(form, tmp_path, home, cli):
    (stored := tmp_path / "stored").mkdir()
    subprocess.run(["tar", "-xJf", Path(__file__).with_name("schema_0002.txz")], cwd=stored, check=True)
    if form == "home":
        shutil.move(stored / "home", home)
    else:
        cli("import", stored / "saved")
    for _ in ("as stored", "fitted again"):
        active = Scoring()
        assert active.score((SAMPLES / "ham" / "newsletter-library.eml").read_bytes(), ANN).learned
        assert active.score((SAMPLES / "spam" / "casino-bonus.eml").read_bytes()).verdict == "ham"
        assert active.score(message("Hello", "a@offers.example"), ANN).rule == "block @offers.example"
        assert active.model.settings.classifier == "decision-tree" and active.correspondents
        assert len(train(home, force=True).corpus) == 80
    assert len(Admin().rules()) == 2 and Admin().database.read(people.count_correspondents) == 1
