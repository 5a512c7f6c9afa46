import math
import re
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from spamfilter.errors import SourceError
from spamfilter.labels import Label, Verdict
from spamfilter.mail.message import compose
from spamfilter.model.model import Model
from spamfilter.sources.item import Mail
from spamfilter.training.evaluation import WORST_OF_EACH_LABEL, evaluate
from spamfilter.training.measures import Measures, percent
from spamfilter.training.report import render_report
from tests.conftest import SAMPLES


@pytest.fixture(scope="module")
def model(sample_model):
    return Model.load(sample_model)


def samples(folder, label):
    return [Mail(str(path), path.read_bytes(), label) for path in sorted((SAMPLES / folder).iterdir())]


@pytest.fixture(scope="module")
def swapped(model):
    return evaluate(model, samples("spam", Label.HAM) + samples("ham", Label.SPAM), jobs=1)


def test_the_measures_agree_with_scikit_learn_and_count_unsure_as_delivered(model):
    random = np.random.default_rng(0)
    is_spam = random.random(400) < 0.4
    margins = random.normal(model.thresholds.spam, 1, 400) + np.where(is_spam, 0.5, -1)
    called = margins > model.thresholds.spam
    measures = Measures(model, margins, is_spam, (model.result(margin).verdict for margin in margins))
    (kept, lost), (missed, _) = reference.confusion_matrix(is_spam, called)
    assert measures.confusion[Label.HAM][Verdict.UNSURE] > 0
    assert (measures.ham_lost, measures.spam_missed) == (lost, missed)
    assert measures.specificity == pytest.approx(kept / (kept + lost))
    interval = stats.beta.ppf([0.025, 0.975], [lost, lost + 1], [kept + 1, kept])
    assert [measures.false_positive_low, measures.false_positive_high] == pytest.approx(interval)
    assert measures.false_positive_rate == pytest.approx(1 - measures.specificity)
    assert measures.error_rate == pytest.approx(1 - measures.accuracy)
    for name in ("accuracy", "precision", "recall", "f1", "jaccard"):
        assert getattr(measures, name) == pytest.approx(getattr(reference, f"{name}_score")(is_spam, called))


def test_every_lost_ham_is_listed_worst_first(swapped):
    margins = [mistake.result.margin for mistake in swapped.lost_ham]
    assert len(margins) == swapped.measures.ham_lost > WORST_OF_EACH_LABEL
    assert margins == sorted(margins, reverse=True)
    assert {mistake.label for mistake in swapped.likely_mislabelled} == set(Label)


def test_the_worst_errors_of_each_label_have_reasons(swapped):
    ham, spam = np.sort(swapped.margins[~swapped.is_spam]), np.sort(swapped.margins[swapped.is_spam])
    expected = [*ham[::-1][:WORST_OF_EACH_LABEL], *spam[:WORST_OF_EACH_LABEL]]
    assert [mistake.result.margin for mistake in swapped.worst_errors] == pytest.approx(expected)
    assert all(mistake.result.reasons for mistake in swapped.worst_errors)


def test_training_mail_and_copies_are_pointed_out(model):
    known, new = samples("ham", Label.HAM)[0], Mail("new", compose("See you at noon"), Label.HAM)
    delivered = known._replace(raw=b"Delivered-To: reader@example.com\n" + known.raw)
    evaluation = evaluate(model, [delivered, new, new], jobs=1)
    assert (evaluation.fitted_on, evaluation.tuned_on, evaluation.copies) == (1, 0, 1)
    assert "fitted on 1 of these 3" in evaluation.cautions()[0]


def test_memory_does_not_grow_with_the_bytes_of_the_errors(model):
    spam = samples("spam", Label.HAM)[0]
    size, count = 1 << 20, 100
    mails = (spam._replace(raw=b"X-Filler: %b\n%b" % (b"x" * size, spam.raw)) for _ in range(count))
    tracemalloc.start()
    try:
        evaluation = evaluate(model, mails, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert evaluation.measures.confusion[Label.HAM][Verdict.HAM] < count / 10
    assert peak < size * count / 2


def test_a_message_without_a_subject_is_known_by_its_text(model):
    mails = [Mail("sms.csv:2", compose("See you\nat noon"), label) for label in Label]
    assert evaluate(model, mails, jobs=1).worst_errors[0].subject == "See you at noon"


def test_no_mail_is_an_error(model):
    with pytest.raises(SourceError, match="no labelled mail"):
        evaluate(model, [])


@pytest.mark.parametrize(
    ("rate", "text"),
    [(0, "0.00%"), (1, "100.00%"), (1e-5, "0.001%"), (0.99999, "99.999%"), (math.nan, "n/a")],
)
def test_rounding_hides_no_error(rate, text):
    assert percent(rate) == text


def test_the_report_has_four_plots_and_loads_nothing(swapped):
    report = render_report(swapped)
    assert report.count("<svg") == 4
    assert swapped.worst_errors[0].result.reasons[0].feature in report
    assert not re.search(r"<script|<link|<img|\b(?:src|href)=|url\(|@import|\bnan\b", report)


@pytest.mark.parametrize("label", Label)
def test_the_report_of_one_message_has_only_its_margins(model, label):
    report = render_report(evaluate(model, [Mail("only", compose("hello"), label)], jobs=1))
    assert report.count("<svg") == 1
    assert not re.search(r"\bnan\b", report)


def test_text_from_mail_stays_text_in_the_report(model):
    raw = compose("Claim your prize", subject="<script>alert(1)</script> \u202eexe")
    mails = [Mail("<img src=x>\udca3", raw, label) for label in Label]
    report = render_report(evaluate(model, mails, jobs=1)).encode().decode()
    assert "&lt;script&gt;alert(1)" in report and "&lt;img src=x&gt;" in report
    assert not re.search("<script|<img|\u202e", report)
