import os
import shutil
import threading

import pytest

from spamfilter import Model
from spamfilter.errors import ModelError
from spamfilter.filter.files import HomeError
from spamfilter.labels import Label
from tests.homes import Admin, Scoring, copy_trained, message, words

HAM = message(words("ham", "unseen"))


def test_without_a_home_the_starter_scores_and_nothing_is_created(home):
    active = Scoring()
    active.refresh()
    assert active.score(HAM).model == active.model.id and active.model.is_starter
    assert active.problem is None and not home.exists()


def test_a_first_model_is_picked_up(home):
    active = Scoring()
    copy_trained(home)
    active.refresh()
    assert not active.model.is_starter and active.path == str(home / "active.model")


def test_a_home_that_cannot_be_read_is_not_an_empty_one(home):
    active = Scoring()
    home.write_text("not a folder")
    active.refresh()
    assert str(home) in active.problem
    with pytest.raises(HomeError, match="cannot read"):
        Scoring()


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: os.truncate(path, 1000)])
def test_a_spoilt_model_leaves_the_old_one_serving(home, spoil):
    active = Scoring(copy_trained(home))
    before = active.score(HAM)
    spoil(home / "active.model")
    for _ in range(2):
        active.refresh()
        assert "active.model" in active.problem and active.score(HAM) == before
    Admin().sync()
    active.refresh()
    assert active.problem is None


def test_a_truncated_model_is_an_error_at_the_start_unless_there_is_a_spare(home):
    copy_trained(home)
    spare = Model.load(home / "active.model")
    os.truncate(home / "active.model", 1000)
    with pytest.raises(ModelError):
        Scoring()
    active = Scoring(spare=spare)
    assert "active.model" in active.problem and active.score(HAM).verdict == "ham"
    Admin().sync()
    active.refresh()
    assert active.problem is None


def test_a_swap_during_scoring_gives_one_model_or_the_other(home):
    active, admin = Scoring(copy_trained(home)), Admin()
    own = active.model.id
    swapper = threading.Thread(target=lambda: [admin.rollback(name) for name in ("starter", own) * 2])
    swapper.start()
    while swapper.is_alive():
        active.refresh()
        assert active.problem is None and active.score(HAM).verdict != "spam"


def test_a_model_file_takes_corrections_only_from_a_named_home(home, tmp_path, monkeypatch):
    Admin(copy_trained(home)).learn(HAM, Label.SPAM)
    path = str(shutil.copy(home / "active.model", tmp_path))
    monkeypatch.delenv("SPAMFILTER_HOME")
    assert Scoring(None, path).score(HAM).verdict == "ham"
    assert Scoring(str(home), path).score(HAM).verdict == "spam"
