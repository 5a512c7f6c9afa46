"""Which messages a correction decides."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from spamfilter.errors import SourceError
from spamfilter.labels import Label
from spamfilter.model.model import Thresholds
from spamfilter.model.overrules import Overrule
from spamfilter.sources.item import Mail
from tests.homes import OTHER, Admin, Scoring, copy_trained, mails, message, train, words

TEXT = words("notice", 1, count=120)
ORIGINAL, COPY = message(f"Dear Ann {TEXT}"), message(f"Dear Bob {TEXT}")

both_labels = pytest.mark.parametrize("label", Label)


def forced(raw):
    result = Scoring().score(raw)
    return result.verdict if result.learned else None


def is_nudged(raw):
    """Whether a correction moves a verdict that is the other way."""
    active = Scoring()
    nudges = []
    for cut in (-9, 9):
        active.model = replace(active.model, thresholds=Thresholds(cut - 1, cut))
        nudges.append(active.score(raw).restraint == Overrule.COPY_OF_A_REPORT.restraint)
    return any(nudges)


@both_labels
def test_a_model_that_is_sure_is_overruled_at_once(label, home):
    active = Scoring(copy_trained(home))
    raw = message(words(OTHER[label], "unseen"))
    assert active.score(raw).verdict == OTHER[label]
    Admin().learn(raw, label)
    active.refresh()
    result = active.score(raw)
    assert result.verdict == label and (result.points >= 5) == (label == Label.SPAM)


def test_a_message_is_the_same_whatever_its_route():
    delivered = (b"Return-Path: <a@b.example>\nX-Spam-Flag: NO\n" + ORIGINAL).replace(b"\n", b"\r\n")
    admin = Admin()
    assert admin.learn(ORIGINAL, Label.SPAM) and not admin.learn(delivered, Label.SPAM)
    assert forced(delivered) == "spam"
    assert admin.learn(delivered, None) and forced(ORIGINAL) is None


@both_labels
def test_a_near_copy_follows_only_with_the_same_sender_and_links(label):
    Admin().learn(ORIGINAL, label)
    assert is_nudged(COPY) and is_nudged(message(f"Dear Bob {TEXT}", sender="other@shop.example"))
    assert not is_nudged(message(f"Dear Ann {TEXT}", sender="news@shop-secure.example"))
    assert not is_nudged(message(f"Dear Ann {TEXT}", link="shop-secure.example"))
    assert not is_nudged(message(f"Dear Ann {TEXT} https://elsewhere.example/"))


def test_a_clone_of_ham_with_an_attachment_gets_no_pass():
    Admin().learn(ORIGINAL, Label.HAM)
    head, body = COPY.split(b"\n\n")
    mixed = head + b"\nContent-Type: multipart/mixed; boundary=x\n\n--x\n\n" + body
    assert is_nudged(mixed + b"--x--\n")
    assert not is_nudged(mixed + b"--x\nContent-Type: application/zip; name=bill.zip\n\nUEsD\n--x--\n")


def test_a_shared_message_id_or_footer_is_not_enough():
    def with_footer(seed):
        return message(
            words("ham", seed, 8) + "\n" + words("footer", 0, 200), headers="Message-ID: <same@x>\n"
        )

    Admin().learn(with_footer(1), Label.SPAM)
    assert forced(with_footer(1)) == "spam" and Scoring().score(with_footer(2)).verdict != "spam"


def test_mail_without_text_has_no_near_copies():
    def scan(body):
        return b"From: a@b.example\nContent-Type: application/pdf\n\n" + body

    Admin().learn(scan(b"one"), Label.SPAM)
    assert forced(scan(b"one")) == "spam" and not is_nudged(scan(b"two"))


def test_a_copy_of_both_a_report_and_a_rescue_is_never_spam(home):
    admin, text = Admin(copy_trained(home)), words("spam", "notice", 120)
    for name, label in (("Ann", Label.HAM), ("Bob", Label.SPAM), ("Cy", Label.SPAM), ("Di", Label.SPAM)):
        admin.learn(message(f"Dear {name} {text}"), label)
    assert Scoring().score(message(f"Dear Ed {text}")).verdict == "unsure"


def test_a_report_sways_its_copies_only_until_the_model_has_learned_it(home):
    Admin(copy_trained(home)).learn(ORIGINAL, Label.SPAM)
    assert is_nudged(COPY)
    train(home, [Mail("real", message(f"Dear Cy {TEXT}"), Label.HAM)])
    assert forced(ORIGINAL) == "spam" and Scoring().score(COPY).verdict != "spam"
    active = Scoring()
    active.model = replace(active.model, thresholds=Thresholds(8, 9))
    assert active.score(COPY).verdict == "ham"


def test_a_correction_outlasts_training_on_the_folder_that_still_holds_the_message(home):
    inbox = mails(ham=60)
    Admin(copy_trained(home)).learn(inbox[0].raw, Label.SPAM)
    trained = train(home, inbox)
    assert "1 left as `learn` had labelled them" in trained.notes[0]
    assert trained.corpus.is_spam.sum() == 61 and forced(inbox[0].raw) == "spam"


def test_an_empty_message_is_refused(home):
    with pytest.raises(SourceError, match="empty"):
        Admin().learn(b"\r\n", Label.SPAM)
    assert not home.exists()


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(min_size=1).filter(bytes.strip), st.sampled_from(Label))
def test_any_bytes_can_be_learned(raw, label):
    Admin().learn(raw, label)
    assert forced(raw) == label
