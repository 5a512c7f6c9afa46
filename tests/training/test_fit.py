import numpy as np
import pytest
import skops.io
from sklearn.naive_bayes import BernoulliNB

from spamfilter import FeatureOptions, Label, Model, Settings
from spamfilter.errors import ModelError, TrainingError
from spamfilter.estimators import MailVectorizer, compiled
from spamfilter.mail.message import compose
from spamfilter.mail.parse import parse
from spamfilter.model import container
from spamfilter.model.signs import SIGN_BUCKETS
from spamfilter.model.vectorise import vectorise
from spamfilter.sources.item import Mail
from spamfilter.training.classifiers import CLASSIFIERS, MAIN_CLASSIFIERS, make_estimator
from spamfilter.training.corpus import Corpus, collect, margins
from spamfilter.training.fit import fit
from spamfilter.training.folds import assign_folds
from spamfilter.training.matrix import to_scorer
from spamfilter.training.measures import roc_auc
from tests.building import mail
from tests.conftest import SAMPLES
from tests.homes import mails, message, words

SMALL = FeatureOptions(bits=16)
MAILS = [
    Mail(path.name, path.read_bytes(), label)
    for label in Label
    for path in sorted((SAMPLES / label).iterdir())
]


@pytest.fixture(scope="module")
def corpus():
    return collect(MAILS, SMALL)


def fitted(examples, settings):
    classifier, mail = CLASSIFIERS[settings.classifier], Corpus(settings.features, examples)
    vectorizer = MailVectorizer(max_features=classifier.dimensions, binary=classifier.binary)
    matrix = vectorizer.fit_transform(mail, mail.is_spam)
    estimator = make_estimator(settings.classifier, settings.params)
    estimator.fit(matrix if classifier.export else matrix.toarray(), mail.is_spam.astype(int))
    return estimator, to_scorer(estimator, classifier, vectorizer.columns_), matrix


@pytest.mark.parametrize("weighting", ["presence", "counts", "tfidf"])
@pytest.mark.parametrize("name", [*MAIN_CLASSIFIERS, "perceptron", "kernel-svm"])
def test_our_margins_equal_scikit_learns(name, weighting):
    settings = Settings(name, features=SMALL._replace(weighting=weighting))
    examples = collect(MAILS, settings.features).examples
    estimator, scorer, matrix = fitted(examples, settings)
    if name.endswith("-nb"):
        theirs = np.diff(estimator.predict_joint_log_proba(matrix)).ravel()
    else:
        theirs = estimator.decision_function(matrix.toarray())
    assert scorer.margins(example.vector for example in examples) == pytest.approx(theirs, rel=1e-4, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_the_textbook_case():
    """8 spam and 12 ham; the word is in 5 and 2 of them."""
    labelled = [(Label.SPAM, n < 5) for n in range(8)] + [(Label.HAM, n < 2) for n in range(12)]
    # Punctuation is no word, and keeps the messages from being duplicates.
    mails = [
        Mail(str(n), compose("확인" * has_word + "." * n), label)
        for n, (label, has_word) in enumerate(labelled)
    ]
    settings = Settings("bernoulli-nb", {"alpha": 0}, FeatureOptions(tokens="words"))
    estimator, scorer, _ = fitted(collect(mails, settings.features).examples, settings)
    margin = scorer.margin(vectorise(parse(compose("확인")), settings.features))
    assert isinstance(estimator, BernoulliNB)
    assert 1 / (1 + np.exp(-margin)) == pytest.approx(5 / 7)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        *((name, {}) for name in CLASSIFIERS),
        ("adaline", {"descent": "batch"}),
        ("adaline", {"descent": "stochastic"}),
        ("kernel-svm", {"kernel": "polynomial"}),
        ("decision-tree", {"criterion": "entropy", "depth": 3}),
        ("knn", {"k": 3}),
    ],
)
def test_every_classifier_learns_and_survives_its_file(corpus, name, params):
    model = fit(corpus, Settings(name, params, SMALL))
    loaded = Model.from_bytes(model.to_bytes())
    assert roc_auc(model.held_out.margins, corpus.is_spam) > 0.6
    assert margins(loaded, corpus) == pytest.approx(margins(model, corpus))
    assert loaded.settings == model.settings


