"""What each release stored opens whole.

Each archive was made by its release from `corpora/samples`: a linear model, an estimator model, a home with
corrections and history, and what `score --json` and `models list --json` printed for them. Never remake one.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from spamfilter.filter import corrections_file
from spamfilter.filter.files import Home
from spamfilter.home.retraining import refit
from spamfilter.mail.identity import id_of
from spamfilter.model.recipe import RECIPE
from tests.conftest import ROOT
from tests.homes import Admin, Scoring, database

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
assert ARCHIVES


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path, home):
    with tarfile.open(request.param) as archive:
        for member in archive:
            if member.isfile():
                path = tmp_path / "stored" / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())
    shutil.move(tmp_path / "stored" / "home", home)
    return tmp_path / "stored"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def scored(cli, *options):
    return rows(cli("score", "--json", "corpora/samples", *options, cwd=ROOT).out)


def corrections(results):
    return {result["source"]: result["verdict"] for result in results if result.get("learned")}


def assert_same(results, path):
    before = rows(path.read_text())
    for field in ("source", "verdict", "model"):
        assert [result[field] for result in results] == [result[field] for result in before]
    for result, earlier in zip(results, before, strict=True):
        if not earlier.get("learned"):  # that release made up the margin of a correction
            assert result["margin"] == pytest.approx(earlier["margin"], abs=0.005)  # later signs


@pytest.mark.parametrize("kind", ["linear", "estimator"])
def test_a_model_scores_as_it_did(kind, stored, cli, monkeypatch):
    monkeypatch.delenv("SPAMFILTER_HOME")
    assert_same(scored(cli, "--model", stored / f"{kind}.model"), stored / f"{kind}.jsonl")


def test_a_home_scores_at_once_and_is_not_written_to(stored, cli, home):
    files = {path: path.read_bytes() for path in home.iterdir()}
    assert_same(scored(cli), stored / "home.jsonl")
    assert {path: path.read_bytes() for path in home.iterdir()} == files


def test_a_home_keeps_its_history_and_knows_its_mail(stored, cli):
    assert rows(cli("models", "list", "--json").out) == rows((stored / "history.jsonl").read_text())
    kept = list(Admin().mail())
    assert len(kept) == 77 and all(mail.id == id_of(mail.raw) for mail in kept)


def test_every_correction_outlasts_a_refit_and_each_rollback(stored, cli):
    taught = corrections(rows((stored / "home.jsonl").read_text()))
    history = [version["id"] for version in rows((stored / "history.jsonl").read_text())]
    assert len(taught) == 7
    cli("train")
    results = scored(cli)
    assert results[0]["model"] not in history and corrections(results) == taught
    for model in history:
        cli("models", "rollback", model)
        results = scored(cli)
        assert results[0]["model"] == model and corrections(results) == taught


def test_a_home_refits_itself_once(stored, cli):
    assert "refitted on 77" in refit(database())
    assert (
        Scoring().model.features.recipe.version
        == corrections_file.read(Home(database().config.home))[1]
        == RECIPE.version
    )
    assert refit(database()) is None


def test_corrections_hold_under_a_reader_that_takes_other_fingerprints(stored, monkeypatch):
    taught = corrections(rows((stored / "home.jsonl").read_text()))
    monkeypatch.setattr("spamfilter.filter.corrections._key", lambda text: len(text))
    for _ in ("as stored", "taken again"):
        results = {source: Scoring().score((ROOT / source).read_bytes()) for source in taught}
        assert {source: result.verdict for source, result in results.items() if result.learned} == taught
        Admin().sync()


def test_tuning_does_not_make_an_old_model_less_careful(stored, cli):
    path = stored / "linear.model"
    before = Scoring(model=str(path)).model.thresholds
    cli("tune", "--model", path)
    after = Scoring(model=str(path)).model.thresholds
    assert after.unsure == pytest.approx(before.unsure) and after.spam >= before.spam
