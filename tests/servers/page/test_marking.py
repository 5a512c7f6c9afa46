import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamfilter.mail.message import compose
from spamfilter.mail.parse import parse
from spamfilter.model.model import Model
from spamfilter.model.result import Reason
from spamfilter.model.vectorise import FeatureOptions
from spamfilter.servers.page.checking import mark
from tests.conftest import SAMPLES


def marked(raw, *features):
    sections = mark(parse(raw), tuple(Reason(feature, 1.0) for feature in features), FeatureOptions())
    return [piece.text for lines in sections.values() for line in lines for piece in line if piece.weight]


@pytest.mark.parametrize("word", ["PRIZE", "prіze", "ｐｒｉｚｅ", "pri\u200bze"])
def test_a_word_is_marked_as_it_was_written(word):
    assert marked(compose(f"Your “{word}”, no surprize."), "word:prize") == [word]


def test_unspaced_text_is_marked_by_character():
    assert marked(compose("恭喜中奖了"), "word:奖") == ["奖"]


def test_only_the_link_and_the_header_that_weighed_are_marked():
    raw = b"From: a@bad.test\nSubject: hello there\n\nhttps://www.bad.test/x https://good.test/bad"
    expected = ["a@bad.test", "hello", "www.bad.test/x"]
    assert marked(raw, "link:*.bad.test", "from:bad.test", "subject:hello") == expected


def test_every_word_among_a_models_reasons_is_found_in_the_text(sample_model):
    model = Model.load(sample_model)
    for path in SAMPLES.glob("*/*.eml"):
        raw = path.read_bytes()
        words = [
            feature for feature, _ in model.score(raw, explain=True).reasons if feature.startswith("word:")
        ]
        assert [word for word in words[:3] if not marked(raw, word)] == [], path.name


@given(st.text(min_size=1))
def test_the_pieces_join_to_the_text(text):
    (pieces,) = mark(parse(b"")._replace(subject=text), (), FeatureOptions())["Subject"]
    assert "".join(piece.text for piece in pieces) == text
