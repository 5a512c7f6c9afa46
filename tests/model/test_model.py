import numpy as np
import pytest

from spamfilter import Label, Model, Verdict
from spamfilter.errors import ModelError
from spamfilter.model import container, explain
from spamfilter.model.model import STARTER_PATH
from spamfilter.model.overrules import Overrule, overruled
from tests.building import html
from tests.conftest import SAMPLES

SPAM = (SAMPLES / "spam" / "phishing-link-names-another-host.eml").read_bytes()


@pytest.fixture
def model(sample_model):
    return Model.load(sample_model)


def test_the_file_holds_no_message_text_or_names(sample_model):
    data = sample_model.read_bytes().lower()
    assert not any(word in data for word in (b"verify", b"meeting", b"example", b".eml"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:],
        lambda data: b"\x80\x04" + data,
        lambda data: container.pack({}, {}),
    ],
)
def test_a_damaged_model_is_an_error(sample_model, damage):
    with pytest.raises(ModelError, match="damaged"):
        Model.from_bytes(damage(sample_model.read_bytes()))


def test_a_later_format_says_to_upgrade(sample_model):
    data = sample_model.read_bytes()
    with pytest.raises(ModelError, match="upgrade"):
        Model.from_bytes(data[:8] + b"\x63" + data[9:])


def test_saving_keeps_the_mode_and_leaves_no_draft(model, tmp_path):
    path = tmp_path / "a.model"
    path.touch()
    path.chmod(0o640)
    model.save(path)
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o640, [path])
    assert Model.load(path).score(SPAM) == model.score(SPAM)


def test_points_reach_five_exactly_for_spam(model):
    threshold = model.thresholds.spam
    for margin in [*np.linspace(-50, 50, 999), threshold, np.nextafter(threshold, 9), threshold - 1e-9]:
        assert (model.points(margin) >= 5) == (model.result(margin).verdict is Verdict.SPAM)
        assert -5 <= model.points(margin) < 10


def test_all_the_reasons_add_up_to_the_margin(model, monkeypatch):
    monkeypatch.setattr(explain, "MAX_REASONS", 10**6)
    result = model.score(SPAM, explain=True)
    assert sum(reason.weight for reason in result.reasons) + model.scorer.bias == pytest.approx(
        result.margin, abs=1e-4
    )
    words = [reason.feature[5:] for reason in result.reasons if reason.feature.startswith("word:")]
    assert words and all(word.encode() in SPAM.lower() for word in words[:5])


@pytest.mark.parametrize("row", Overrule, ids=lambda row: row.name)
def test_an_overrule_moves_the_points_with_the_verdict_and_never_the_margin(row, model):
    for margin in np.linspace(-3, 3, 25):
        before = model.result(margin)
        after = overruled(before, [row])
        assert after.verdict is (row.into if before.verdict in row.turns else before.verdict)
        assert (after.points > 5) == (after.verdict is Verdict.SPAM) and -5 <= after.points < 10
        assert (after.margin, after.probability) == (margin, before.probability)


def test_no_doubt_makes_spam_of_mail_that_a_later_row_spares(model):
    sparing = (Overrule.SENDER_RESCUED, Overrule.CORRESPONDENT, Overrule.REPLY, Overrule.ALLOWED)
    doubts = [row for row in Overrule if row.restraint and row.into is Verdict.SPAM]
    for row in sparing:
        for margin in (-2, 0, 2):
            assert overruled(model.result(margin), [row, *doubts]).verdict is not Verdict.SPAM


def test_a_message_read_only_in_part_is_never_called_ham(model):
    text = "The agenda for the team meeting on Thursday, thanks. "
    assert model.score(html(text)).verdict is Verdict.HAM
    assert model.score(html(text * 50_000)).verdict is Verdict.UNSURE


def test_the_starter_is_small_and_loses_no_sample_ham():
    starter = Model.load(STARTER_PATH)
    verdicts = {
        label: [starter.score(path.read_bytes()).verdict for path in (SAMPLES / label).iterdir()]
        for label in Label
    }
    assert len(starter.to_bytes()) < 2_000_000 and starter.own_ham == 0
    assert Verdict.SPAM not in verdicts[Label.HAM]
    assert Verdict.SPAM in verdicts[Label.SPAM]
