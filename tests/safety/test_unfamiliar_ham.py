"""Ham of a kind, language or amount that training did not see."""

import numpy as np
import pytest

from spamfilter import FeatureOptions, Label, Model, Settings, Verdict
from spamfilter.filter.filter import may_reject
from spamfilter.mail.message import compose
from spamfilter.model.overrules import Overrule
from spamfilter.model.text import scripts_of
from spamfilter.sources.item import Mail
from spamfilter.sources.reader import Reader
from spamfilter.training import fit as fitting
from spamfilter.training.corpus import collect
from spamfilter.training.forecast import Forecast, describe
from tests.conftest import SAMPLES
from tests.homes import mails, message, words

SAMPLE_SPAM = [mail._replace(label=Label.SPAM) for mail in Reader().read([SAMPLES / "spam"])]
# None of these is in the background.
NOTICES = [
    path.read_bytes()
    for kind in ("bill", "code", "receipt", "shipping", "newsletter")
    for path in (SAMPLES / "ham").glob(f"{kind}-*")
]
GREEK = "Κερδίστε χρήματα τώρα με ένα κλικ, δωρεάν προσφορά μόνο για σήμερα"


def fitted(batch, **features):
    settings = Settings(features=FeatureOptions(**features))
    return fitting.fit(collect(batch, settings.features), settings)


def lost(model, raws):
    return [model.score(raw).verdict for raw in raws].count(Verdict.SPAM)


@pytest.mark.parametrize("features", [{}, {"tokens": "words"}, {"bits": 18}], ids=str)
def test_real_mail_is_not_spam_because_only_spam_was_in_english(features, monkeypatch):
    batch = mails(ham=150) + SAMPLE_SPAM
    model = fitted(batch, **features)
    assert lost(model, NOTICES) == 0
    assert lost(model, [mail.raw for mail in SAMPLE_SPAM]) > 30
    monkeypatch.setattr(fitting, "background_mail", lambda features: ())
    bare = fitted(batch, **features)
    assert all(bare.score(raw).margin > model.score(raw).margin + 0.3 for raw in NOTICES)


def test_background_ham_is_in_no_count_or_bound():
    model = fitted(mails(30, 30))
    assert (len(model.fitted_on), len(model.held_out.ids), Forecast(model).ham) == (60, 60, 30)


def test_offers_that_the_user_reports_are_spam_although_the_background_has_them():
    offers = list(Reader().read([SAMPLES.parent / "starter-ham" / "commercial-news.mbox"]))
    model = fitted(mails(ham=300) + [mail._replace(label=Label.SPAM) for mail in offers[:60]])
    assert lost(model, [mail.raw for mail in offers[:60]]) == 60
    assert all(model.score(mail.raw).verdict is not Verdict.HAM for mail in offers[60:])


@pytest.mark.parametrize(
    ("text", "scripts"),
    [
        ("Grüße aus Köln, Çağrı", {"latin"}),
        ("Our colleague 王明 will send the figures on Monday", {"latin"}),
        ("会议改到下周三，见 https://example.org", {"chinese", "latin"}),
        ("会議は来週の水曜日に変更になりました", {"japanese"}),
        ("Отчёт готов, смотри Excel", {"cyrillic"}),
        ("\ufffd\ufffd\ufffd 12", {"unreadable"}),
    ],
)
def test_the_scripts_of_a_text(text, scripts):
    assert scripts_of(text.encode()) == scripts


def test_a_script_that_no_ham_has_used_is_at_most_unsure():
    greek = [Mail("", compose(f"{GREEK} {words('spam', n, 2)}"), Label.SPAM) for n in range(40)]
    batch = mails(60, 60) + greek
    model = Model.from_bytes(fitted(batch).to_bytes())
    result = model.score(greek[0].raw)
    assert result.margin > model.thresholds.spam
    assert (result.verdict, result.restraint, result.points) == (
        Verdict.UNSURE,
        Overrule.UNFAMILIAR_SCRIPT.restraint,
        4.9,
    )
    assert Forecast(model).spam_caught <= 0.6
    ham = Mail("", compose("Θα τα πούμε αύριο στο γραφείο για τον προϋπολογισμό"), Label.HAM)
    assert fitted([*batch, ham]).score(greek[0].raw).verdict is Verdict.SPAM


def test_a_flood_of_spam_does_not_swallow_mail_of_other_kinds():
    """The spam is on ever more topics, and has words of the unseen ham among them."""
    topics = [f"topic {number}" for number in range(60)]
    spam = [Mail("", message(words(topics[n % 60], n), f"a@{n}.example"), Label.SPAM) for n in range(600)]
    unseen = [message(f"{words('new', n, 46)} {words(topics[n], 'ham', 14)}") for n in range(60)]
    model = fitted(mails(ham=30) + spam)
    assert np.median([model.score(raw).margin for raw in unseen]) > 0.5  # the floor for 30 of each
    assert lost(model, unseen) <= 1


@pytest.mark.parametrize(
    "ham",
    [
        [message(f"{words('report', 0, 150)} {n}", f"cron@host{n}.example") for n in range(400)],
        [message(words("ham", n), "partner@example.org") for n in range(400)],
    ],
    ids=["one template", "one sender"],
)
def test_narrow_ham_gives_a_wide_bound_and_no_rejections(ham):
    narrow, varied = (
        fitted([Mail("", raw, Label.HAM) for raw in ham] + mails(spam=50)),
        fitted(mails(400, 50)),
    )
    assert Forecast(varied).ham_loss_bound < 0.01 < Forecast(narrow).ham_loss_bound
    assert narrow.thresholds.spam > varied.thresholds.spam
    assert any("much alike" in line for line in describe(narrow))
    assert may_reject(varied, 5) and not may_reject(narrow, 5)


@pytest.mark.parametrize(
    "text",
    [
        "Dear customer, your subscription payment failed. Click here to update your card.",
        "Your invoice is ready. Please log in to view and pay it online.",
        "Your storage is 95% full. Upgrade now to keep receiving mail.",
        "Your password expires in 3 days. Click here to change it.",
    ],
)
def test_the_starter_junks_no_plain_notice(text, cli):
    assert not cli("score", stdin=message(text, "Service <service@shop.example>")).out.startswith("spam")