def test_reasons_of_a_classifier_that_is_not_linear(corpus):
    reasons = fit(corpus, Settings("kernel-svm", features=SMALL)).score(b"urgent claim", explain=True).reasons
    assert dict(reasons)["word:claim"] > 0


def test_a_corpus_too_large_for_memory_is_fitted_from_its_hardest_mail(corpus, monkeypatch):
    monkeypatch.setattr(compiled, "MAX_FITTED_FEATURES", sum(each.size for each in corpus.examples) // 2)
    assert ((margins(fit(corpus, Settings(features=SMALL)), corpus) > 0) == corpus.is_spam).all()


def test_an_untrusted_type_in_a_model_is_refused(corpus):
    header, arrays = container.unpack(fit(corpus, Settings("knn", features=SMALL)).to_bytes())
    arrays["estimator"] = np.frombuffer(skops.io.dumps(print), np.uint8)
    with pytest.raises(ModelError, match="cannot be loaded"):
        Model.from_bytes(container.pack(header, arrays))


@pytest.mark.parametrize(
    ("name", "params"), [("svm", {}), ("logistic", {"depth": 2}), ("adaline", {"descent": "x"})]
)
def test_unknown_settings_are_named(name, params):
    with pytest.raises(TrainingError):
        make_estimator(name, params)


def test_duplicates_count_once_and_conflicts_are_left_out():
    found = collect([*MAILS, *MAILS[1:], MAILS[0]._replace(source="again", label=Label.SPAM)], SMALL)
    assert (len(found), found.duplicates) == (len(MAILS) - 1, len(MAILS) - 1)
    assert found.conflicts == [f"{MAILS[0].source} and again"]


def test_mail_is_ordered_by_arrival_else_as_it_was_read():
    def dated(name, day):
        return Mail(name, mail(name, head=b"Date: %d Jan 2026 10:00 +0000\n" % day), Label.HAM)

    undated = [Mail(name, compose(name), Label.SPAM) for name in "zyx"]
    assert collect([dated("c", 3), *undated, dated("a", 1), dated("b", 2)], SMALL).sources == list("abczyx")


def test_folds_are_blocks_of_time_with_near_copies_together(corpus):
    first = next(each for each in MAILS if each.source == corpus.sources[0])
    later = b"Received: by mx; 1 Jan 2030 10:00 +0000\n" + first.raw.replace(b"Subject:", b"Subject: Again")
    copy = first._replace(source="copy", raw=later)
    found = collect([*MAILS, copy], FeatureOptions())
    folds = assign_folds(found)[~found.is_spam].tolist()
    assert folds[-1] == 0 and folds[:-1] == sorted(folds[:-1]) and folds[-2] > 0


@pytest.mark.parametrize(
    ("ham", "spam", "lack"), [(0, 40, "20 more ham"), (5, 40, "15 more ham"), (10, 10, "10 more spam")]
)
def test_too_little_mail_says_what_is_lacking(ham, spam, lack):
    with pytest.raises(TrainingError, match=lack):
        fit(collect(MAILS[:ham] + MAILS[-spam:], SMALL), Settings(features=SMALL))


def test_training_is_the_same_on_any_number_of_cores():
    mails = [
        each._replace(raw=each.raw.replace(b"Subject:", b"Subject: %d" % n))
        for n in range(7)
        for each in MAILS
    ]
    one, two = (fit(collect(mails, SMALL, jobs), Settings(features=SMALL), jobs) for jobs in (1, 2))
    assert one.to_bytes() == two.to_bytes()


@pytest.mark.parametrize("name", [name for name, classifier in CLASSIFIERS.items() if classifier.votes])
def test_margins_of_a_classifier_that_votes_do_not_tie(name, corpus):
    model = Model.from_bytes(fit(corpus, Settings(name, features=SMALL)).to_bytes())
    assert len(set(margins(model, corpus))) > 0.9 * len(corpus)


def test_a_sign_counts_for_less_once_the_users_ham_shows_it():
    def weight(sender):
        ham = [Mail("", message(words("ham", n), sender), Label.HAM) for n in range(30)]
        model = fit(collect([*ham, *mails(0, 30)], SMALL), Settings(features=SMALL))
        return model.scorer.rules[SIGN_BUCKETS["sender's domain is a throwaway"]]

    assert weight("orders@pottery.top") < 0.01 < 0.3 < weight("orders@pottery.example")
