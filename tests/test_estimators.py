import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks as checks

from spamfilter import Model
from spamfilter.estimators import MailVectorizer, SpamClassifier, ThresholdTuner
from tests.conftest import SAMPLES
from tests.homes import mails

BATCH = mails(60, 60)
TABLE = pd.DataFrame(
    {"mail": [mail.raw.decode() for mail in BATCH], "label": [str(mail.label) for mail in BATCH]},
    index=range(500, 260, -2),
)
LATER = [mail.raw for mail in mails(5, 5, start=100)]
OWN_THRESHOLD = "predict cuts at threshold_, not at a margin of 0 or a probability of a half"


@checks.parametrize_with_checks(
    [ThresholdTuner(LogisticRegression())],
    expected_failed_checks=lambda _: {"check_classifiers_train": OWN_THRESHOLD},
)
@pytest.mark.filterwarnings("ignore")
def test_the_tuner_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [MailVectorizer(), SpamClassifier()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_estimator_cloneable,
        checks.check_estimator_repr,
        checks.check_no_attributes_set_in_init,
        checks.check_parameters_default_constructible,
        checks.check_do_not_raise_errors_in_init_or_set_params,
        checks.check_get_params_invariance,
        checks.check_set_params,
        checks.check_mixin_order,
        checks.check_valid_tag_types,
    ],
)
def test_those_that_take_mail_pass_the_checks_that_feed_no_numbers(estimator, check):
    check(type(estimator).__name__, estimator)


def test_a_grid_search_runs_on_a_data_frame():
    pipeline = make_pipeline(MailVectorizer(), ThresholdTuner(SGDClassifier(random_state=0)))
    grid = {"mailvectorizer__tokens": ["words", "both"], "thresholdtuner__estimator__alpha": [1e-4, 1e-3]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=2, error_score="raise")
    search.fit(TABLE[["mail"]], TABLE["label"])
    assert search.best_score_ == 1 and search.predict(LATER).tolist() == ["ham"] * 5 + ["spam"] * 5


@pytest.mark.parametrize("labels", [("ham", "spam"), (0, 1), (False, True)], ids=str)
@pytest.mark.parametrize(
    "estimator", [SpamClassifier(), ThresholdTuner(make_pipeline(MailVectorizer(), KNeighborsClassifier()))]
)
def test_labels_come_back_as_they_were_given(estimator, labels):
    given = TABLE["label"].map(dict(zip(("ham", "spam"), labels, strict=True)))
    fitted = clone(estimator).fit(TABLE["mail"], given)
    predicted = fitted.predict(LATER).tolist()
    assert predicted == [labels[0]] * 5 + [labels[1]] * 5 and type(predicted[0]) is type(labels[0])
    assert (fitted.predict_proba(LATER)[:, 1] > 0.5).tolist() == [False] * 5 + [True] * 5


def test_labels_that_would_turn_ham_into_spam_are_refused():
    with pytest.raises(ValueError, match="ham would count as spam"):
        SpamClassifier().fit(TABLE["mail"], TABLE["label"].replace("spam", "Junk"))


def test_the_tuner_loses_about_its_target_of_fresh_ham():
    random = np.random.default_rng(0)
    labels = np.arange(8000) % 2
    first, later = (random.normal(size=(8000, 2)) + 1.5 * labels[:, None] for _ in range(2))
    flagged = ThresholdTuner(LogisticRegression(), max_ham_loss=0.01).fit(first, labels).predict(later)
    assert 0.005 < flagged[labels == 0].mean() < 0.013 and flagged[labels == 1].mean() > 0.3


def test_a_pickled_classifier_gives_the_verdicts_of_its_saved_file(cli, tmp_path, sample_model):
    paths = sorted(SAMPLES.glob("*/*.eml"))
    raws = [path.read_bytes() for path in paths]
    fitted = SpamClassifier().fit(raws, [path.parent.name for path in paths])
    fitted.save(tmp_path / "model")
    results = map(json.loads, cli("score", "--json", "--model", tmp_path / "model", *paths).out.splitlines())
    verdicts, margins = zip(*((result["verdict"], result["margin"]) for result in results), strict=True)
    restored = pickle.loads(pickle.dumps(fitted))
    assert [result.verdict for result in restored.results(raws)] == list(verdicts)
    assert restored.predict(raws).tolist() == ["spam" if each == "spam" else "ham" for each in verdicts]
    assert restored.decision_function(raws).tolist() == list(margins)
    assert fitted.model_.id == Model.load(sample_model).id  # which `train` made


def test_the_vectorizer_needs_no_labels_and_takes_empty_cells():
    vectorizer = MailVectorizer().fit(pd.Series(["win a prize", "win a car", None, b"a car"]))
    matrix = vectorizer.transform(["win a prize", float("nan"), "win a prize"]).toarray()
    assert matrix[0].any() and not matrix[1].any() and (matrix[0] == matrix[2]).all()


@pytest.mark.parametrize("mail", ["one string", TABLE])
def test_what_is_not_a_column_of_mail_is_refused(mail):
    with pytest.raises(ValueError, match="one column"):
        MailVectorizer().fit(mail)


@pytest.mark.parametrize("use", [MailVectorizer().transform, SpamClassifier().predict, SpamClassifier().save])
def test_an_estimator_that_is_not_fitted_says_so(use):
    with pytest.raises(NotFittedError):
        use(["text"])
