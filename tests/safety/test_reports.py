"""What one correction may do to other mail."""

import pytest

from spamfilter import Label, Model, Verdict
from spamfilter.model.overrules import Overrule
from spamfilter.sources.item import Mail
from tests.homes import Admin, Scoring, mails, message, train, words

TEMPLATE = words("notice", 1, 120)
REAL = message(f"{TEMPLATE} call 0345 555 0100")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("reports") / "home"
    return train(home, mails(300, 100)).model


@pytest.fixture
def admin(home, trained):
    home.mkdir()
    trained.save(home / "active.model")
    return Admin()


def judged(raw):
    return Scoring(reject_at=5).decide(raw)


def refit(home):
    train(home, mails(300, 100))
    return Scoring().model


def leaning(model, seed):
    """A text that the model finds rather like spam, but does not call so."""
    texts = (f"{words('pitch', seed, 100)} {words('spam', seed, count)}" for count in range(200))
    band = (model.thresholds.leaning + 0.05, model.thresholds.spam - 0.05)
    return next(text for text in texts if band[0] < model.score(message(text)).margin < band[1])


@pytest.mark.parametrize(
    "forged",
    [
        message(f"{TEMPLATE} call 0800 555 0199"),
        message(f"{TEMPLATE} {words('spam', 'pitch', 10)}"),
        message(TEMPLATE, "news@shop-secure.example", "shop-secure.example"),
    ],
    ids=["another number", "a pitch in a form", "another domain"],
)
def test_one_report_does_not_condemn_a_template(forged, admin, home):
    admin.learn(forged, Label.SPAM)
    assert judged(REAL).result.verdict is not Verdict.SPAM
    refit(home)
    assert judged(REAL).result.verdict is not Verdict.SPAM and judged(forged).reject


def test_nor_does_one_message_in_a_training_folder(home):
    forged = Mail("", message(f"{TEMPLATE} call 0800 555 0199"), Label.SPAM)
    model = Model.from_bytes(train(home, [*mails(300, 100), forged]).model.to_bytes())
    result = model.score(REAL)
    assert result.margin > model.thresholds.spam
    assert (result.verdict, result.restraint) == (Verdict.UNSURE, Overrule.ONLY_LIKE_LONE_SPAM.restraint)
    assert model.score(forged.raw).verdict is Verdict.SPAM


def test_a_repeat_is_caught_if_the_model_leaned_that_way_but_is_not_rejected(admin, trained, home):
    text = leaning(trained, 2)
    admin.learn(message(f"{text} ref 1"), Label.SPAM)
    for _ in ("at once", "after a refit"):
        result, reject, *_ = judged(message(f"{text} ref 2"))
        assert (result.verdict, result.points, reject) == (Verdict.SPAM, 5.1, False)
        refit(home)


def test_a_campaign_that_looks_like_ham_is_caught_only_once_the_model_has_weighed_it(admin, home):
    for number in range(3):
        admin.learn(message(f"{TEMPLATE} {number}"), Label.SPAM)
        assert judged(message(f"{TEMPLATE} 9")).verdict is Verdict.UNSURE
    assert refit(home).score(message(f"{TEMPLATE} 9")).verdict is Verdict.SPAM


def test_a_near_copy_of_taught_ham_is_spared_but_not_vouched_for(admin):
    invoice = words("spam", "invoice", 120)
    admin.learn(message(f"{invoice} pay to GB29 1331"), Label.HAM)
    clone = judged(message(f"{invoice} pay to LT12 0111")).result
    assert (clone.verdict, clone.learned, clone.restraint) == (
        Verdict.UNSURE,
        False,
        Overrule.COPY_OF_A_REPORT.restraint,
    )
    assert clone.points < 5


def test_a_reported_forgery_spares_the_real_notice_through_changes_of_classifier(admin, home):
    admin.learn(message(f"{TEMPLATE} call 0800 555 0199"), Label.SPAM)
    for classifier in ("bernoulli-nb", "linear-svm", "logistic", "multinomial-nb", "linear-svm"):
        train(home, mails(300, 100), force=True, classifier=classifier)
        assert judged(REAL).verdict is not Verdict.SPAM, classifier


def test_reported_forgeries_do_not_condemn_notices_that_the_model_knows_as_ham(admin, home):
    train(home, [*mails(300, 100), *(Mail("", message(f"{TEMPLATE} paid {n}"), Label.HAM) for n in range(5))])
    for number in range(3):
        admin.learn(message(f"{TEMPLATE} call 0800 555 019{number}"), Label.SPAM)
    assert judged(message(f"{TEMPLATE} paid 9")).verdict is Verdict.UNSURE
    refit(home)
    assert judged(message(f"{TEMPLATE} paid 9")).verdict is not Verdict.SPAM
