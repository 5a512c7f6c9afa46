import json
import stat

import pytest

from tests.conftest import SAMPLES


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_the_table_names_lost_ham_and_warns_of_training_mail(cli, sample_model, home, tmp_path):
    mislabelled, report = SAMPLES / "spam" / "advance-fee-lottery.eml", tmp_path / "report.html"
    out = cli("evaluate", "--model", sample_model, SAMPLES, "--ham", mislabelled, "--report", report).out
    assert "fitted on 81 of these 81" in out
    assert "95% interval" in out
    lost, doubted = out.split("Lost ham: 1\n")[1].split("Likely mislabelled: 1\n")
    assert mislabelled.name in lost and mislabelled.name in doubted
    assert mislabelled.name in report.read_text()
    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    assert not home.exists()


def test_one_class_gives_null_for_what_needs_the_other(cli, sample_model):
    figures = strict_json(cli("evaluate", "--model", sample_model, "--json", "--ham", SAMPLES / "ham").out)
    assert (figures["ham"], figures["spam"], figures["false_positive_rate"]) == (40, 0, 0)
    assert figures["false_positive_high"] == pytest.approx(1 - 0.025 ** (1 / 40))
    assert figures["recall"] is figures["roc_auc"] is None


def test_corrections_play_no_part(cli, sample_model, home):
    spam = SAMPLES / "spam" / "advance-fee-lottery.eml"
    cli("learn", "--ham", spam)
    figures = strict_json(
        cli("evaluate", "--home", home, "--model", sample_model, "--json", "--ham", spam).out
    )
    assert [mistake["source"] for mistake in figures["lost_ham"]] == [str(spam)]


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        ([], "name the mail"),
        ([SAMPLES, "--report", "inbox.mbox"], "does not end in .html"),
        ([SAMPLES, "--report", "nowhere/report.html"], "folder"),
    ],
)
def test_a_wrong_call_is_refused_in_one_line(cli, tmp_path, arguments, why):
    (line,) = cli("evaluate", *arguments, code=2, cwd=tmp_path).err.splitlines()
    assert why in line
